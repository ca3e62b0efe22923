"""Finding the incident that holds a flag."""

from collections.abc import Sequence
from itertools import zip_longest

from upstander.measuring.incidents.records import Subject, subjects_of
from upstander.schemas.decision import StreamDecision
from upstander.schemas.incident import Incident
from upstander.schemas.incident_settings import IncidentSettings


class IncidentIndex:
    """Of several incidents that hold one flag, it gives the one that comes first."""

    def __init__(self, incidents: Sequence[Incident], settings: IncidentSettings) -> None:
        self._incidents, self._settings = incidents, settings
        self._places: dict[tuple[Subject, str | None, str | None], int] = {}
        for place, one in enumerate(incidents):
            for post_id, source in zip_longest(one.post_ids, one.sources):
                self._places.setdefault((Subject(one.target, one.thread), post_id, source), place)

    def place_of(self, flag: StreamDecision) -> int:
        """The place of its incident among them all, or their number if it is in none."""
        nowhere = len(self._incidents)
        return min(
            (
                self._places.get((subject, flag.post_id, source), nowhere)
                for subject in subjects_of(flag, self._settings)
                for source in (flag.source, None)  # release 0.1.0 gave none
            ),
            default=nowhere,
        )

    def incident_of(self, flag: StreamDecision) -> Incident | None:
        place = self.place_of(flag)
        return self._incidents[place] if place < len(self._incidents) else None
