"""JSON files: a record on each line, or records inside arrays and objects."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, TypeAlias

from upstander.schemas.errors import UpstanderError
from upstander.scoring.feeds.documents import load_json
from upstander.trainer.reading import names
from upstander.trainer.reading.layout import Layout
from upstander.trainer.reading.records import flattened, is_path, of_records
from upstander.trainer.reading.table import SAMPLE_ROWS, Row, Table

MAX_CHARACTERS = 500_000_000  # of a line, or of a document that is loaded whole

_Documents: TypeAlias = Callable[[], Iterator[tuple[int, Any]]]

# Twitter's archive is a script: `window.YTD.tweets.part0 = [...]`.
_ASSIGNMENT = r"\s*(?:(?:var|let|const) )?[\w.$]+ *= *(?=[\[{])"
_OPENING = re.compile(rf'(?:{_ASSIGNMENT})?\s*(?:(?:\[\s*)?\{{\s*["}}]|\[\s*\])')
_END_OF_A_DOCUMENT = re.compile(r"^[\]}](?=\s*^[\[{])", re.MULTILINE)  # as jq prints several


def is_json(opening: str, file_name: str) -> bool:
    if _OPENING.match(opening) or (opening.strip() and _has_lines_suffix(file_name)):
        return True
    return ".json" in file_name.lower() and opening.lstrip().startswith(("[", "{"))


def open_json(lines: Callable[[], Iterator[str]], file_name: str, layout: Layout) -> Table:
    by_line = _starts_with_a_document(lines())
    whole = [] if by_line else _whole(lines())
    documents: _Documents = (lambda: _each_line(lines())) if by_line else lambda: enumerate(whole)
    top = [document for _, document in islice(documents(), SAMPLE_ROWS)]
    alone = len(top) == 1 and not _has_lines_suffix(file_name)
    path = _path_to_records(top, layout, alone=alone)
    if path is None and by_line and all(isinstance(one, dict) for one in top):
        table = of_records(
            lambda: (Row(line, _as_record(one)) for line, one in documents()), layout.named
        )
        return replace(table, messages="text" in set(table.columns) - table.objects)

    def records() -> Iterator[Row]:
        items = (item for _, document in documents() for item in _items(document, path))
        return (Row(number, _as_record(item)) for number, item in enumerate(items, start=1))

    notes = (f"Read the records in {names.listed([path])}.",) if path else ()
    return replace(of_records(records, layout.named), notes=notes, place_is="record")


def _has_lines_suffix(file_name: str) -> bool:
    return re.search(r"\.(jsonl|ndjson)", file_name.lower()) is not None


def _starts_with_a_document(lines: Iterator[str]) -> bool:
    try:
        load_json(next(line for line in lines if line.strip()))
    except json.JSONDecodeError:
        return False
    return True


def _each_line(lines: Iterator[str]) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, start=1):
        try:
            if line.strip():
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


def _path_to_records(top: list[Any], layout: Layout, *, alone: bool) -> str | None:
    """The key under which the documents keep their records: "" for their own values, or None."""
    objects = [one for one in top if isinstance(one, dict)]
    given = [name for name in (layout.text or "").split(",") if name and not is_path(name)]
    texts = {*names.TEXT, *(names.key(names.leaf(name)) for name in given)}
    if alone and objects and (_are_columns(objects[0]) or _are_records(objects[0], texts)):
        return ""
    lists = {
        path: value
        for one in objects
        for path, value in flattened(one).items()
        if value and isinstance(value, list) and isinstance(value[0], dict)
    }
    if layout.sheet:
        found = names.matches(list(lists), layout.sheet)
    elif any("text" in one or (not alone and _has_text(one, texts)) for one in objects):
        return None
    else:
        found = [p for p, held in lists.items() if any(_has_text(one, texts) for one in held)]
        if not found and alone and not any(_has_text(one, texts) for one in objects):
            found = list(lists)
        if not found:
            return None
        found = names.shallowest(found)
    if len(found) != 1:
        raise UpstanderError(
            f"The file has the lists {names.listed(lists) or 'of no name'}; pick one with --sheet."
        )
    return found[0]


def _has_text(record: object, texts: Collection[str]) -> bool:
    flat = flattened(record) if isinstance(record, dict) else {}
    return any(isinstance(v, str) and names.key(names.leaf(n)) in texts for n, v in flat.items())


def _are_columns(document: dict[str, Any]) -> bool:
    """As pandas and R write a table: `{"text": {"0": ...}}` or `{"text": [...]}`."""
    columns = list(document.values())
    if not names.any_usual(document) or not all(isinstance(c, list | dict) for c in columns):
        return False
    cells = [list(c.values()) if isinstance(c, dict) else c for c in columns]
    numbered = all(key.isdecimal() for c in columns if isinstance(c, dict) for key in c)
    plain = not any(isinstance(cell, dict) for column in cells for cell in column[:1])
    return numbered and plain and len(set(map(len, cells))) == 1


def _are_records(document: dict[str, Any], texts: Collection[str]) -> bool:
    """Records under their ids."""
    values = document.values()
    return all(isinstance(v, dict) for v in values) and sum(_has_text(v, texts) for v in values) > 1


def _items(document: Any, path: str | None) -> list[Any]:
    if isinstance(document, list):
        return document
    if path is None or not isinstance(document, dict):
        return [document]
    if path:
        held = flattened(document).get(path, [document])
        return held if isinstance(held, list) else []
    if not _are_columns(document):
        return [{"id": key} | record for key, record in document.items()]
    columns = (c.values() if isinstance(c, dict) else c for c in document.values())
    return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]


def _as_record(item: object) -> dict[str, Any]:
    return item if isinstance(item, dict) else {"text": item} if isinstance(item, str) else {}
