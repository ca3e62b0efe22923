"""JSON files: a record on each line, or records inside arrays and objects."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from upstander.schemas.errors import UpstanderError
from upstander.scoring.feeds.documents import load_json
from upstander.trainer.layout import Layout
from upstander.trainer.reading.json_containers import Containers, as_record
from upstander.trainer.reading.records import Record, of_records
from upstander.trainer.reading.table import SAMPLE_ROWS, Table

MAX_CHARACTERS = 500_000_000  # of a line, or of a document that is loaded whole

# Twitter's archive is a script: `window.YTD.tweets.part0 = [...]`.
_ASSIGNMENT = r"\s*(?:(?:var|let|const) )?[\w.$]+ *= *(?=[\[{])"
_OPENING = re.compile(rf'(?:{_ASSIGNMENT})?\s*(?:(?:\[\s*)?\{{\s*["}}]|\[\s*\])')
_END_OF_A_DOCUMENT = re.compile(r"^[\]}](?=\s*^[\[{])", re.MULTILINE)  # as jq prints several


def is_json(opening: str, file_name: str) -> bool:
    if _OPENING.match(opening) or (opening.strip() and _has_lines_suffix(file_name)):
        return True
    # So that JSON with something else above it is refused as such, and not read as CSV.
    return ".json" in file_name.lower() and re.search(r"^\s*[\[{]", opening, re.M) is not None


def open_json(lines: Callable[[], Iterator[str]], file_name: str, layout: Layout) -> Table:
    by_line = isinstance(_first_line(lines()), dict)
    whole = [] if by_line else _whole(lines())

    def documents() -> Iterator[tuple[int, Any]]:
        """The items of an array count as documents."""
        if by_line:
            return _each_line(lines())
        return enumerate(item for one in whole for item in (one if type(one) is list else [one]))

    top = [document for _, document in islice(documents(), SAMPLE_ROWS)]
    is_one_object = len(top) == 1 and (by_line or isinstance(whole[0], dict))
    containers = Containers(top, layout, alone=is_one_object and not _has_lines_suffix(file_name))
    a_record_a_line = by_line and not containers.found

    def records() -> Iterator[tuple[int, Record]]:
        if a_record_a_line:
            return ((line, as_record(document)) for line, document in documents())
        return enumerate((one for _, each in documents() for one in containers.records(each)), 1)

    table = replace(of_records(records, layout.named), notes=containers.notes)
    if a_record_a_line:
        return replace(table, messages="text" in set(table.columns) - table.objects)
    return replace(table, place_is="record")


def _has_lines_suffix(file_name: str) -> bool:
    return re.search(r"\.(jsonl|ndjson)", file_name.lower()) is not None


def _first_line(lines: Iterator[str]) -> Any:
    try:
        return load_json(next((line for line in lines if line.strip()), ""))
    except json.JSONDecodeError:
        return None


def _each_line(lines: Iterator[str]) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, start=1):
        try:
            if line and not line.isspace():
                yield number, load_json(line)
        except json.JSONDecodeError:
            raise UpstanderError(
                f"Line {number} is not a whole JSON object; mend or remove it."
            ) from None


def _whole(lines: Iterator[str]) -> list[Any]:
    kept, size = [], 0
    for line in lines:
        kept.append(line)
        if (size := size + len(line)) > MAX_CHARACTERS:
            raise UpstanderError(
                f"The file is one JSON document of over {MAX_CHARACTERS:,} characters; "
                "save it with one record on each line."
            )
    text = re.sub(rf"\A{_ASSIGNMENT}", "", "".join(kept)).rstrip().rstrip(",;")
    listed = _END_OF_A_DOCUMENT.sub(r"\g<0>,", text)
    try:
        return list(load_json(f"[{listed}]"))
    except json.JSONDecodeError as error:
        raise UpstanderError(
            f"The file's JSON is broken or cut short at line {error.lineno}; export it again."
        ) from None
