import csv
import gzip
import io
import json
import subprocess
import sys
import tracemalloc
from datetime import UTC, datetime

import pytest

from starter import CORPORA
from tests.corpora import needs_corpora
from upstander.schemas.errors import UpstanderError
from upstander.trainer.reading import Layout, PostFile

HEADER = ["id", "text", "label"]
ROWS = [
    ["a", "It’s a café, and it’s très “nice”", "no"],
    ["b", 'she said "go away"; twice', "yes"],
    ["c", "NA", "no"],
    ["d", "null", "no"],
    ["e", "007", "yes"],
]
EXPECTED = [(id_, text, ("abusive",) * (label == "yes")) for id_, text, label in ROWS]


def as_csv(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


@pytest.fixture
def opened(tmp_path):
    def opened(content, layout=None, name="posts.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return PostFile(tmp_path / name, layout, **options)

    return opened


def posts_of(file):
    return [post for batch in file.batches() for post in batch.posts]


def labels_of(file):
    return [label for batch in file.batches() for label in batch.labels]


def rows_of(file):
    return [(p.id, p.text, label) for p, label in zip(posts_of(file), labels_of(file), strict=True)]


def as_workbook():
    import openpyxl

    book, content = openpyxl.Workbook(), io.BytesIO()
    for note in ("Read me", "Exported for the team"):
        book.active.append([note])
    sheet = book.create_sheet("May")
    for row in (["Reports in May"], [], HEADER, *ROWS):
        sheet.append(row)
    book.save(content)
    return content.getvalue()


def as_parquet():
    import pyarrow.parquet

    content = io.BytesIO()
    records = [{"id": i, "text": text, "label": label == "yes"} for i, text, label in ROWS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), content)
    return content.getvalue()


FILE_FORMS = {
    "plain": as_csv,
    "semicolons": lambda: as_csv(delimiter=";"),
    "tabs": lambda: as_csv(delimiter="\t"),
    "pipes": lambda: as_csv(delimiter="|"),
    "tabs, never quoted": lambda: "\n".join("\t".join(row) for row in (HEADER, *ROWS)),
    "all quoted": lambda: as_csv(quoting=csv.QUOTE_ALL),
    "CRLF": lambda: as_csv(lineterminator="\r\n"),
    "CR": lambda: as_csv(lineterminator="\r"),
    "byte-order mark": lambda: as_csv().encode("utf-8-sig"),
    "UTF-16": lambda: as_csv(delimiter="\t").encode("utf-16"),
    "Windows-1252": lambda: as_csv().encode("cp1252"),
    "title rows": lambda: "Comments,,\nExported by,Sam,\n,,\n" + as_csv(),
    "Excel's separator line": lambda: "sep=;\n" + as_csv(delimiter=";"),
    "blank rows": lambda: as_csv([HEADER, [], ROWS[0], ["", "", ""], *ROWS[1:], [" "]]),
    "capitals": lambda: as_csv([["ID", "Text ", "LABEL"], *([*r[:2], r[2].upper()] for r in ROWS)]),
    "1.0 and 0.0": lambda: as_csv([HEADER, *([*r[:2], float(r[2] == "yes")] for r in ROWS)]),
    "two files joined": lambda: as_csv([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "gzip": lambda: gzip.compress(as_csv().encode()),
    "JSON Lines": lambda: "\n".join(json.dumps(dict(zip(HEADER, r, strict=True))) for r in ROWS),
    "Parquet": as_parquet,
    "Excel": as_workbook,
}


@pytest.mark.parametrize("form", FILE_FORMS)
def test_every_form_of_a_file_gives_the_same_rows(opened, form):
    assert rows_of(opened(FILE_FORMS[form](), labelled=True)) == EXPECTED


def test_the_encoding_is_found_however_late_the_first_accent_comes(opened):
    late = "bugün çok güzel bir gündü, değil mi? ışıl ışıl şehir"
    rows = [["text"], *[["plain words here"]] * 30_000, [late]]
    assert posts_of(opened(as_csv(rows).encode("cp1254")))[-1].text == late


@pytest.mark.parametrize("last", ['so "what" now', "he is 5'9\""])
def test_a_post_that_opens_a_quotation_in_an_unquoted_file_swallows_no_row(opened, last):
    file = opened(f'text\tlabel\n"oh really\t1\nfine\t0\n{last}\t0\n')
    assert [post.text for post in posts_of(file)] == ['"oh really', "fine", last]


@pytest.mark.parametrize(("name", "start"), [("posts.csv", "text\n"), ("posts.txt", "")])
def test_commas_in_a_single_column_are_part_of_the_posts(opened, name, start):
    posts = posts_of(opened(f"{start}well, hello\nno, thanks\n", name=name))
    assert [(post.id, post.text) for post in posts] == [("1", "well, hello"), ("2", "no, thanks")]


def test_a_post_that_reads_like_a_column_s_name_is_not_the_header(opened):
    file = opened("said,mark\nhow are you,0\nmessage,0\ngo away now,1\n")
    assert [post.text for post in posts_of(file)] == ["how are you", "message", "go away now"]


def test_no_row_is_left_out_without_a_count_and_a_reason(opened):
    file = opened("text,label\nhello,0\nwell, no,1\nunsure,\nidiot,1\nfine,0\n", labelled=True)
    assert [post.id for post in posts_of(file)] == ["1", "4", "5"]
    assert file.notes[-2:] == [
        "Left out 1 row with more cells than the header, as from an unquoted separator (line 3).",
        "Left out 1 row with no label (line 4).",
    ]


@pytest.mark.parametrize(
    ("content", "layout", "expected"),
    [
        ("text,type\na,Not_Bullying\nb,AGE\nc,age\n", Layout(), [(), ("age",), ("age",)]),
        ("text,label\na,0\nb,1\n", Layout(benign=("1",)), [("abusive",), ()]),
        ("text,IsToxic\na,FALSE\nb,True\n", Layout(), [(), ("toxic",)]),
        ("text,insult,threat\na,0,0\nb,1,yes\n", Layout(), [(), ("insult", "threat")]),
        ('{"text":"a","classes":[]}\n{"text":"b","classes":["x","y"]}', Layout(), [(), ("x", "y")]),
        ("text;hate\na;0,25\nb;0,5\n", Layout(label_rule="hate >= 0.5"), [(), ("abusive",)]),
        (
            "text,r1,r2,r3\na,No,Yes,\nb,YES,no,yes\n",
            Layout(label_rule="2 of r1..r3 = yes"),
            [(), ("abusive",)],
        ),
    ],
)
def test_labels(opened, content, layout, expected):
    assert labels_of(opened(content, layout, labelled=True)) == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "7", "n/a"], [1234.5, 7, None]),
        (["1.234,5", "1.000", "0,5"], [1234.5, 1000, 0.5]),
        (["1\u00a0234,5", "１２", "#DIV/0!"], [1234.5, 12, None]),
        (["0", "2", "3 or more"], [0, 2, "3 or more"]),
    ],
)
def test_numbers_are_read_by_their_column_s_convention(opened, cells, expected):
    file = opened(as_csv([["text", "N"], *(["hi", cell] for cell in cells)]), features=["n"])
    assert [post.features["n"] for post in posts_of(file)] == expected


