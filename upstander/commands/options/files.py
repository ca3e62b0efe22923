"""The options that say how to read a file of posts, for every command that takes one."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

import typer

Command: TypeAlias = Callable[..., None]
Flags: TypeAlias = dict[str, tuple[str, Any, str]]  # a field of Layout: its flag, type and help

_FILE: Flags = {
    "text": ("--text-column", str, "The column of the posts' text, or several to join: a,b."),
    "id": ("--id-column", str, "The column of ids. Without one, rows are numbered from 1."),
    "community": ("--community-column", str, "The column of each post's community."),
    "encoding": ("--encoding", str, "The file's encoding, if it is detected wrongly."),
    "sheet": ("--sheet", str, "The sheet of a workbook, or the list in a JSON file."),
}
LABELS: Flags = {
    "labels": ("--label-column", list[str], "The label column, or several yes/no ones: a,b,c."),
    "benign": ("--benign-label", list[str], "The label that means harmless. Repeat for more."),
    "label_rule": ("--label-rule", str, 'A rule for the label, such as "any of q1..q22 > 1".'),
    "weight": ("--weight-column", str, "The column of sample weights."),
}
PEOPLE: Flags = {
    "author": ("--author-column", str, "The column of each post's author."),
    "target": ("--target-column", str, "The column of the person that a post addresses."),
    "thread": ("--thread-column", str, "The column of each post's thread."),
}
TIMES: Flags = {
    "time": ("--time-column", str, "The column of each post's time, or two: date,time."),
    "day_first": ("--day-first/--month-first", bool, "How to read a date such as 01/02/2026."),
}
FEATURES: Flags = {
    "features": ("--feature-columns", list[str], "Extra input columns: a,b,c or q1..q9 or *."),
}
GROUPS: Flags = {"group": ("--group-column", str, "The column of each row's group.")}


def with_layout(*more: Flags) -> Callable[[Command], Command]:
    """Turn a command's parameter `layout` into the flags that fill it."""
    flags = {field: flag for group in (_FILE, *more) for field, flag in group.items()}

    def decorate(command: Command) -> Command:
        def run(*leading: Any, **arguments: Any) -> None:
            from upstander.trainer.layout import Layout

            given = {field: arguments.pop(f"layout_{field}", None) for field in flags}
            fields: dict[str, Any] = {
                field: tuple(value) if isinstance(value, list) else value
                for field, value in given.items()
                if value is not None
            }
            command(*leading, layout=Layout(**fields), **arguments)

        kept = [p for p in inspect.signature(command).parameters.values() if p.name != "layout"]
        parameters = [*kept, *(_parameter(field, *flag) for field, flag in flags.items())]
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__dict__["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _parameter(field: str, flag: str, kind: Any, help_text: str) -> inspect.Parameter:
    option = typer.Option(flag, help=help_text, rich_help_panel="Reading the file")
    return inspect.Parameter(
        f"layout_{field}",
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )
