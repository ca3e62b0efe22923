"""Where a JSON document keeps its records."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from upstander.schemas.errors import UpstanderError
from upstander.trainer.layout import Layout
from upstander.trainer.reading import names
from upstander.trainer.reading.records import flattened, is_path

_REPLIES = ("replies", "comments", "children")


class Containers:
    """Decides from the first documents. `alone` is whether one object is the whole file."""

    def __init__(self, top: list[Any], layout: Layout, *, alone: bool) -> None:
        given = [name for name in (layout.text or "").split(",") if name and not is_path(name)]
        self._text_names = {*names.TEXT, *(names.key(names.leaf(name)) for name in given)}
        self._objects = [flattened(one) for one in top if isinstance(one, dict)]
        self._lists: defaultdict[str, list[Any]] = defaultdict(list)
        for path, value in (item for one in self._objects for item in one.items()):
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
        """If not, each document is a record."""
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
            yield as_record(document)
        elif self._as_columns:
            columns = map(_cells, document.values())
            yield from (dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True))
        elif self._as_grid:
            header = list(map(str, document["columns"]))
            for row in document["data"]:
                yield dict(zip(header, row, strict=False)) if type(row) is list else as_record(row)
        elif self._under_ids:
            yield from ({"id": key} | record for key, record in document.items())
        elif self._path is not None:
            held = flattened(document).get(self._path)
            yield from map(as_record, held if isinstance(held, list) else [None])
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
        has_own_text = any(map(self._text_length, self._objects))
        if any("text" in one for one in self._objects) or (has_own_text and not alone):
            return []
        # A post whose text has an unusual name is still longer than its hashtags or its spans.
        strings = (value for one in self._objects for value in one.values() if type(value) is str)
        least = 0 if alone else max(map(len, strings), default=0)
        found = [
            path
            for path, held in self._lists.items()
            if sum(map(self._text_length, held)) > least * len(self._objects) / 2
        ]
        return names.shallowest(found or (list(self._lists) if alone and not has_own_text else []))

    def _are_under_ids(self, document: dict[str, Any]) -> bool:
        with_text = sum(self._text_length(value) > 0 for value in document.values())
        return with_text > 1 and all(isinstance(value, dict) for value in document.values())

    def _text_length(self, record: object) -> int:
        flat = flattened(record) if isinstance(record, dict) else {}
        named = (value for n, value in flat.items() if names.key(names.leaf(n)) in self._text_names)
        return sum(len(value) for value in named if isinstance(value, str))


def _are_columns(document: dict[str, Any]) -> bool:
    """As pandas and R write a table: `{"text": {"0": ...}}` or `{"text": [...]}`."""
    columns = list(document.values())
    if not names.any_usual(document) or not all(isinstance(c, list | dict) for c in columns):
        return False
    numbered = all(key.isdecimal() for c in columns if isinstance(c, dict) for key in c)
    plain = not any(isinstance(cell, dict) for column in columns for cell in _cells(column)[:1])
    return numbered and plain and len(set(map(len, columns))) == 1


def _cells(column: list[Any] | dict[str, Any]) -> list[Any]:
    return list(column.values()) if isinstance(column, dict) else column


def as_record(item: object) -> dict[str, Any]:
    return item if isinstance(item, dict) else {"text": item} if isinstance(item, str) else {}
