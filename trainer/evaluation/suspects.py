"""The rows whose labels are most likely wrong, by the scores of a model that never saw them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.abuse import abuse_among
from upstander.schemas.post import Post

HARMLESS = "harmless"
ABUSIVE = "abusive"
LISTED = 20
_PLACES_FOR_EACH_KIND = 5
_QUOTE_LENGTH = 200


@dataclass(frozen=True)
class SuspectLabel:
    id: str
    label: tuple[str, ...]
    reads_as: str  # harmless, abusive, or another of the file's classes
    score: float
    margin: float  # how much likelier the model finds `reads_as` than the label
    text: str  # its start

    @property
    def kind(self) -> str:
        return self.reads_as if self.reads_as in (HARMLESS, ABUSIVE) else "another class"


def suspect_labels(
    posts: Sequence[Post],
    labels: Sequence[tuple[str, ...]],
    score: NDArray[np.floating],
    class_scores: Mapping[str, NDArray[np.floating]],
) -> list[SuspectLabel]:
    """`score` is for abuse at all, and `class_scores` for the file's classes that have one.

    >>> posts = [Post(id="1", text="you idiot"), Post(id="2", text="you fool")]
    >>> [one.id for one in suspect_labels(posts, [(), ("insult",)], np.array([0.9, 0.8]), {})]
    ['1']
    """
    by_class = {name: class_scores[name].tolist() for name in abuse_among(class_scores)}
    suspects = []
    for row, (post, label, overall) in enumerate(zip(posts, labels, score.tolist(), strict=True)):
        if not label and overall <= 0.5:  # most rows, and plainly right
            continue
        if abuse := abuse_among(label):
            others = {name: scores[row] for name, scores in by_class.items()}
            own = max(others.pop(name, overall) for name in abuse)
            others[HARMLESS] = 1 - overall
        else:
            own, others = 1 - overall, {ABUSIVE: overall}
        reads_as = max(others, key=others.__getitem__)
        if own < 0.5 < others[reads_as]:
            margin, start = others[reads_as] - own, post.text[:_QUOTE_LENGTH]
            suspects.append(SuspectLabel(post.id or "", label, reads_as, overall, margin, start))
    return shortlist(suspects)


def shortlist(suspects: Iterable[SuspectLabel]) -> list[SuspectLabel]:
    """The widest margins, widest first. A common kind of error doesn't crowd out a rare one."""
    ranked = sorted(suspects, key=lambda one: -one.margin)
    seen: Counter[str] = Counter()
    assured: list[int] = []
    others: list[int] = []
    for place, one in enumerate(ranked):
        seen[one.kind] += 1
        (assured if seen[one.kind] <= _PLACES_FOR_EACH_KIND else others).append(place)
    return [ranked[place] for place in sorted([*assured, *others][:LISTED])]
