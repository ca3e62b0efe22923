"""How the trainer's tables, notes and progress look in a terminal."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from upstander.terminal import err, inert, out

if TYPE_CHECKING:
    from upstander.trainer import progress
    from upstander.trainer.sheets import Sheet


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        err.print(inert(note), style="dim")


def print_sheets(sheets: Iterable["Sheet"]) -> None:
    for sheet in sheets:
        table = _table(sheet, " ")
        if out.is_terminal and (table.width or 0) > out.width:
            table = _table(sheet, "\n")
        out.print(inert(sheet.title), style="bold")
        out.print(table, crop=False)
        out.print(inert(sheet.note).append("\n" * bool(sheet.note)), style="dim")


def _table(sheet: "Sheet", between_header_words: str) -> Table:
    """At its own width, because a figure that is cut to fit would be a wrong figure."""
    first, *rest = (
        Text(between_header_words).join(map(inert, name.split())) for name in sheet.header
    )
    columns = (Column(first), *(Column(name, justify="right") for name in rest))
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in sheet.rows:
        table.add_row(*map(inert, row))
    table.width = out.measure(table, options=out.options.update_width(10_000)).maximum
    return table


@contextmanager
def progress_bar() -> Iterator["progress.Progress"]:
    """A bar on a terminal. In a log, a line for each stage."""
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task("")

        def show(stage: str, done: int, total: int) -> None:
            if not err.is_terminal and stage != bar.tasks[0].description:
                err.print(f"{stage}…")
            bar.update(task, description=stage, completed=done, total=total)

        yield show
