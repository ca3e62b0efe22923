"""What the error rates need of each case, and what it adds to the sums."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple, Self

from upstander.measuring.bands import BandSums, bands_of
from upstander.measuring.thresholds import ALL
from upstander.measuring.verdicts import VerdictRecord, classes_found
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


class CaseRecord(NamedTuple):
    """A decision, and the verdict that stands on it."""

    decision: DecisionRecord
    verdict: VerdictRecord | None = None


def band_sums_of(cases: Iterable[CaseRecord]) -> Iterator[tuple[BandKey, BandSums]]:
    """What these cases add to the sums. Most are alike, so they are counted together."""
    alike = defaultdict(list)
    for decision, verdict in cases:
        found = verdict and frozenset(classes_found(verdict, decision.bands.keys() - {ALL}))
        alike[decision.model, decision.audit_chance, found].append(decision.bands.items())
    for (model, chance, found), each in alike.items():
        for (name, band), count in Counter(chain.from_iterable(each)).items():
            if band is not None:
                abusive = None if found is None else name in found
                yield BandKey(model, name, band), _sums(chance, abusive, count)
        if found and ALL in found:
            yield BandKey(model, UNMATCHED, 0), _sums(None, found == {ALL}, len(each))


@lru_cache(maxsize=4_096)
def _sums(audit_chance: float | None, abusive: bool | None, posts: int) -> BandSums:
    return BandSums.of(audit_chance, abusive).times(posts)


def _without_terms(prediction: Prediction) -> Prediction:
    """A policy's rules would tell which words the post holds."""
    kept = ("model", "score", "scores", "thresholds", "classes")
    return Prediction(**{name: getattr(prediction, name) for name in kept})