@pytest.mark.parametrize(
    ("cells", "day_first"),
    [
        (["2026-03-01T11:30:00+01:00"], None),
        (["1772361000"], None),
        (["1772361000000"], None),
        (["1 Mar 2026 10:30"], None),
        (["2026/03/01 10:30", "2026/03/02 10:30"], True),
        (["01/03/2026 10:30", "25/03/2026 10:30"], None),
        (["3/1/2026 10:30 AM", "3/25/2026 1:00 PM"], None),
        (["01.03.2026 10:30"], True),
    ],
)
def test_times(opened, cells, day_first):
    content = as_csv([["text", "Created At"], *(["hi", cell] for cell in cells)])
    first, *_ = posts_of(opened(content, Layout(day_first=day_first), context=True))
    assert first.created_at == datetime(2026, 3, 1, 10, 30, tzinfo=UTC)


def test_a_post_as_the_stream_has_it_is_read_whole(opened):
    post = {"id": 7, "text": "hi", "author": "u1", "target": "u2", "features": {"followers": 12}}
    [read] = posts_of(opened(json.dumps(post), context=True, features=["followers"]))
    assert read.model_dump(exclude_none=True) == post | {"id": "7"}


def test_times_that_nothing_needs_cannot_stop_a_run(opened):
    assert opened("text,date\nhi,01/02/2026\n", context=None).rows == 1


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        ("", Layout(), "is empty"),
        ("text,label\n", Layout(), "no rows under its header"),
        ("you are an idiot,1\nhello there,0\n", Layout(), "no header"),
        ("text,label\nhi,0\n", Layout(text="body"), "no column 'body'; the file has 'text' and"),
        ("q,a,label\nhow are you,very well,0\n", Layout(), "text could be in 'q' or 'a'"),
        ("text,a,b\nhi,0,1\n", Layout(), "label could be in 'a' or 'b'"),
        ("text,label\nhi,red\nho,blue\n", Layout(), "'blue' and 'red' .* --benign-label"),
        ("text,safe\nhi,1\nho,0\n", Layout(), "--benign-label"),
        ("text,label\nhi,0\nho,1\n", Layout(benign=("fine",)), "No row's label is 'fine'"),
        ("text,label\nhi,0.3\nho,1\n", Layout(), "--label-rule"),
        ("text,label\nhi,1\n", Layout(label_rule="label is big"), "isn't understood"),
        ("text,label,date\nhi,0,01/02/2026\n", Layout(), "--day-first or --month-first"),
        ("text,label,date\nhi,0,45352.4\n", Layout(), "day numbers or seconds"),
        ("text,label,date\nhi,0,10:30\n", Layout(), "not a full time"),
        ('text,label,n\nhi,0,"1,234"\n', Layout(features=("n",)), "decimal mark"),
        ("text,label,n\na,0,1.5\nb,0,2\nc,1,about 3\n", Layout(features=("n",)), "'about 3'"),
        ('text,label\nok,0\n"open, and,1\nb,0\n', Layout(), "line 3 has a quotation mark"),
        ('{"text": "a", "label": 0}\n{"text": "b', Layout(), "Line 2 is not a whole JSON"),
        ('[\n{\n"text": "a"}]', Layout(), "one JSON array"),
        (gzip.compress(b"text,label\n" * 999, mtime=0)[:-20], Layout(), "damaged or cut short"),
        (b"PK\x03\x04junk", Layout(), "not a workbook"),
        (b"PAR1junk", Layout(), "damaged Parquet"),
        (b"text,label\ncaf\xe9,0\n", Layout(encoding="utf-8"), "not utf-8 text"),
    ],
)
def test_a_bad_or_ambiguous_file_gets_a_specific_error(opened, content, layout, message):
    with pytest.raises(UpstanderError, match=message):
        opened(content, layout, labelled=True, context=True)


