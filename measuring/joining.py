"""Joining decisions with verdicts. The result depends on neither their order nor their repeats."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple, Self

from upstander.measuring.bands import BandSums, bands_of
from upstander.measuring.thresholds import ALL
from upstander.schemas.abuse import abuse_among, is_abuse
from upstander.schemas.class_names import class_key
from upstander.schemas.decision import NO_WORDS, Audit, Flag, Prediction
from upstander.schemas.policy import community_key

# Not a class: among abusive verdicts, it counts those that name none of the model's classes.
UNMATCHED = ""

_community_key = lru_cache(maxsize=4_096)(community_key)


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
    language: str | None = None
    community: str | None = None

    @classmethod
    def of(cls, decision: Flag | Audit) -> Self:
        unread = decision.unreadable and decision.language != NO_WORDS
        time = int(decision.decided_at.timestamp() * 1000)
        bands = bands_of(decision, decision.chance, unread=unread)
        groups = decision.language, decision.community and _community_key(decision.community)
        if not (decision.chance and getattr(decision, "audited", True)):  # an audit always is
            return cls(time, decision.model, bands, None, (), *groups)
        predictions = tuple(map(_without_terms, filter(None, (decision, decision.shadow))))
        return cls(time, decision.model, bands, decision.chance, predictions, *groups)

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
    source: str = ""  # the topic that it names, if any
    withdrawn: bool = False

    @property
    def abusive(self) -> bool:
        return bool(abuse_among(self.classes))


class LedgerEntry(NamedTuple):
    """A decision and its verdicts, under the decision's id. Either may arrive first."""

    decision: DecisionRecord | None = None
    by_id: VerdictRecord | None = None
    by_post: VerdictRecord | None = None
    subjects: tuple[str, ...] = ()  # the keys of those whose incidents follow its verdict

    @property
    def verdict(self) -> VerdictRecord | None:
        return (self.by_id or self.by_post) and standing_verdict((self.by_id, self.by_post))

    @property
    def overturned(self) -> bool:
        return (verdict := self.verdict) is not None and not verdict.abusive

    def with_decision(self, record: DecisionRecord | None, subjects: tuple[str, ...] = ()) -> Self:
        decision, by_id, by_post, known = self
        if decision is None or (record and record.rank < decision.rank):
            decision = record
        subjects = tuple(dict.fromkeys(known + subjects)) if known else subjects
        return type(self)(decision, by_id, by_post, subjects)

    def with_verdict(self, verdict: VerdictRecord) -> Self:
        return self._replace(by_id=max(verdict, self.by_id or verdict))


def band_sums_of(entries: Iterable[LedgerEntry]) -> Iterator[tuple[BandKey, BandSums]]:
    """What these decisions add to the sums. Most are alike, so they are counted together."""
    alike = defaultdict(list)
    for entry in entries:
        if record := entry.decision:
            found = None
            if verdict := entry.verdict:
                found = frozenset(classes_found(verdict, record.bands.keys() - {ALL}))
            alike[record.model, record.audit_chance, found].append(record.bands.items())
    for (model, chance, found), each in alike.items():
        for (name, band), count in Counter(chain.from_iterable(each)).items():
            if band is not None:
                abusive = None if found is None else name in found
                yield BandKey(model, name, band), _sums(chance, abusive, count)
        if found and ALL in found:
            yield BandKey(model, UNMATCHED, 0), _sums(None, found == {ALL}, len(each))


def standing_verdict(given: Iterable[VerdictRecord | None]) -> VerdictRecord | None:
    """The latest of a decision's verdicts, unless that withdraws the others."""
    latest = max(filter(None, given), default=None)
    return None if latest and latest.withdrawn else latest


def classes_found(verdict: VerdictRecord, classes: Collection[str]) -> set[str]:
    """Which of a model's classes a verdict finds, with `ALL` if it finds any abuse.

    In a model with one class, that class stands for all abuse, whatever moderators call it.
    """
    named = set(map(class_key, verdict.classes))
    found = {name for name in classes if class_key(name) in named}
    if verdict.abusive:
        found |= {ALL, *(name for name in classes if len(classes) == 1 and is_abuse(name))}
    return found


@lru_cache(maxsize=4_096)
def _sums(audit_chance: float | None, abusive: bool | None, posts: int) -> BandSums:
    return BandSums.of(audit_chance, abusive).times(posts)


def _without_terms(prediction: Prediction) -> Prediction:
    """A policy's rules would tell which words the post holds."""
    kept = ("model", "score", "scores", "thresholds", "classes")
    return Prediction(**{name: getattr(prediction, name) for name in kept})
