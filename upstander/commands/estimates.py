"""`upstander estimates`"""

import json
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.settings import with_settings
from upstander.terminal import err, out

if TYPE_CHECKING:
    from collections.abc import Mapping

    from rich.console import RenderableType

    from upstander.cases.database import Database
    from upstander.measuring.summary import Summary
    from upstander.schemas.settings import Settings


class By(StrEnum):
    LANGUAGE = "language"
    COMMUNITY = "community"


@with_settings
def estimates(
    settings: "Settings",
    unsettled: Annotated[
        bool, typer.Option("--unsettled", help="Also count decisions newer than settle_seconds.")
    ] = False,
    by: Annotated[
        By | None, typer.Option(help="Give the overall figures for each language or community.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object, keyed by model, or as --by says.")
    ] = False,
) -> None:
    """Show the estimated error rates, and compare any shadow model with the live one."""
    from upstander.cases.figures import current_estimates, estimates_by, refused_verdicts
    from upstander.measuring.thresholds import ALL
    from upstander.streamer.store.ingest import open_figures
    from upstander.views.error_rates import groups_table, refusals_note
    from upstander.views.reading_cases import reading_progress

    with reading_progress() as progress, open_figures(settings, progress) as database:
        if by:
            summaries = estimates_by(database, by.value, settled=not unsettled)
        else:
            summaries = current_estimates(database, settled=not unsettled)
        refused = refused_verdicts(database)
        shadow = None if by or as_json else _shadow(database)
    if as_json:
        found = {name: asdict(summary) for name, summary in summaries.items()}
        if not by:
            found[ALL]["refused_verdicts"] = refused
        out.print(json.dumps(found))
        return
    if not any(one.counts.flags or one.counts.audits for one in summaries.values()):
        err.print(
            "The window holds no decisions; check that the workers run"
            + ("." if unsettled else ", or pass --unsettled to count the newest too.")
        )
    elif by:
        out.print(groups_table(summaries, by.value), soft_wrap=False)
    else:
        _print_models(summaries)
        if shadow:
            out.print(shadow, soft_wrap=False)
    if any(refused.values()):
        err.print(refusals_note(refused))


def _print_models(summaries: "Mapping[str, Summary]") -> None:
    from upstander.measuring.thresholds import ALL
    from upstander.views.error_rates import estimates_table

    for model, summary in summaries.items():
        if model != ALL or len(summaries) > 2:
            title = "All models" if model == ALL else f"Model {model}"
            out.print(estimates_table(summary, title=title), "", soft_wrap=False)


def _shadow(database: "Database") -> "RenderableType | None":
    from upstander.cases.figures import compare_shadow
    from upstander.registry.store import Registry
    from upstander.views.error_rates import NOT_ENOUGH, shadow_table

    state = Registry.open(database.settings).state() if database.settings.redis else None
    if not (state and state.live and state.shadow):
        return None
    if comparison := compare_shadow(database, state.live, state.shadow):
        return shadow_table(comparison, state.live, state.shadow)
    return f"The shadow {state.shadow}: {NOT_ENOUGH}."
