"""The incidents in a file: the monitor's casebook, with its dossiers in memory."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from upstander.measuring.audits import Scored
from upstander.measuring.incidents.casebook import Casebook, Dossier
from upstander.measuring.incidents.rules import Rule, flag_rules, flooding_rule
from upstander.measuring.incidents.sightings import (
    FLAG_MEMORY,
    Memory,
    Sighting,
    Subject,
    flooding_memory,
    person,
    subject_of,
)
from upstander.schemas.incident import Incident
from upstander.schemas.incident_settings import IncidentSettings
from upstander.schemas.post import Post


class IncidentFinder:
    """Posts with no time count as written at one moment, and so can't be told to flood."""

    def __init__(self, settings: IncidentSettings, *, flooding: bool = False) -> None:
        self._settings, self._flooding, self._now = settings, flooding, time.time()
        self._flagged: dict[Subject, list[Sighting]] = defaultdict(list)
        self._all: dict[Subject, list[Sighting]] = defaultdict(list)

    def add(self, posts: Sequence[Post], judged: Scored) -> None:
        """Take in posts that have ids, with their scores."""
        limits = [judged.thresholds.get(name, math.inf) for name in judged.classes]
        flags = [any(row) for row in (judged.scores >= limits).tolist()]
        for post, row, flagged in zip(posts, judged.scores, flags, strict=True):
            floods = self._flooding and post.created_at is not None
            if not (flagged or floods):
                continue
            author, target = (person(name, self._settings) for name in (post.author, post.target))
            if subject := subject_of(author, target, post.thread):
                at, name = post.created_at.timestamp() if post.created_at else 0.0, str(post.id)
                sighting = Sighting(at, name, name, author, self._now)
                if flagged:
                    scores = dict(zip(judged.classes, row.tolist(), strict=True))
                    self._flagged[subject].append(sighting.scored(scores, judged.thresholds))
                if floods and author:
                    self._all[subject].append(sighting)

    def incidents(self) -> list[Incident]:
        settings = self._settings
        return [
            *self._find(self._flagged, flag_rules(settings), FLAG_MEMORY),
            *self._find(self._all, [flooding_rule(settings)], flooding_memory(settings)),
        ]

    def _find(
        self, arrivals: Mapping[Subject, list[Sighting]], rules: Sequence[Rule], memory: Memory
    ) -> list[Incident]:
        dossiers: dict[str, Dossier] = defaultdict(Dossier)
        casebook = Casebook(lambda _: dossiers, rules, memory, self._now)
        casebook.add(arrivals)
        return casebook.conclude()
