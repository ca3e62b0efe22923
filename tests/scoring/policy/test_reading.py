import pytest

from upstander.schemas.errors import UpstanderError
from upstander.schemas.policy import Policy, Section
from upstander.scoring.policy.checking import MOST_COMMUNITIES, MOST_TERMS
from upstander.scoring.policy.reading import MOST_BYTES, parse_policy, read_policy

CLASSES = ("insult", "threat", "profanity")
FILE = """# The café's rules
allow = ["trash goblin"]
block = ["zorblax", "cabrón"]

[thresholds]
insult = 0.7

[communities.kids]
block = ["add me on"]
thresholds = { insult = 0.3, profanity = 0.5 }

[communities.roast.thresholds]
insult = "off"
"""
POLICY = Policy(
    allow=("trash goblin",),
    block=("cabrón", "zorblax"),
    thresholds={"insult": 0.7},
    communities={
        "roast": Section(thresholds={"insult": None}),
        "kids": Section(block=("add me on",), thresholds={"profanity": 0.5, "insult": 0.3}),
    },
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_notepad_saves_it(tmp_path, encoding):
    (file := tmp_path / "policy.toml.txt").write_text(FILE, encoding, newline="\r\n")
    assert read_policy(file, CLASSES).version == POLICY.version


@pytest.mark.parametrize(("term", "page"), [("şerefsiz", "cp1254"), ("дурак", "cp1251")])
def test_a_code_page_is_refused_and_never_guessed(tmp_path, term, page):
    (file := tmp_path / "policy.toml").write_text(f'block = ["{term}"]', page)
    with pytest.raises(UpstanderError, match="UTF-8, not ANSI"):
        read_policy(file, CLASSES)


def test_the_version_follows_the_rules_and_not_how_they_are_written():
    retyped = FILE.replace("insult", "Insult").replace('"off"', '"OFF"').replace("allow", "Allow")
    assert parse_policy(retyped, CLASSES).version == POLICY.version
    edits = [("0.3", "0.31"), ("kids", "teens"), ("zorblax", "zorblix"), ('"off"', "1")]
    assert len({parse_policy(FILE.replace(*edit), CLASSES).version for edit in edits}) == len(edits)
    assert parse_policy("", CLASSES).version == Policy().version != POLICY.version


def test_a_stored_policy_of_format_1_keeps_its_version():
    stored = '{"format": 1, "block": ["zorblax"], "thresholds": {"insult": null}}'
    assert Policy.model_validate_json(stored).version == "4703cd4725db"


@pytest.mark.parametrize(
    ("text", "line", "fix"),
    [
        ("[thresholds]\ninsult = 0.5\ninsults = 0.5", 3, 'did you mean "insult"'),
        ("[communities.a]\n\nthresholds = { spam = 0.5 }", 3, "choose from insult, threat"),
        ('# block = []\nblok = ["x"]', 2, 'did you mean "block"'),
        ('\n[community.kids]\nblock = ["x"]', 2, 'did you mean "communities"'),
        ('[communities.a]\nblock = ["x"]\n[communities.b]\nalow = ["x"]', 4, '"allow"'),
        ("[communities.a]\ninsult = 0.5", 2, "under the heading [communities.a.thresholds]"),
        ('[thresholds]\ninsult = 0.5\nblock = ["x"]', 3, "move it above"),
        ('[communities.example.com]\nblock = ["x"]', 1, '[communities."example.com"]'),
        ('\n[communities.r/gaming]\nblock = ["x"]', 2, "Put quotes around"),
        ('[communities]\nblock = ["x"]', 2, "[communities.kids]"),
        ("[communities.kids]\n[communities.Kids]", 2, 'same as "kids"'),
        ('[communities." "]', 1, "name has 1 to"),
        ('allow = ["x"]\nblock = [\n  "a", # "x" ]\n  "x",\n]', 4, "both blocked and allowed;"),
        ('allow = ["Zorblax"]\nblock = ["z0rblаx"]', 2, 'allowed (as "Zorblax")'),
        ('allow = ["trash goblin"]\nblock = ["Trash-Goblin"]', 2, "both blocked and allowed"),
        ('block = ["x"]\n[communities.a]\nallow = ["y"]\nblock = ["Y"]', 4, "both"),
        ('block = [\n"fine",\n"?!",\n""]', 3, "no word, number or emoji in it; remove it. Also"),
        ('block = ["\\u200b"]', 1, "no word"),
        ('block = ["zorb*"]', 1, "no wildcard"),
        (f'block = ["{"x" * 101}"]', 1, "100 characters at most"),
        ("block = [1488]", 1, "in quotes"),
        ('block = "zorblax"', 1, "square brackets"),
        ("thresholds = 0.5", 1, "[thresholds]"),
        ("[thresholds]\nblocked_term = 1", 2, "always flags"),
        *(
            (f"[thresholds]\ninsult = {value}", 2, "from 0 to 1")
            for value in ("70", "-0.1", "nan", "false", '"0.7"')
        ),
        *(
            (f"[thresholds]\ninsult = {value}", 2, "insult = 0.7")
            for value in ("0,7", "70%", "off", ".7")
        ),
        ("\nblock = [“zorblax”]", 2, "curly quotes"),
        ('block = ["zorblax”]\nallow = []', 1, "curly quotes"),
        ('block = ["one”, “two"]', 1, "curly or mixed quotes"),
        ('block = ["zorblax]\nallow = []', 1, "is missing"),
        ("block = [zorblax]", 1, "each term in straight quotes"),
        ('block = [\n"one"\n"two"\n]', 3, "lacks a comma"),
        ('block = ["one",\n"two"\n\n', 2, "closing ]"),
        ('block = ["one"]\nblock = ["two"]\n', 2, "already set"),
        ("block\u00a0= []", 1, "unusual space"),
        ("Our rules\nblock = []", 1, "Start a note with #"),
        ("thresholds = {\ninsult = 0.3\n}", 1, "on one line"),
        pytest.param("block = " + "[" * 5000, 1, "Write a line as", id="deep"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_its_fix(text, line, fix):
    for ending in ("\n", "\r\n"):
        with pytest.raises(UpstanderError) as refusal:
            parse_policy(text.replace("\n", ending), CLASSES, "rules.toml")
        assert str(refusal.value).startswith(f"rules.toml, line {line}: ")
        assert fix in str(refusal.value)


def test_terms_that_only_look_alike_or_are_in_other_sections_are_no_conflict():
    lists = 'allow = ["good", "moby dick", "año"]\nblock = ["god", "dick", "ano"]'
    assert parse_policy(f'{lists}\n[communities.a]\nallow = ["god"]', CLASSES).communities


def test_a_policy_past_a_limit_is_refused(tmp_path):
    too_much = {
        "50,000 terms": "block = [" + '"x",' * (MOST_TERMS + 1) + "]",
        "10,000 communities": "".join(f"[communities.{n}]\n" for n in range(MOST_COMMUNITIES + 1)),
        "4,000,000 bytes": "#" * (MOST_BYTES + 1),
    }
    for limit, text in too_much.items():
        (file := tmp_path / "policy.toml").write_text(text)
        with pytest.raises(UpstanderError, match=limit):
            read_policy(file, CLASSES)


def test_a_file_that_is_missing_or_no_text_is_named(tmp_path):
    (tmp_path / "rules.docx").write_bytes(b"PK\x03\x04" + bytes(range(256)))
    for name, cause in (("rules.docx", "save it as plain text"), ("none.toml", "No such file")):
        with pytest.raises(UpstanderError, match=f"{name}.*{cause}"):
            read_policy(tmp_path / name, CLASSES)
