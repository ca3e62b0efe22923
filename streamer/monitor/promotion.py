"""The promotion gate: a model that verdicts show to be worse does not go live by accident."""

from collections.abc import Callable

from upstander.measuring.shadow import ShadowComparison
from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.scoring.registry.store import Registry
from upstander.streamer.monitor.queries import compare_shadow


def promote_unless_worse(
    settings: Settings,
    registry: Registry,
    candidate: str,
    *,
    force: bool = False,
    on_comparison: Callable[[str, ShadowComparison | None], None] = lambda live, comparison: None,
) -> None:
    """Make a published model live, unless it misses more abuse at the same false-alarm rate.

    `on_comparison` gets the live version and the comparison, or None if there are too few
    verdicts. `force` promotes a worse model too, and does so even if the ledger can't be read.
    """
    live = registry.state().live
    if live and live != candidate:
        try:
            comparison = compare_shadow(settings, live, candidate)
        except UpstanderError:
            if not force:
                raise
        else:
            on_comparison(live, comparison)
            if comparison and comparison.worse and not force:
                raise UpstanderError(
                    f"{candidate} misses more abuse than the live model at an equal false-alarm "
                    "rate; pass --force to promote it anyway."
                )
    registry.promote(candidate)
