"""The promotion gate: a model that would lose something does not go live by accident."""

from collections.abc import Callable, Iterator

from upstander.cases.error_rates import compare_shadow
from upstander.measuring.shadow import ShadowComparison
from upstander.registry.promotion_checks import Finding, check_promotion
from upstander.registry.store import Registry
from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.streamer.store.ingest import open_figures

OnComparison = Callable[[str, ShadowComparison | None], None]


def promote_unless_worse(
    settings: Settings,
    registry: Registry,
    candidate: str,
    *,
    force: bool = False,
    on_finding: Callable[[Finding], None] = lambda finding: None,
    on_comparison: OnComparison = lambda live, comparison: None,
) -> None:
    """Make a published model live, unless a check finds a loss.

    `on_comparison` gets the live version and the verdicts' comparison, or None if there are too
    few. `force` promotes in spite of a loss, and even if a check can't be run.
    """
    state, findings = registry.state(), []
    if state.live != candidate:
        checks = [check_promotion(registry, state, candidate)]
        if state.live:
            by_verdicts = _check_verdicts(settings, registry, state.live, candidate, on_comparison)
            checks.insert(0, by_verdicts)
        for check in checks:
            try:
                for finding in check:
                    findings.append(finding)
                    on_finding(finding)
            except UpstanderError as error:
                if not force:
                    raise
                findings.append(Finding(f"A check could not be run. {error}"))
                on_finding(findings[-1])
    has_loss = any(finding.is_loss for finding in findings)
    if has_loss and not force:
        raise UpstanderError(
            f"{candidate} was not promoted, because of the losses above; pass --force to accept "
            "them, or mend them (`train` with no --recipe keeps what the starter knows)."
        )
    registry.promote(candidate, checked=state, forced=has_loss)


def _check_verdicts(
    settings: Settings, registry: Registry, live: str, candidate: str, on_comparison: OnComparison
) -> Iterator[Finding]:
    comparison, roles = None, ("promote", "shadow")
    has_served = any(c.model == candidate and c.action in roles for c in registry.history())
    # A registry may serve only HTTP or Python, and then there is no Kafka to wait for.
    if has_served or settings.model_fields_set & {"broker", "database"}:
        with open_figures(settings) as database:
            comparison = compare_shadow(database, live, candidate)
    on_comparison(live, comparison)
    if comparison and comparison.worse:
        yield Finding("It misses more abuse than the live model at an equal false-alarm rate.")
