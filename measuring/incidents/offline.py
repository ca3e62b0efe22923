"""Finding the incidents in a file, with the monitor's rules and with state in memory."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress

from upstander.measuring.decided import DecidedBatch
from upstander.measuring.incidents.records import (
    FLAG_RETENTION,
    PostRecord,
    Retention,
    Subject,
    flooding_retention,
    person,
    subject_of,
)
from upstander.measuring.incidents.rules import Rule, flag_rules, flooding_rule
from upstander.measuring.incidents.tracker import IncidentTracker, SubjectState
from upstander.schemas.abuse import abuse_among
from upstander.schemas.incident import Incident
from upstander.schemas.incident_settings import IncidentSettings
from upstander.schemas.post import Post


class IncidentFinder:
    """Posts with no time count as simultaneous, and are left out of the flooding rule."""

    def __init__(self, settings: IncidentSettings, *, flooding: bool = False) -> None:
        self._settings, self._flooding, self._now = settings, flooding, time.time()
        self._flagged: dict[Subject, list[PostRecord]] = defaultdict(list)
        self._all: dict[Subject, list[PostRecord]] = defaultdict(list)

    def add(self, posts: Sequence[Post], judged: DecidedBatch) -> None:
        """Take in posts that have ids, with their decisions. A call for help joins no incident."""
        for row, (post, flagged) in enumerate(zip(posts, judged.flagged.tolist(), strict=True)):
            floods = self._flooding and post.created_at is not None
            if not (flagged or floods):
                continue
            classes = list(compress(judged.classes, judged.over[row]))
            if flagged and not abuse_among(classes):
                continue
            author, target = (person(name, self._settings) for name in (post.author, post.target))
            if subject := subject_of(author, target, post.thread):
                at, name = post.created_at.timestamp() if post.created_at else 0.0, str(post.id)
                record = PostRecord(at, name, name, author, self._now)
                if flagged:
                    scores = dict(zip(judged.classes, judged.scores[row].tolist(), strict=True))
                    flag = record.flagged_as(classes, scores, judged.thresholds)
                    self._flagged[subject].append(flag)
                if floods and author:
                    self._all[subject].append(record)

    def incidents(self) -> list[Incident]:
        settings = self._settings
        return [
            *self._find(self._flagged, flag_rules(settings), FLAG_RETENTION),
            *self._find(self._all, [flooding_rule(settings)], flooding_retention(settings)),
        ]

    def _find(
        self,
        new_posts: Mapping[Subject, list[PostRecord]],
        rules: Sequence[Rule],
        retention: Retention,
    ) -> list[Incident]:
        states: dict[str, SubjectState] = defaultdict(SubjectState)
        tracker = IncidentTracker(lambda _: states, rules, retention, self._now)
        tracker.add(new_posts)
        return tracker.changed_incidents()
