"""The reviewed posts, with their text from Kafka and their verdicts from the ledger."""

from collections.abc import Iterator
from typing import NamedTuple

from upstander.measuring.joining import VerdictRecord
from upstander.measuring.sample_weights import SampleWeights
from upstander.measuring.thresholds import ALL
from upstander.schemas.abuse import OTHER_ABUSE
from upstander.schemas.class_names import class_key, classes_named
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.policy import BLOCKED_TERM
from upstander.schemas.settings import Settings
from upstander.streamer import cluster
from upstander.streamer.cases.topic_reading import CLOCK_SLACK_SECONDS, MessageReader
from upstander.streamer.monitor.ledger import Ledger
from upstander.streamer.monitor.queries import complete_ledger
from upstander.streamer.review.edits import means_that_text
from upstander.streamer.review.export_file import ReviewedPost
from upstander.streamer.review.forgotten import ForgottenPosts


class _Reviewed(NamedTuple):
    decision: Flag | Audit
    verdict: VerdictRecord
    by_id: bool
    weight: float


class ReviewedPosts:
    """Iterates over the window's reviewed posts. Its counts are complete after that."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.expired = self.forgotten = self.without_text = self.other_text = 0  # left out
        self.unchecked = 0  # kept, though the post topics can't show that they were not edited

    def __iter__(self) -> Iterator[ReviewedPost]:
        settings, by_post = self._settings, []
        with complete_ledger(settings) as ledger, cluster.reader(settings) as consumer:
            forgotten = ForgottenPosts(consumer, settings)
            forgotten.refresh()
            window = ledger.window(settled=False)
            since = window.start - CLOCK_SLACK_SECONDS
            reader = MessageReader(consumer, settings, ["audits", "flags"], since)
            for one in self._reviewed(ledger, window, reader):
                if one.decision in forgotten:
                    self.forgotten += 1
                elif one.decision.text is None:
                    self.without_text += 1
                elif one.by_id:
                    yield _row(one)
                else:
                    by_post.append(one)
            pairs = [(one.decision, one.verdict) for one in by_post]
            checks = means_that_text(consumer, settings, pairs, since)
            for one, meant in zip(by_post, checks, strict=True):
                self.unchecked += meant is None
                if meant is False:
                    self.other_text += 1
                else:
                    yield _row(one)

    def _reviewed(
        self, ledger: Ledger, window: range, reader: MessageReader
    ) -> Iterator[_Reviewed]:
        totals = ledger.totals(window)
        weights = SampleWeights(totals)
        found: set[str] = set()
        for messages in reader.read():
            decisions: list[Flag | Audit] = [*messages.audits, *messages.flags]
            entries = ledger.entries(decision.id for decision in decisions)
            for decision in decisions:
                entry = entries[decision.id]
                record, verdict = entry.decision, entry.verdict
                if (
                    record
                    and verdict
                    and record.time // 1000 in window
                    and decision.id not in found
                ):
                    found.add(decision.id)
                    weight = weights.of(record, verdict)
                    yield _Reviewed(decision, verdict, verdict == entry.by_id, weight)
        reviewed = sum(sums.reviewed for key, sums in totals.items() if key.class_ == ALL)
        self.expired = max(reviewed - len(found), 0)


def _row(reviewed: _Reviewed) -> ReviewedPost:
    """Classes are spelt as the model's are. A blocked term is the policy's, and none to learn."""
    decision = reviewed.decision
    spelling = {class_key(name): name for name in decision.scores}
    spelling[class_key(BLOCKED_TERM)] = OTHER_ABUSE
    named = classes_named(reviewed.verdict.classes)
    return ReviewedPost(
        id=decision.post_id,
        text=decision.text or "",
        classes=sorted({spelling.get(class_key(name), name) for name in named}),
        sample_weight=reviewed.weight,
        source=decision.source,
        community=decision.community,
        features=decision.features,
    )