def test_a_file_s_text_is_not_held_in_memory(opened):
    content = as_csv([["text", "label"], *([f"post {n} " * 100, n % 2] for n in range(10_000))])
    file = opened(content, labelled=True)
    tracemalloc.start()
    count = sum(len(batch.posts) for batch in file.batches(size=100))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 10_000
    assert peak < len(content) / 10


def test_the_reader_imports_no_training_library():
    heavy = "{'pandas', 'torch', 'sklearn', 'pyarrow'}"
    code = f"import sys, upstander.trainer.reading; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@needs_corpora
@pytest.mark.parametrize(
    ("name", "rows", "text"),
    [
        ("civil-toxic-spans/comments.csv", 16_100, "comment_text"),
        ("conda/CONDA_valid.csv", 8_974, "utterance"),
        ("convabuse/ConvAbuseEMNLPfull.csv", 12_768, None),
        ("davidson/labeled_data.csv", 24_783, "tweet"),
        ("ethos/Ethos_Dataset_Binary.csv", 998, "comment"),
        ("formspring/formspring_data.csv", 12_773, "post"),
        ("fox-news/comments.jsonl", 1_528, "text"),
        ("gshs-argentina/gshs_2018.csv", 32_938, None),
        ("hatexplain/test.csv", 1_924, "text"),
        ("jigsaw-samples/fastbert_val_sample.csv", 1_000, "comment_text"),
        ("reddit-misogyny/final_labels.csv", 6_567, "body"),
        ("sosnet/cyberbullying_tweets.csv", 47_692, "tweet_text"),
        ("turkish-bozyigit/cyberbullying_dataset.csv", 5_000, "Text"),
    ],
)
def test_public_corpora_load_as_they_are(name, rows, text):
    file = PostFile(CORPORA / name, needs_text=bool(text))
    assert (file.rows, file.text_column, file.dropped) == (rows, text, {})
