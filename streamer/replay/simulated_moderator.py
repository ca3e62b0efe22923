"""Giving verdicts from a file's labels, and counting the true outcomes from all of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from upstander.measuring.figures import ConfusionMatrix
from upstander.measuring.thresholds import ALL
from upstander.measuring.verdicts import VerdictRecord, classes_found
from upstander.schemas.classes import abuse_among, calls_for_help
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.messages import Verdict

_SHARE_OF_FLAGS_REVIEWED = 0.5


class _Flagged(NamedTuple):
    score: float
    classes: list[str]


class SimulatedModerator:
    """Reviews all calls for help and audits, and the highest-scoring flags, as a team would."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        self._flags: dict[str, _Flagged] = {}
        self._audits: set[str] = set()
        self._outcomes: dict[str, Counter[tuple[bool, bool]]] = defaultdict(Counter)

    @property
    def flags(self) -> int:
        return len(self._flags)

    @property
    def calls_for_help(self) -> set[str]:
        return {name for name, flag in self._flags.items() if calls_for_help(flag.classes)}

    def observe(self, decision: Flag | Audit) -> bool:
        """Record a decision, and return whether it is a new flag."""
        if isinstance(decision, Audit):
            self._audits.add(decision.id)
            return False
        is_new = decision.id not in self._flags
        self._flags[decision.id] = _Flagged(decision.score, decision.classes)
        return is_new

    def verdicts(self, labels: Iterator[tuple[str, Collection[str]]]) -> Iterator[Verdict]:
        """The verdicts, given each decision's id and true classes. Observe all decisions first."""
        calls = self.calls_for_help
        accusing = (name for name in self._flags if name not in calls)
        queue = sorted(accusing, key=lambda name: -self._flags[name].score)
        reviewed = self._audits.union(calls, queue[: int(len(queue) * _SHARE_OF_FLAGS_REVIEWED)])
        for name, classes in labels:
            found = classes_found(VerdictRecord(0, 0, 0, tuple(classes)), self._classes)
            over = self._flags[name].classes if name in self._flags else []
            flagged = [ALL, *over] if abuse_among(over) else over
            for class_ in (ALL, *self._classes):
                self._outcomes[class_][class_ in found, class_ in flagged] += 1
            if name in reviewed:
                yield Verdict(id=name, classes=list(classes))

    def truth(self) -> dict[str, ConfusionMatrix]:
        return {
            name: ConfusionMatrix(
                true_positives=counts[True, True],
                false_positives=counts[False, True],
                false_negatives=counts[True, False],
                true_negatives=counts[False, False],
            )
            for name, counts in self._outcomes.items()
        }
