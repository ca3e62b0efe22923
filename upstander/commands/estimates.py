"""`upstander estimates`"""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.settings import with_settings
from upstander.terminal import err, out

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings


@with_settings
def estimates(
    settings: "Settings",
    unsettled: Annotated[
        bool, typer.Option("--unsettled", help="Also count decisions newer than settle_seconds.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object, keyed by model.")
    ] = False,
) -> None:
    """Show the estimated error rates, and compare any shadow model with the live one."""
    from upstander.measuring.thresholds import ALL
    from upstander.scoring.registry.store import Registry
    from upstander.streamer.monitor.queries import compare_shadow, current_estimates
    from upstander.views.error_rates import NOT_ENOUGH, estimates_table, shadow_table

    summaries = current_estimates(settings, settled=not unsettled)
    if as_json:
        out.print(json.dumps({model: asdict(summary) for model, summary in summaries.items()}))
        return
    if len(summaries) == 1:
        err.print(
            "The window holds no decisions; check that `upstander monitor` runs"
            + ("." if unsettled else ", or pass --unsettled to count the newest too.")
        )
        return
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
