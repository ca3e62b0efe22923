"""Every reviewed post that is kept, with the weight that it has in the real traffic."""

from collections.abc import Iterator

from upstander.cases.database import Database
from upstander.cases.edits import check_edits, edit_answers
from upstander.cases.reviewed import all_reviewed, count_missing, reviewed_period
from upstander.cases.totals import totals
from upstander.measuring.joining import VerdictRecord
from upstander.measuring.sample_weights import SampleWeights
from upstander.schemas.abuse import OTHER_ABUSE
from upstander.schemas.class_names import class_key, classes_named
from upstander.schemas.decision import StreamDecision
from upstander.schemas.policy import BLOCKED_TERM
from upstander.streamer.review.export_file import ReviewedPost


class ReviewedPosts:
    """Iterates over the reviewed posts. Its counts are complete after that."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.expired = self.forgotten = self.without_text = self.other_text = 0  # left out
        self.unchecked = 0  # kept, though the post topics can't show that they were not edited

    def __iter__(self) -> Iterator[ReviewedPost]:
        database = self._database
        self.expired = count_missing(database)
        weights = SampleWeights(totals(database, *reviewed_period(database)))
        check_edits(database)
        checks = edit_answers(database)
        for case in all_reviewed(database):
            assert case.verdict
            verdict = case.verdict.record
            meant = case.verdict.by_id or checks.get((case.number, verdict.time))
            if case.decision is None:
                self.forgotten += case.forgotten
                self.expired += not case.forgotten
            elif case.decision.text is None:
                self.without_text += 1
            elif meant is False:
                self.other_text += 1
            else:
                self.unchecked += meant is None
                yield _row(case.decision, verdict, weights.of(case.record, verdict))


def _row(decision: StreamDecision, verdict: VerdictRecord, weight: float) -> ReviewedPost:
    """Classes are spelt as the model's are. A blocked term is the policy's, and none to learn."""
    spelling = {class_key(name): name for name in decision.scores}
    spelling[class_key(BLOCKED_TERM)] = OTHER_ABUSE
    named = classes_named(verdict.classes)
    return ReviewedPost(
        id=decision.post_id,
        text=decision.text or "",
        classes=sorted({spelling.get(class_key(name), name) for name in named}),
        sample_weight=weight,
        source=decision.source,
        community=decision.community,
        features=decision.features,
    )
