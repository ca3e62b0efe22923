"""Joining decisions with verdicts. The result depends on neither their order nor their repeats."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from typing import NamedTuple, Self

from upstander.measuring.bands import BandSums, bands_of
from upstander.measuring.thresholds import ALL
from upstander.schemas.abuse import abuse_among, is_abuse
from upstander.schemas.decision import NO_WORDS, Audit, Flag, Prediction

# Not a class: among abusive verdicts, it counts those that name none of the model's classes.
UNMATCHED = ""
_MAX_VERSIONS = 50


class BandKey(NamedTuple):
    model: str
    class_: str
    band: int


class DecisionRecord(NamedTuple):
    """What is kept of a decision: no text, and no person."""

    time: int  # milliseconds
    model: str
    bands: dict[str, int | None]
    audit_chance: float | None = None
    predictions: tuple[Prediction, ...] = ()  # of an audit: the live model's, then any shadow's

    @classmethod
    def of(cls, decision: Flag | Audit) -> Self:
        unread = decision.unreadable and decision.language != NO_WORDS
        time, bands = milliseconds(decision), bands_of(decision, decision.chance, unread=unread)
        if not decision.chance or (isinstance(decision, Flag) and not decision.audited):
            return cls(time, decision.model, bands)
        live = Prediction(**{name: getattr(decision, name) for name in Prediction.model_fields})
        predictions = (live, decision.shadow) if decision.shadow else (live,)
        return cls(time, decision.model, bands, decision.chance, predictions)

    @property
    def rank(self) -> tuple[int, str, float, str]:
        """Sorts the repeats of a decision, earliest first. The other fields break ties."""
        return self.time, self.model, -(self.audit_chance or 0), str(self.bands)


class VerdictRecord(NamedTuple):
    """A verdict's classes. Records sort by their Kafka time, partition and offset."""

    time: int  # milliseconds
    partition: int
    offset: int
    classes: tuple[str, ...]

    @property
    def abusive(self) -> bool:
        return bool(abuse_among(self.classes))


class LedgerEntry(NamedTuple):
    """A decision and its verdicts, under the decision's id. Either may arrive first."""

    decision: DecisionRecord | None = None
    by_id: VerdictRecord | None = None
    by_post: VerdictRecord | None = None

    @property
    def verdict(self) -> VerdictRecord | None:
        return max(filter(None, (self.by_id, self.by_post)), default=None)

    def with_decision(self, record: DecisionRecord) -> Self:
        if self.decision and self.decision.rank <= record.rank:
            return self
        return self._replace(decision=record)

    def with_verdict(self, verdict: VerdictRecord) -> Self:
        return self._replace(by_id=max(verdict, self.by_id or verdict))

    def band_sums(self) -> Iterator[tuple[BandKey, BandSums]]:
        """What this decision adds to the sums."""
        if (record := self.decision) is None:
            return
        found = None
        if verdict := self.verdict:
            found = classes_found(verdict, record.bands.keys() - {ALL})
        for name, band in record.bands.items():
            if band is not None:
                abusive = None if found is None else name in found
                yield BandKey(record.model, name, band), BandSums.of(record.audit_chance, abusive)
        if found and ALL in found:
            yield BandKey(record.model, UNMATCHED, 0), BandSums.of(None, found == {ALL})


class PostHistory(NamedTuple):
    """A post's latest versions, as times and decision ids, and the verdicts that name the post."""

    versions: tuple[tuple[int, str], ...] = ()
    verdicts: tuple[VerdictRecord, ...] = ()

    def with_version(self, time: int, decision_id: str) -> Self:
        times = {name: at for at, name in self.versions}
        times[decision_id] = min(time, times.get(decision_id, time))
        versions = sorted((at, name) for name, at in times.items())
        return self._replace(versions=tuple(versions[-_MAX_VERSIONS:]))

    def with_verdict(self, verdict: VerdictRecord) -> Self:
        return self._replace(verdicts=tuple(sorted({*self.verdicts, verdict})[-_MAX_VERSIONS:]))

    def assignments(self) -> dict[str, VerdictRecord | None]:
        """Each version's verdict: one applies to the version that was current at its time.

        A verdict from before every version applies to the first.
        """
        times = [time for time, _ in self.versions]
        latest = {max(bisect_right(times, one.time) - 1, 0): one for one in self.verdicts}
        return {name: latest.get(place) for place, (_, name) in enumerate(self.versions)}


def milliseconds(decision: Flag | Audit) -> int:
    return int(decision.decided_at.timestamp() * 1000)


def classes_found(verdict: VerdictRecord, classes: Collection[str]) -> set[str]:
    """Which of a model's classes a verdict finds, with `ALL` if it finds any abuse.

    In a model with one class, that class stands for all abuse, whatever moderators call it.
    """
    named = {name.casefold() for name in verdict.classes}
    found = {name for name in classes if name.casefold() in named}
    if verdict.abusive:
        found |= {ALL, *(name for name in classes if len(classes) == 1 and is_abuse(name))}
    return found
