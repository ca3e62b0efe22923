"""Reviewed posts: their text from the flag and audit topics, their verdicts from the ledger."""

from collections.abc import Iterator
from dataclasses import dataclass

from upstander.measuring.sample_weights import SampleWeights
from upstander.measuring.thresholds import ALL
from upstander.schemas.decision import StreamDecision
from upstander.schemas.settings import Settings
from upstander.scoring.registry.redis_client import redis_errors
from upstander.streamer import cluster
from upstander.streamer.monitor.queries import complete_ledger
from upstander.streamer.review.reader import MessageReader

_CLOCK_SLACK_SECONDS = 60


@dataclass(frozen=True)
class ReviewedPost:
    id: str
    text: str
    classes: list[str]
    sample_weight: float


class ReviewedPosts:
    """Iterates over the window's reviewed posts. The counts of skipped posts are set after it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.without_text = self.expired = 0

    def __iter__(self) -> Iterator[ReviewedPost]:
        with redis_errors(), cluster.reader(self._settings) as consumer:
            ledger = complete_ledger(self._settings)
            window = ledger.window(settled=False)
            totals = ledger.totals(window)
            weights = SampleWeights(totals)
            found: set[str] = set()
            since = window.start - _CLOCK_SLACK_SECONDS
            reader = MessageReader(consumer, self._settings, ["audits", "flags"], since)
            for messages in reader.read():
                decisions: list[StreamDecision] = [*messages.audits, *messages.flags]
                entries = ledger.entries(decision.id for decision in decisions)
                for decision in decisions:
                    record, verdict = entries[decision.id].decision, entries[decision.id].verdict
                    if not record or not verdict or record.time // 1000 not in window:
                        continue
                    if decision.id in found:
                        continue
                    found.add(decision.id)
                    if decision.text is None:
                        self.without_text += 1
                    else:
                        classes = sorted({name.casefold() for name in verdict.classes})
                        weight = weights.of(record, verdict)
                        yield ReviewedPost(decision.post_id, decision.text, classes, weight)
        reviewed = sum(sums.reviewed for key, sums in totals.items() if key.class_ == ALL)
        self.expired = max(reviewed - len(found), 0)
