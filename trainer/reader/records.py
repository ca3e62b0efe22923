"""Nested records as a table, whether from JSON, Parquet or the JSON in a CSV file's cells.

A nested key is a column such as `record.body`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

from upstander.schemas.errors import UpstanderError
from upstander.schemas.feed import check_path
from upstander.scoring.feeds.documents import finder, load_json
from upstander.trainer.layout import Layout
from upstander.trainer.reader import names
from upstander.trainer.reader.table import ROWS_AT_ONCE, Rows, Table, in_runs

Record: TypeAlias = dict[str, Any]

FEATURES = "features"
_JSON_TYPES = (str, int, float, list, dict)
_MORE_THAN_KEYS = re.compile(r"\[.*\]|\|\||\w\(|\.\d+(\.|$)")
_NOT_RICH_TEXT = "Took the text as it stands in {rows}, where it isn't JSON like the with_values"


def of_records(records: Callable[[], Iterable[tuple[int, Record]]], named: Iterable[str]) -> Table:
    """A table of records, each given after its place in the file."""
    return _of_runs(lambda size: in_runs(records(), size, _column_of), named)


def _of_runs(runs: Callable[[int], Iterator[Rows]], named: Iterable[str]) -> Table:
    """A table of runs of records. A `named` path, such as `to[0].id`, becomes a column too."""
    paths = {name: finder(name) for name in named if is_path(name)}

    def at_paths(record: Record) -> Record:
        found = {name: find(record) for name, find in paths.items()}
        return {name: value for name, value in found.items() if isinstance(value, _JSON_TYPES)}

    def read_column(records: Sequence[Record], column: str) -> list[Any]:
        if column in paths:
            records = [at_paths(record) | record for record in records]
        return _column_of(records, column)

    columns: dict[str, None] = {}
    objects: set[str] = set()
    with_values: set[str] = set()
    for run in runs(ROWS_AT_ONCE):
        flat = run.items
        if paths or dict in set(map(type, chain.from_iterable(map(dict.values, flat)))):
            flat = [at_paths(row) | flattened(row) if paths else flattened(row) for row in flat]
        keys = dict.fromkeys(chain.from_iterable(flat))
        columns |= keys
        if not with_values.issuperset(keys):
            for column, value in chain.from_iterable(map(dict.items, flat)):
                if isinstance(value, dict):
                    objects.add(column)
                elif value is not None and value != "":
                    with_values.add(column)
    if not columns:
        raise UpstanderError("The file holds no records; export it again.")

    def rows(size: int) -> Iterator[Rows]:
        return (replace(run, read_column=read_column) for run in runs(size))

    return Table(list(columns), rows, objects=frozenset(objects - with_values), typed=True)


def _column_of(records: Sequence[Record], column: str) -> list[Any]:
    """What `flattened` gives for one key, without visiting the rest of each record.

    >>> _column_of([{"to": {"id": 7}}, {"to.id": 8}, {"to": 9}], "to.id")
    [7, 8, None]
    """
    values = [record.get(column) for record in records]
    for dot in re.finditer(r"\.", column):
        holders = [record.get(column[: dot.start()]) for record in records]
        if dict in map(type, holders):
            inner = [holder if type(holder) is dict else {} for holder in holders]
            pairs = zip(values, _column_of(inner, column[dot.end() :]), strict=True)
            values = [value if nested is None else nested for value, nested in pairs]
    return values


def flattened(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The record with a further key for each nested value.

    >>> flattened({"to": {"id": 7}})
    {'to': {'id': 7}, 'to.id': 7}
    """
    flat = {prefix + name: value for name, value in record.items()} if prefix else dict(record)
    for name, value in record.items():
        if isinstance(value, dict) and prefix != f"{FEATURES}.":
            flat.update(flattened(value, f"{prefix}{name}."))
    return flat


def is_path(name: str) -> bool:
    """Whether it is more than keys between dots."""
    try:
        return bool(_MORE_THAN_KEYS.search(check_path(name)))
    except ValueError:
        return False


def with_json_cells(table: Table, layout: Layout) -> Table:
    """Open the columns that hold JSON: rich text becomes text, and other objects become columns.

    It goes by the whole column, so a single post that happens to be JSON stays as it was written.
    """
    sample = table.sample()
    holding = [column for column, cells in sample.items() if _mostly_json(cells)]
    if not holding:
        return table
    text_names = {*names.TEXT, *map(names.key, (layout.text or "").split(","))}
    rich = {c for c in holding if _is_rich_text(sample[c], named=names.key(c) in text_names)}

    def opened(column: str, cell: Any) -> object:
        if (value := parse_cell(cell)) is None:
            return cell
        return (text_inside(value) or cell) if column in rich else value

    def runs(size: int) -> Iterator[Rows]:
        for rows in table.rows(size):
            records, remarks = [], {}
            for place, *cells in zip(rows.places, *map(rows.values, table.columns), strict=True):
                values = {c: v for c, v in zip(table.columns, cells, strict=True) if v is not None}
                parsed = {name: opened(name, values[name]) for name in holding if name in values}
                if any(values.get(name) and parsed[name] is values[name] for name in rich):
                    remarks[place] = _NOT_RICH_TEXT
                records.append(values | parsed)
            yield replace(rows, items=records, remarks=remarks)

    nested = _of_runs(runs, layout.named)
    return replace(table, columns=nested.columns, rows=nested.rows, objects=nested.objects)


def parse_cell(cell: str) -> list[Any] | dict[str, Any] | None:
    """The list or object in a cell. Several objects with commas between them are a list.

    >>> parse_cell('{"a": 1},{"a": 2}'), parse_cell("['a']"), parse_cell("[deleted]")
    ([{'a': 1}, {'a': 2}], ['a'], None)
    """
    if cell.startswith(("[", "{")):
        for written in (cell, cell.replace("'", '"')):  # pandas writes lists as Python does
            with suppress(ValueError):
                values: list[Any] = load_json(f"[{written}]")
                return values[0] if len(values) == 1 else values
    return None


def text_inside(value: object) -> str:
    """Rich text is a tree, whose words are in its lists or under the key `text`.

    >>> text_inside({"runs": ["you ", {"style": "bold", "text": "fool"}, {"text": "go"}]})
    'you fool go'
    """
    joined: list[str] = []
    for piece in filter(None, _pieces(value)):
        apart = not joined or joined[-1][-1].isspace() or piece[0].isspace()
        joined.append(piece if apart else f" {piece}")
    return "".join(joined)


def _pieces(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _pieces(item)
    elif isinstance(value, dict):
        for name, item in value.items():
            if name == "text" or not isinstance(item, str):
                yield from _pieces(item)


def _mostly_json(cells: Sequence[str]) -> bool:
    return sum(parse_cell(cell) is not None for cell in cells) > len(cells) / 2


def _is_rich_text(cells: Sequence[str], *, named: bool) -> bool:
    """Objects without their list's brackets are how YouTube writes a comment, in any language."""
    values = list(map(parse_cell, cells))
    bare = any(c[0] == "{" and isinstance(v, list) for c, v in zip(cells, values, strict=True))
    return (named or bare) and any(map(text_inside, values))
