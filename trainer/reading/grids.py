"""A grid of cells, from a CSV file or a sheet, as a table."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from statistics import median_low
from typing import TypeAlias

from upstander.schemas.errors import UpstanderError
from upstander.trainer.reading import names
from upstander.trainer.reading.table import SAMPLE_ROWS, Rows, Table, in_runs

Cells: TypeAlias = tuple[int, list[str]]  # a row's line in the file, and its cells

_MAX_TITLE_ROWS = 30


def under_header(grid: Callable[[], Iterator[Cells]], expected: Collection[str]) -> Table:
    """Find the header, below any title rows."""

    def filled() -> Iterator[Cells]:
        return (row for row in grid() if "".join(row[1]).strip())

    top = [_stripped(cells) for _, cells in islice(filled(), SAMPLE_ROWS)]
    if not top:
        raise UpstanderError("The file is empty; export it again.")
    start = _header_index(top, names.USUAL | {names.key(name) for name in expected})
    header, columns = top[start], _distinct(top[start])
    place_of = {column: place for place, column in enumerate(columns)}

    def read_column(rows: Sequence[list[str]], column: str) -> list[str | None]:
        if (place := place_of.get(column)) is None:
            return [None] * len(rows)
        return [cells[place].strip() if place < len(cells) else None for cells in rows]

    def rows(size: int) -> Iterator[Rows]:
        for run in in_runs(islice(filled(), start + 1, None), size, read_column):
            yield replace(run, faults=dict(_faults(run, header)))

    notes = (f"Skipped {start} title row{'s' * (start > 1)} above the header.",) if start else ()
    return Table(columns, rows, notes)


def _faults(rows: Rows, header: list[str]) -> Iterator[tuple[int, str]]:
    width = len(header)
    for line, cells in zip(rows.places, rows.items, strict=True):
        if len(cells) > width and any(_stripped(cells[width:])):
            yield line, "with more cells than the header, as from an unquoted separator"
        elif cells[0].strip() == header[0] and _stripped(cells) == header:
            yield line, "repeating the header"


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _header_index(top: list[list[str]], known: Collection[str]) -> int:
    """The row that names most of the columns we know, or else the first full row."""
    widths = [sum(map(bool, cells)) for cells in top]
    full = median_low(widths[len(widths) // 2 :])
    repeats = Counter(cell for cells in {tuple(cells) for cells in top} for cell in set(cells))

    def recognised(cells: list[str]) -> int:
        return sum(names.key(cell) in known and repeats[cell] == 1 for cell in cells)

    # pandas and R leave the header's first cell empty, above their row numbers.
    first = next(
        place
        for place, cells in enumerate(top)
        if widths[place] + (not cells[0] and widths[place] > 1) >= full
    )
    textual = [
        place
        for place, cells in enumerate(top[:_MAX_TITLE_ROWS])
        if widths[place] >= min(full, 2) and not any(map(_is_number, cells))
    ]
    place = max([first, *textual], key=lambda place: recognised(top[place]))
    header = top[place]
    # A sentence on its own, or beside a value that other rows have too, is a post.
    has_sentence = any(len(cell.split()) > 2 for cell in header)
    like_a_row = len(header) == 1 or any(repeats[cell] > 1 for cell in header if cell)
    if not recognised(header) and (any(map(_is_number, header)) or (has_sentence and like_a_row)):
        raise UpstanderError(
            "The file seems to have no header; add a first row that names its columns, "
            "or name the text's with --text-column."
        )
    return place


def _is_number(cell: str) -> bool:
    return cell.replace(".", "", 1).isdigit()


def _distinct(header: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    columns = []
    for place, cell in enumerate(header, start=1):
        seen[cell] += 1
        repeated = f"{cell} ({seen[cell]})" if seen[cell] > 1 else cell
        columns.append(repeated if cell else f"(unnamed {place})")
    return columns
