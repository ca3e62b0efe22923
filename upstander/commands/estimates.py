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
    from upstander.measuring.thresholds import ALL
    from upstander.streamer.monitor.queries import current_estimates, estimates_by, refused_verdicts
    from upstander.views.error_rates import groups_table, refusals_note

    if by:
        summaries = estimates_by(settings, by.value, settled=not unsettled)
    else:
        summaries = current_estimates(settings, settled=not unsettled)
    refused = refused_verdicts(settings)
    if as_json:
        found = {name: asdict(summary) for name, summary in summaries.items()}
        if not by:
            found[ALL]["refused_verdicts"] = refused
        out.print(json.dumps(found))
        return
    if not any(one.counts.flags or one.counts.audits for one in summaries.values()):
        err.print(
            "The window holds no decisions; check that `upstander monitor` runs"
            + ("." if unsettled else ", or pass --unsettled to count the newest too.")
        )
    elif by:
        out.print(groups_table(summaries, by.value), soft_wrap=False)
    else:
        _print_models(settings, summaries)
    if any(refused.values()):
        err.print(refusals_note(refused))


def _print_models(settings: "Settings", summaries: "Mapping[str, Summary]") -> None:
    from upstander.measuring.thresholds import ALL
    from upstander.registry.store import Registry
    from upstander.streamer.monitor.queries import compare_shadow
    from upstander.views.error_rates import NOT_ENOUGH, estimates_table, shadow_table

    for model, summary in summaries.items():
        if model != ALL or len(summaries) > 2:
            title = "All models" if model == ALL else f"Model {model}"
            out.print(estimates_table(summary, title=title), "", soft_wrap=False)
    state = Registry.open(settings).state()
    if state.live and state.shadow:
        if comparison := compare_shadow(settings, state.live, state.shadow):
            out.print(shadow_table(comparison, state.live, state.shadow), soft_wrap=False)
        else:
            out.print(f"The shadow {state.shadow}: {NOT_ENOUGH}.")
