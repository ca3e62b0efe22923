"""Formats that are text: CSV and TSV in any usual dialect, JSON Lines, and a post on each line."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import clevercsv

from upstander.schemas.errors import UpstanderError
from upstander.trainer.reading import names
from upstander.trainer.reading.layout import Layout
from upstander.trainer.reading.records import of_records
from upstander.trainer.reading.table import Row, Table, open_bytes, under_header

_SEPARATORS = [",", ";", "\t", "|"]
_NO_SEPARATOR = "\x1f"  # for a single column, in whose posts a comma is just a comma
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "cp949", "gb18030", "big5"),
)
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 30_000
_MAX_CELL_LENGTH = 20_000_000


def open_text(path: Path, layout: Layout) -> Table:
    encoding = layout.encoding or _encoding(path)
    lines = partial(_lines, path, encoding)
    top = list(islice((line for line in lines() if line.strip()), _SAMPLE_LINES))
    opening = "".join(top[:3]).lstrip()
    if re.match(r'\[\s*\{\s*"', opening):
        raise UpstanderError("The file is one JSON array; save it with one object on each line.")
    if re.match(r'\{\s*"', opening) or (top and ".jsonl" in path.name.lower()):
        table = of_records(lambda: _objects(lines()))
    elif ".txt" in path.name.lower() and not (layout.named or _has_usual_header(top)):
        table = Table(["text"], lambda: _whole_lines(lines()))
    else:
        table = _delimited(lines, top, layout)
    if layout.encoding or encoding.lower().startswith(("utf", "ascii")):
        return table
    note = f"Read the file as {encoding}; if its letters look wrong, pass --encoding."
    return replace(table, notes=(note, *table.notes))


def _encoding(path: Path) -> str:
    with open_bytes(path) as file:
        start = file.readline()
        # ASCII lines say nothing of the encoding, and there may be millions before the first "é".
        informative = islice((line for line in file if not line.isascii()), _SAMPLE_LINES)
        found = chardet.detect(start + b"".join(informative), include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8"


def _lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with io.TextIOWrapper(open_bytes(path), encoding, newline="") as file:
            yield file.readline().removeprefix("\ufeff")
            yield from file
    except LookupError:
        raise UpstanderError(f"'{encoding}' is not an encoding; try utf-8 or cp1252.") from None
    except UnicodeError:
        raise UpstanderError(
            f"{path} is not {encoding} text throughout; save it as UTF-8, or pass --encoding."
        ) from None


def _objects(lines: Iterator[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UpstanderError(f"Line {number} is not a whole JSON object; mend or remove it.")
        yield number, record


def _whole_lines(lines: Iterator[str]) -> Iterator[Row]:
    return ((number, [line.strip()]) for number, line in enumerate(lines, 1) if line.strip())


def _has_usual_header(top: list[str]) -> bool:
    return names.any_usual(cell for line in top[:5] for cell in re.split("[,;\t|]", line))


def _delimited(lines: partial[Iterator[str]], top: list[str], layout: Layout) -> Table:
    separator = _separator(top, layout)
    csv.field_size_limit(_MAX_CELL_LENGTH)
    quoted = _is_quoted(lines, separator)
    table = under_header(lambda: _cells(lines(), separator, quoted=quoted), layout.named)
    return replace(table, decimal_comma_likely=separator == ";")


def _is_quoted(lines: partial[Iterator[str]], separator: str) -> bool:
    """Many exports never quote, so a quotation mark in them is just part of a post."""
    widths = Counter(line.count(separator) for line in lines() if line.strip())
    try:
        rows = sum(len(cells) > 1 for _, cells in _cells(lines(), separator, quoted=True))
    except UpstanderError:
        if len(widths.keys() - {0}) > 1:
            raise
        return False
    # Two stray marks can pass for one quoted cell, but that cell would hold whole rows.
    return not (separator == "\t" and len(widths) == 1 and rows < widths.total())


def _separator(top: list[str], layout: Layout) -> str:
    text_names = (names.key(layout.text),) if layout.text else names.TEXT
    if not top or (names.key(top[0]) in text_names and not _has_usual_header(top[1:])):
        return _NO_SEPARATOR
    sample = "".join(top)[:_SAMPLE_CHARACTERS].replace("\0", "")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or _NO_SEPARATOR


def _cells(lines: Iterator[str], separator: str, *, quoted: bool) -> Iterator[Row]:
    reader = csv.reader(
        lines,
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise UpstanderError(
            f"The row at line {line} has a quotation mark that is left open or not doubled; "
            "mend it, or save the file again from a spreadsheet."
        ) from None
