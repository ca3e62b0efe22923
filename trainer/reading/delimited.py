"""CSV and TSV, in any usual dialect."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, starmap
from statistics import mode

from upstander.schemas.errors import UpstanderError
from upstander.trainer.layout import Layout
from upstander.trainer.reading import names
from upstander.trainer.reading.grids import Cells, under_header
from upstander.trainer.reading.json_cells import with_json_cells
from upstander.trainer.reading.stray_quotes import are_whole_rows
from upstander.trainer.reading.table import Table
from upstander.trainer.reading.tally import Tally

_SEPARATORS = [",", ";", "\t", "|"]
_NO_SEPARATOR = "\x1f"  # for a single column, in whose posts a comma is just a comma
_SAMPLE_CHARACTERS = 30_000
_ORDINARY_ROWS = 50
_MAX_CELL_LENGTH = 20_000_000
_SPLIT = "Took a quotation mark as part of the post in {rows}: as a quote it would swallow others"
_SPANNING = "A quotation runs over several lines in {rows}, so check that none is a stray mark"


@dataclass(frozen=True)
class _Quoting:
    used: bool
    stray: set[int] = field(default_factory=set)  # the lines at which a stray mark opens a cell
    notes: tuple[str, ...] = ()


def open_delimited(lines: Callable[[], Iterator[str]], top: list[str], layout: Layout) -> Table:
    separator = _separator(top, layout)
    csv.field_size_limit(_MAX_CELL_LENGTH)
    quoting = _quoting(lines, separator)

    def grid() -> Iterator[Cells]:
        quoted = _QuotedRows(numbered := enumerate(lines(), start=1), separator)
        for number, line in numbered:
            if not quoting.used or '"' not in line:
                yield number, line.split(separator)
                continue
            cells, written = quoted.read(number, line)
            if number in quoting.stray:
                yield from enumerate((one.split(separator) for one in written), start=number)
            else:
                yield number, cells

    table = under_header(grid, layout.named)
    notes = (*table.notes, *quoting.notes)
    return with_json_cells(
        replace(table, notes=notes, decimal_comma_likely=separator == ";"), layout
    )


def has_usual_header(top: list[str]) -> bool:
    return names.any_usual(cell for line in top[:5] for cell in re.split("[,;\t|]", line))


def _separator(top: list[str], layout: Layout) -> str:
    text_names = set(map(names.key, layout.text.split(","))) if layout.text else names.TEXT
    if not top or (names.key(top[0]) in text_names and not has_usual_header(top[1:])):
        return _NO_SEPARATOR
    sample = "".join(top)[:_SAMPLE_CHARACTERS].replace("\0", "")
    import clevercsv  # slow to load

    dialect = clevercsv.Sniffer().sniff(sample, delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or _NO_SEPARATOR


def _quoting(lines: Callable[[], Iterator[str]], separator: str) -> _Quoting:
    """Many exports never quote, so a quotation mark in them is just part of a post."""
    try:
        return _stray_marks(lines, separator)
    except UpstanderError:
        if len({line.count(separator) for line in lines()} - {0}) > 1:
            raise
        return _Quoting(used=False)


def _stray_marks(lines: Callable[[], Iterator[str]], separator: str) -> _Quoting:
    rows = _QuotedRows(numbered := enumerate(lines(), start=1), separator)
    single = (cells for cells, written in starmap(rows.read, numbered) if len(written) == 1)
    top = list(islice(filter(any, single), _ORDINARY_ROWS))
    width = mode(map(len, reversed(top))) if top else 1
    ordinary = [cells for cells in top if len(cells) == width][1:]  # without the header
    stray, tally = set(), Tally("line")
    for line, cells, written in _spanning_rows(lines(), separator):
        apart = [one.split(separator) for one in written if one.strip()]
        if min(map(len, apart)) < width:
            continue
        place = next((n for n, cell in enumerate(cells) if "\n" in cell or "\r" in cell), 0)
        # Nobody types tabs into every line of a post.
        if separator == "\t" or are_whole_rows(apart, ordinary, place):
            stray.add(line)
        tally.add(_SPLIT if line in stray else _SPANNING, line)
    return _Quoting(True, stray, tuple(tally.notes()))


def _spanning_rows(
    lines: Iterator[str], separator: str
) -> Iterator[tuple[int, list[str], list[str]]]:
    """The first line number, the cells and the lines of each row that has several lines."""
    rows = _QuotedRows(numbered := enumerate(lines, start=1), separator)
    for number, line in numbered:
        if '"' in line:
            cells, written = rows.read(number, line)
            if len(written) > 1:
                yield number, cells, written


class _QuotedRows:
    """Parses the rows that it is handed. Most have no quotation mark, and splitting is quicker."""

    def __init__(self, numbered: Iterator[tuple[int, str]], separator: str) -> None:
        self._first: list[str] = []
        self._written: list[str] = []
        self._reader = csv.reader(
            self._lines(numbered), delimiter=separator, skipinitialspace=True, strict=True
        )

    def read(self, number: int, line: str) -> tuple[list[str], list[str]]:
        """The cells of the row that starts with this line, and all the lines that it took."""
        self._first, self._written = [line], [line]
        try:
            return next(self._reader), self._written
        except csv.Error:
            raise UpstanderError(
                f"The row at line {number} has a quotation mark that is left open or not doubled; "
                "mend it, or save the file again from a spreadsheet."
            ) from None

    def _lines(self, numbered: Iterator[tuple[int, str]]) -> Iterator[str]:
        while True:
            if self._first:
                yield self._first.pop()
            elif following := next(numbered, None):
                self._written.append(following[1])
                yield following[1]
            else:
                return
