"""What a model says of a batch, in columns: only posts that matter need become objects."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.decision import Decision, Span
from upstander.scoring.languages.posts import languages_of

_BY_POST = ("score", "scores", "over", "unreadable", "second_stage", "identified")


@dataclass(frozen=True, eq=False)
class Judgement:
    model: str
    classes: tuple[str, ...]
    thresholds: Mapping[str, float]
    score: NDArray[np.float64]
    scores: NDArray[np.float64]  # posts x classes
    over: NDArray[np.bool_]  # posts x classes
    unreadable: NDArray[np.bool_]
    words: int
    unknown_words: int
    evidence: NDArray[np.int64]  # rows of post, class, start and end, sorted in that order
    second_stage: NDArray[np.bool_]
    texts: Sequence[str] = field(repr=False)
    identified: NDArray[np.str_]  # each post's language, or "" where the model had no need of it

    @staticmethod
    def concatenate(parts: Sequence["Judgement"]) -> "Judgement":
        """One classifier's judgements of consecutive runs of posts, as one."""
        if len(parts) == 1:
            return parts[0]
        firsts = accumulate(map(len, parts), initial=0)
        shifts = (np.array([first, 0, 0, 0]) for first in firsts)
        by_post: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _BY_POST
        }
        return replace(
            parts[0],
            **by_post,
            texts=list(chain.from_iterable(part.texts for part in parts)),
            words=sum(part.words for part in parts),
            unknown_words=sum(part.unknown_words for part in parts),
            evidence=np.concatenate([part.evidence + next(shifts) for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.score)

    @cached_property
    def flagged(self) -> NDArray[np.bool_]:
        return np.asarray(self.over.any(axis=1))

    def spans(self, row: int) -> list[tuple[int, int, str]]:
        """The start, end and class of each stretch of the post's text that drove a flag."""
        first, spans = self._spans
        return spans[first[row] : first[row + 1]]

    def languages(self, rows: Iterable[int]) -> list[str]:
        """Identified on demand, since a worker needs only those of the few posts that it emits."""
        rows = list(rows)
        codes: list[str] = self.identified[rows].tolist()
        return codes if all(codes) else languages_of([self.texts[row] for row in rows])

    def decisions(self) -> list[Decision]:
        columns = (self.score, self.scores, self.over, self.unreadable)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        languages = self.languages(range(len(self)))
        return [
            Decision(
                model=self.model,
                score=score,
                scores=dict(zip(self.classes, scores, strict=True)),
                thresholds=dict(self.thresholds),
                classes=list(compress(self.classes, over)),
                flagged=any(over),
                unreadable=unreadable,
                language=languages[row],
                evidence=[Span(start=a, end=b, class_=name) for a, b, name in self.spans(row)],
            )
            for row, (score, scores, over, unreadable) in enumerate(rows)
        ]

    @cached_property
    def _spans(self) -> tuple[list[int], list[tuple[int, int, str]]]:
        _, classes, starts, ends = self.evidence.T.tolist()
        first = self.evidence[:, 0].searchsorted(np.arange(len(self) + 1)).tolist()
        return first, list(zip(starts, ends, map(self.classes.__getitem__, classes), strict=True))
