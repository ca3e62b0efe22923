"""How the trainer's tables, notes and progress look in a terminal."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from upstander.terminal import err, out, safe_text

if TYPE_CHECKING:
    from upstander.trainer.progress import ProgressCallback
    from upstander.trainer.report.tables import ResultTable


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        err.print(safe_text(note), style="dim")


def print_tables(results: Iterable["ResultTable"]) -> None:
    for result in results:
        table = _table(result, " ")
        if out.is_terminal and (table.width or 0) > out.width:
            table = _table(result, "\n")
        out.print(safe_text(result.title), style="bold")
        out.print(table, crop=False)
        out.print(safe_text(result.note).append("\n" * bool(result.note)), style="dim")


def _table(result: "ResultTable", between_header_words: str) -> Table:
    """The table at its natural width, because a truncated number would be wrong."""
    first, *rest = (
        Text(between_header_words).join(map(safe_text, name.split())) for name in result.header
    )
    # Rich measures a blank column as 0 wide, and then draws it at another column's cost.
    columns = (Column(first), *(Column(name, justify="right", min_width=1) for name in rest))
    if result.ends_in_text:
        columns[-1].justify = "left"
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in result.rows:
        table.add_row(*map(safe_text, row))
    table.width = out.measure(table, options=out.options.update_width(10_000)).maximum
    return table


@contextmanager
def progress_bar() -> Iterator["ProgressCallback"]:
    """A bar on a terminal. In a log, a line for each stage."""
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    # Rich would otherwise send what is printed meanwhile to the bar's own stream.
    with Progress(
        *columns, console=err, transient=True, disable=not err.is_terminal, redirect_stdout=False
    ) as bar:
        task = bar.add_task("")

        def show(stage: str, done: int, total: int) -> None:
            if not err.is_terminal and stage != bar.tasks[0].description:
                err.print(f"{stage}…")
            bar.update(task, description=stage, completed=done, total=total)

        yield show
