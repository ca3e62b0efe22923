"""JSON inside a cell of a CSV file or a sheet."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from upstander.scoring.feeds.documents import load_json
from upstander.trainer.layout import Layout
from upstander.trainer.reading import names
from upstander.trainer.reading.records import of_runs
from upstander.trainer.reading.table import Rows, Table

_NOT_RICH_TEXT = "Took the text as it stands in {rows}, where it isn't JSON like the others"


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

    nested = of_runs(runs, layout.named)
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
