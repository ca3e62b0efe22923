"""Read-only queries of the ledger. They need no running monitor."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from upstander.measuring.groups import Grouping, summarise_groups
from upstander.measuring.sample_weights import ReviewedAudit, reviewed_audits
from upstander.measuring.settling import Refusal
from upstander.measuring.shadow import ShadowComparison, compare
from upstander.measuring.summary import Summary, summarise
from upstander.measuring.tuning import TuningSample
from upstander.registry.redis_client import open_redis, redis_errors
from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.streamer import cluster
from upstander.streamer.monitor.checkpoint import Checkpoint
from upstander.streamer.monitor.evictions import ADVICE
from upstander.streamer.monitor.ledger import Ledger
from upstander.streamer.monitor.messages import monitored_topics
from upstander.streamer.state.migration import migrate


def current_estimates(settings: Settings, *, settled: bool = True) -> dict[str, Summary]:
    """By model, and under `ALL` for all together. Unless `settled`, the newest decisions count."""
    with complete_ledger(settings) as ledger:
        return summarise(ledger.totals(ledger.window(settled=settled)))


def estimates_by(settings: Settings, by: Grouping, *, settled: bool = True) -> dict[str, Summary]:
    """By language or community. Redis keeps no sums for them, so their number costs it nothing."""
    with complete_ledger(settings) as ledger:
        return summarise_groups(ledger.decisions(ledger.window(settled=settled)), by)


def refused_verdicts(settings: Settings) -> dict[Refusal, int]:
    with complete_ledger(settings) as ledger:
        return ledger.refusals()


def backlog(settings: Settings) -> int:
    """How many flags, audits and verdicts the ledger has yet to take in."""
    with cluster.reader(settings) as consumer:
        held = cluster.extents(consumer, monitored_topics(settings))
    with redis_errors():
        done = Checkpoint(open_redis(settings), settings).offsets()
    return sum(len(range(max(span.start, done.get(at, 0)), span.stop)) for at, span in held.items())


def audits_scored_by(settings: Settings, *models: str) -> list[ReviewedAudit]:
    """The window's reviewed audits that all these models scored, whether live or in shadow."""
    with complete_ledger(settings) as ledger:
        return reviewed_audits(
            [
                entry
                for entry in ledger.audits(ledger.window(settled=False))
                if entry.decision
                and set(models) <= {one.model for one in entry.decision.predictions}
            ]
        )


def compare_shadow(settings: Settings, live: str, shadow: str) -> ShadowComparison | None:
    """None where too few of the posts that both models scored have verdicts."""
    return compare(audits_scored_by(settings, live, shadow), live, shadow)


def sample_of_audits(settings: Settings, model: str, classes: Sequence[str]) -> TuningSample:
    """A model's reviewed audits, weighted to stand for the traffic."""
    if settings.redis is None:
        raise UpstanderError("Name a labelled file, or set UPSTANDER_REDIS to use the ledger.")
    if not (audits := audits_scored_by(settings, model)):
        raise UpstanderError(
            f"Too few of the audits that {model} scored have verdicts; "
            "give more with `upstander review`, or name a labelled file."
        )
    scores = [[audit.predictions[model].scores[name] for name in classes] for audit in audits]
    labels = [audit.verdict.classes for audit in audits]
    return TuningSample.of(classes, np.array(scores), labels, [audit.weight for audit in audits])


@contextmanager
def complete_ledger(settings: Settings) -> Iterator[Ledger]:
    """The ledger. If any of it is missing, before or after the block, this raises an error."""
    redis = open_redis(settings)
    checkpoint = Checkpoint(redis, settings)
    with redis_errors():
        _require_complete(checkpoint)
        migrate(redis, settings, remember=False)
        yield Ledger(redis, settings)
        _require_complete(checkpoint)


def _require_complete(checkpoint: Checkpoint) -> None:
    if checkpoint.damaged():
        raise UpstanderError(
            f"The ledger is down, because Redis has evicted keys; {ADVICE}. "
            "`upstander monitor` then rebuilds it from Kafka."
        )
    if checkpoint.rebuilding():
        raise UpstanderError(
            "The ledger is being rebuilt from Kafka; keep `upstander monitor` running, "
            "and try again when it has caught up."
        )
