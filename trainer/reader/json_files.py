"""JSON files: a record on each line, or records inside arrays and objects."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from upstander.schemas.errors import UpstanderError
from upstander.scoring.feeds.documents import load_json
from upstander.trainer.layout import Layout
from upstander.trainer.reader import names
from upstander.trainer.reader.records import Record, flattened, is_path, of_records
from upstander.trainer.reader.table import SAMPLE_ROWS, Table

MAX_CHARACTERS = 500_000_000  # of a line, or of a document that is loaded whole

# Twitter's archive is a script: `window.YTD.tweets.part0 = [...]`.
_ASSIGNMENT = r"\s*(?:(?:var|let|const) )?[\w.$]+ *= *(?=[\[{])"
_OPENING = re.compile(rf'(?:{_ASSIGNMENT})?\s*(?:(?:\[\s*)?\{{\s*["}}]|\[\s*\])')
_END_OF_A_DOCUMENT = re.compile(r"^[\]}](?=\s*^[\[{])", re.MULTILINE)  # as jq prints several
_REPLIES = ("replies", "comments", "children")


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
        return enumerate(
            item for part in whole for item in (part if type(part) is list else [part])
        )

    top = [document for _, document in islice(documents(), SAMPLE_ROWS)]
    is_one_object = len(top) == 1 and (by_line or isinstance(whole[0], dict))
    containers = _Containers(top, layout, alone=is_one_object and not _has_lines_suffix(file_name))
    a_record_a_line = by_line and not containers.found

    def records() -> Iterator[tuple[int, Record]]:
        if a_record_a_line:
            return ((line, _as_record(document)) for line, document in documents())
        inside = (containers.records(document) for _, document in documents())
        return enumerate(chain.from_iterable(inside), start=1)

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


class _Containers:
    """Finds where documents keep their records. `alone` is whether one object is the whole file."""

    def __init__(self, top: list[Any], layout: Layout, *, alone: bool) -> None:
        given = [name for name in (layout.text or "").split(",") if name and not is_path(name)]
        self._text_names = {*names.TEXT, *(names.key(names.leaf(name)) for name in given)}
        self._objects = [flattened(document) for document in top if isinstance(document, dict)]
        self._lists: defaultdict[str, list[Any]] = defaultdict(list)
        for path, value in (item for flat in self._objects for item in flat.items()):
            if value and isinstance(value, list) and isinstance(value[0], dict):
                self._lists[path] += value
        self._as_columns = alone and _are_columns(top[0])
        self._as_grid = alone and all(type(top[0].get(key)) is list for key in ("columns", "data"))
        self._under_ids = alone and self._are_under_ids(top[0])
        self._path: str | None = None
        if not self.found:
            self._path = self._choose_list(layout.sheet, alone=alone)

    @property
    def found(self) -> bool:
        """Whether the documents hold records, rather than being records themselves."""
        return self._as_columns or self._as_grid or self._under_ids or self._path is not None

    @property
    def notes(self) -> tuple[str, ...]:
        if self._path is not None:
            return (f"Read the records in {names.listed([self._path])}.",)
        return tuple(
            f"The posts in {names.listed([path])} are not read; read them with --sheet."
            for path, held in self._lists.items()
            if names.key(names.leaf(path)) in _REPLIES and any(map(self._text_length, held))
        )

    def records(self, document: Any) -> Iterator[dict[str, Any]]:
        if not isinstance(document, dict):
            yield _as_record(document)
        elif self._as_columns:
            columns = map(_cells, document.values())
            yield from (dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True))
        elif self._as_grid:
            header = list(map(str, document["columns"]))
            for row in document["data"]:
                yield dict(zip(header, row, strict=False)) if type(row) is list else _as_record(row)
        elif self._under_ids:
            yield from ({"id": key} | record for key, record in document.items())
        elif self._path is not None:
            held = flattened(document).get(self._path)
            yield from map(_as_record, held if isinstance(held, list) else [None])
        else:
            yield document

    def _choose_list(self, named: str | None, *, alone: bool) -> str | None:
        found = names.matches(list(self._lists), named) if named else self._likely(alone=alone)
        if len(found) > 1 or (named and not found):
            lists = f"the lists {names.listed(self._lists)}" if self._lists else "no named list"
            raise UpstanderError(f"The file has {lists}; pick one with --sheet.")
        return found[0] if found else None

    def _likely(self, *, alone: bool) -> list[str]:
        """The lists of records that have a text, unless the objects around them are the posts."""
        objects_have_text = any(map(self._text_length, self._objects))
        if any("text" in flat for flat in self._objects) or (objects_have_text and not alone):
            return []
        # A post whose text has an unusual name is still longer than its hashtags or its spans.
        strings = (value for flat in self._objects for value in flat.values() if type(value) is str)
        least = 0 if alone else max(map(len, strings), default=0)
        found = [
            path
            for path, held in self._lists.items()
            if sum(map(self._text_length, held)) > least * len(self._objects) / 2
        ]
        return names.shallowest(
            found or (list(self._lists) if alone and not objects_have_text else [])
        )

    def _are_under_ids(self, document: dict[str, Any]) -> bool:
        with_text = sum(self._text_length(value) > 0 for value in document.values())
        return with_text > 1 and all(isinstance(value, dict) for value in document.values())

    def _text_length(self, record: object) -> int:
        flat = flattened(record) if isinstance(record, dict) else {}
        named = (value for n, value in flat.items() if names.key(names.leaf(n)) in self._text_names)
        return sum(len(value) for value in named if isinstance(value, str))


def _are_columns(document: dict[str, Any]) -> bool:
    """Whether it is a table as pandas and R write it: `{"text": {"0": …}}` or `{"text": […]}`."""
    columns = list(document.values())
    if not names.any_usual(document) or not all(isinstance(c, list | dict) for c in columns):
        return False
    numbered = all(key.isdecimal() for c in columns if isinstance(c, dict) for key in c)
    plain = not any(isinstance(cell, dict) for column in columns for cell in _cells(column)[:1])
    return numbered and plain and len(set(map(len, columns))) == 1


def _cells(column: list[Any] | dict[str, Any]) -> list[Any]:
    return list(column.values()) if isinstance(column, dict) else column


def _as_record(item: object) -> dict[str, Any]:
    return item if isinstance(item, dict) else {"text": item} if isinstance(item, str) else {}
