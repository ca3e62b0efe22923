"""Reviewed posts: their text from the flag and audit topics, their verdicts from the ledger."""

from collections.abc import Iterator
from dataclasses import dataclass

from upstander.measuring.thresholds import ALL
from upstander.measuring.weighting import Weights
from upstander.schemas.decision import StreamDecision
from upstander.schemas.settings import Settings
from upstander.scoring.registry.redis_client import redis_errors
from upstander.streamer import cluster
from upstander.streamer.monitor.queries import whole_ledger
from upstander.streamer.monitor.recent import Recent

_CLOCK_SLACK_SECONDS = 60


@dataclass(frozen=True)
class ReviewedPost:
    id: str
    text: str
    classes: list[str]
    sample_weight: float


class ReviewedPosts:
    """Each decision in the window that has a verdict, once. Read it before its counts."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.without_text = self.expired = 0

    def __iter__(self) -> Iterator[ReviewedPost]:
        with redis_errors(), cluster.reader(self._settings) as consumer:
            ledger = whole_ledger(self._settings)
            window = ledger.window(settled=False)
            totals = ledger.totals(window)
            weights = Weights(totals)
            found: set[str] = set()
            since = window.start - _CLOCK_SLACK_SECONDS
            for news in Recent(consumer, self._settings, ["audits", "flags"], since).read():
                decisions: list[StreamDecision] = [*news.audits, *news.flags]
                entries = ledger.entries(decision.id for decision in decisions)
                for decision in decisions:
                    sighting, ruling = entries[decision.id].sighting, entries[decision.id].ruling
                    if not sighting or not ruling or sighting.time // 1000 not in window:
                        continue
                    if decision.id in found:
                        continue
                    found.add(decision.id)
                    if decision.text is None:
                        self.without_text += 1
                    else:
                        classes = sorted({name.casefold() for name in ruling.classes})
                        weight = weights.of(sighting, ruling)
                        yield ReviewedPost(decision.post_id, decision.text, classes, weight)
        reviewed = sum(tally.reviewed for cell, tally in totals.items() if cell.class_ == ALL)
        self.expired = max(reviewed - len(found), 0)
