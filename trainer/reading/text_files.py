"""Formats that are text: their encoding, and which of them a file is."""

import io
import json
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import chardet

from upstander.schemas.errors import UpstanderError
from upstander.trainer.layout import Layout
from upstander.trainer.reading.compression import open_bytes
from upstander.trainer.reading.delimited import has_usual_header, open_delimited
from upstander.trainer.reading.json_files import MAX_CHARACTERS, is_json, open_json
from upstander.trainer.reading.table import Rows, Table, in_runs

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "cp949", "gb18030", "big5"),
)
_MARKUP = re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE)
_SAMPLE_LINES = 100


def open_text(path: Path, start: bytes, layout: Layout) -> Table:
    """`start` is the file's first bytes."""
    unicode = json.detect_encoding(start)
    opening = start.decode(unicode, "replace")
    if _MARKUP.match(opening):
        raise UpstanderError(f"{path} is XML or HTML, which isn't read; export it as CSV or JSON.")
    if is_json(opening, path.name):
        # JSON is Unicode by its standard, so a stray byte is replaced, as in a feed.
        lines = partial(_lines, path, layout.encoding or unicode, "replace")
        return open_json(lines, path.name, layout)

    encoding = layout.encoding or _encoding(path)
    lines = partial(_lines, path, encoding, "strict")
    top = list(islice((line for line in lines() if line.strip()), _SAMPLE_LINES))
    if ".txt" in path.name.lower() and not (layout.named or has_usual_header(top)):
        table = _post_on_each_line(lines)
    else:
        table = open_delimited(lines, top, layout)
    if layout.encoding or encoding.lower().startswith(("utf", "ascii")):
        return table
    note = f"Read the file as {encoding}; if its letters look wrong, pass --encoding."
    return replace(table, notes=(note, *table.notes))


def _encoding(path: Path) -> str:
    with open_bytes(path) as file:
        lines = iter(partial(file.readline, 2**20), b"")
        start = next(lines, b"")
        # ASCII lines say nothing of the encoding, and there may be millions before the first "é".
        informative = islice((line for line in lines if not line.isascii()), _SAMPLE_LINES)
        found = chardet.detect(start + b"".join(informative), include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8"


def _lines(path: Path, encoding: str, errors: str) -> Iterator[str]:
    try:
        with io.TextIOWrapper(open_bytes(path), encoding, errors, newline="") as file:
            while line := file.readline(MAX_CHARACTERS):
                if len(line) == MAX_CHARACTERS:
                    raise UpstanderError(
                        f"{path} has a line of over {MAX_CHARACTERS:,} characters; "
                        "save it with one record on each line."
                    )
                yield line.removeprefix("\ufeff")  # files that were joined have several
    except LookupError:
        raise UpstanderError(f"'{encoding}' is not an encoding; try utf-8 or cp1252.") from None
    except UnicodeError:
        raise UpstanderError(
            f"{path} is not {encoding} text throughout; save it as UTF-8, or pass --encoding."
        ) from None


def _post_on_each_line(lines: Callable[[], Iterator[str]]) -> Table:
    def read_column(texts: Sequence[str], column: str) -> list[str | None]:
        return [text if column == "text" else None for text in texts]

    def rows(size: int) -> Iterator[Rows]:
        numbered = enumerate(map(str.strip, lines()), start=1)
        return in_runs((row for row in numbered if row[1]), size, read_column)

    deque(lines(), maxlen=0)  # to meet any byte that the encoding can't read
    return Table(["text"], rows)
