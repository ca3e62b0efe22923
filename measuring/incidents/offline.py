"""Finding the incidents in a file, with the monitor's rules and with state in memory."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from upstander.measuring.decided import DecidedBatch
from upstander.measuring.incidents.records import (
    FLAG_RETENTION,
    PostRecord,
    Retention,
    Subject,
    flooding_retention,
    person,
    subjects_of,
    threat_and_confidence,
)
from upstander.measuring.incidents.rules import Rule, flag_rules, flooding_rule
from upstander.measuring.incidents.state import SubjectState
from upstander.measuring.incidents.tracker import IncidentTracker
from upstander.schemas.classes import abuse_among
from upstander.schemas.incident import Incident
from upstander.schemas.post import Post
from upstander.schemas.settings import IncidentSettings


class IncidentFinder:
    """Posts with no time count as simultaneous, and are left out of the flooding rule."""

    def __init__(self, settings: IncidentSettings, *, flooding: bool = False) -> None:
        self._settings, self._flooding, self._now = settings, flooding, time.time()
        self._flagged: dict[Subject, list[PostRecord]] = defaultdict(list)
        self._all: dict[Subject, list[PostRecord]] = defaultdict(list)

    def add(self, posts: Sequence[Post], judged: DecidedBatch) -> None:
        """Take in posts that have ids, with their decisions. A call for help joins no incident."""
        flagged = np.flatnonzero(judged.flagged).tolist()
        decisions = dict(zip(flagged, judged.predictions(flagged), strict=True))
        for row, post in enumerate(posts):
            flag, floods = decisions.get(row), self._flooding and post.created_at is not None
            if not (abuse_among(flag["classes"]) if flag else floods):
                continue
            author = person(post.author, self._settings)
            at, name = post.created_at.timestamp() if post.created_at else 0.0, str(post.id)
            record = PostRecord(at, name, name, author, self._now)
            for subject in subjects_of(post, self._settings):
                if flag:
                    decided = flag["classes"], flag["scores"], flag["thresholds"]
                    threat, confident = threat_and_confidence(*decided)
                    flagged_record = record._replace(threat=threat, confident=confident)
                    self._flagged[subject].append(flagged_record)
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
