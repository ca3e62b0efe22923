"""`upstander report`"""

import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.settings import with_settings
from upstander.schemas.errors import UpstanderError
from upstander.terminal import err, out

if TYPE_CHECKING:
    from upstander.measuring.reports.layouts import Layout
    from upstander.schemas.settings import Settings


@with_settings
def report(
    settings: "Settings",
    first: Annotated[
        str,
        typer.Option("--from", metavar="DATE", help="The first day, such as 2026-01-01, in UTC."),
    ],
    last: Annotated[
        str, typer.Option("--to", metavar="DATE", help="The last day, which is included.")
    ] = "today",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a row for each language.")] = False,
    as_dsa: Annotated[
        bool, typer.Option("--dsa", help="Print CSV in the layout of the EU's DSA reports.")
    ] = False,
    service: Annotated[str, typer.Option(help="Your service's name, for --dsa.")] = "",
) -> None:
    """Give a period's accuracy, precision, recall and false-alarm rate, overall and by language.

    A month or a year stands for all its days, as in `--from 2026-01 --to 2026-06`.
    """
    from upstander.cases.figures import report_for
    from upstander.measuring.reports.layouts import write_report
    from upstander.measuring.reports.periods import read_period
    from upstander.streamer.store.ingest import caught_up
    from upstander.views.error_rates import report_table
    from upstander.views.reading_cases import reading_progress

    asked: dict[Layout, bool] = {"json": as_json, "csv": as_csv and not as_dsa, "dsa": as_dsa}
    layouts = [layout for layout in asked if asked[layout]]
    if len(layouts) > 1:
        raise UpstanderError("Give only one of --json, --csv and --dsa.")
    period = read_period(first, last, datetime.now(UTC).date())
    with reading_progress() as progress, caught_up(settings, progress) as database:
        found = report_for(database, period)
    if layouts:
        sys.stdout.buffer.write(write_report(found, layouts[0], service).encode(errors="replace"))
    else:
        out.print(report_table(found), soft_wrap=False)
    for note in found.notes:
        err.print(note)
    if database.is_temporary and found.kept_since and period.start < found.kept_since:
        err.print(
            "With no database, only what Kafka holds is kept; `upstander console` keeps more."
        )
