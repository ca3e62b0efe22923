"""A post as its readers saw it: without its platform's markup, and with its evidence in place."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.classes import is_abuse
from upstander.schemas.decision import Span
from upstander.text.normalising import markup
from upstander.text.normalising.edits import Edit, apply

_BLANK = re.compile(r"\s{3,}")
_MARKS = (None, "help", "abuse")
_MOST_MARKS = 1_000
_NEAR = 4_000  # characters on each side of the first evidence, from which an excerpt is taken


class Piece(NamedTuple):
    text: str
    mark: str | None


@dataclass(frozen=True)
class Readable:
    pieces: list[Piece]
    was_changed: bool


def readable(text: str, evidence: Iterable[Span] = (), most: int | None = None) -> Readable:
    """With `most`, only that many characters, from just before the first evidence.

    >>> evidence = [Span(start=20, end=25, class_="insult")]
    >>> [tuple(piece) for piece in readable("<p>You&#39;re an <b>idiot</b></p>", evidence).pieces]
    [("You're an ", None), ('idiot', 'abuse')]
    """
    evidence, skipped, length = list(evidence)[:_MOST_MARKS], 0, len(text)
    if most and length > 2 * _NEAR:  # a page may list hundreds of long posts
        first = min((span.start for span in evidence), default=0)
        skipped = max(min(first, length) - _NEAR, 0)
        text = text[skipped : skipped + 2 * _NEAR]
    texts = [text]
    steps = (markup.remove_tags, markup.decode_entities, markup.replace_discord_forms, _close_gaps)
    history = [apply(step, texts, [0]) for step in steps]
    shown = texts[0] if texts[0].strip() else text
    origins = np.arange(len(shown))[:, None] + np.arange(2)
    for changes in reversed(history if shown != text else ()):
        changes.undo(np.zeros(len(shown), np.int64), origins)
    marks = _marks(skipped + len(text), evidence, origins + skipped)
    start, end = _window(marks, most or len(shown))
    edges = [start, *(start + 1 + np.flatnonzero(np.diff(marks[start:end]))).tolist(), end]
    pieces = [Piece(shown[a:b], _MARKS[marks[a]]) for a, b in pairwise(edges) if a < b]
    cut = [Piece("…", None)]
    before, after = start > 0 or skipped > 0, end < len(shown) or skipped + len(text) < length
    return Readable(cut * before + pieces + cut * after, shown != text)


def _close_gaps(text: str) -> Iterator[Edit]:
    """Many blank lines would make the end of a post look like the end of the page."""
    for gap in _BLANK.finditer(text):
        if gap[0].count("\n") > 2:
            yield *gap.span(), "\n\n"


def _marks(length: int, evidence: list[Span], origins: NDArray[np.int64]) -> NDArray[np.int8]:
    """For each character shown, its place in `_MARKS`: whether what it came from is evidence."""
    marks = np.zeros(len(origins), np.int8)
    for mark, abusive in ((1, False), (2, True)):
        covered = np.zeros(length, bool)
        for span in evidence:
            if is_abuse(span.class_) == abusive:
                covered[max(span.start, 0) : max(span.end, 0)] = True
        before = np.concatenate([[0], covered.cumsum()])
        marks[before[origins[:, 1]] > before[origins[:, 0]]] = mark
    return marks


def _window(marks: NDArray[np.int8], most: int) -> tuple[int, int]:
    first = int(marks.astype(bool).argmax()) if len(marks) else 0
    start = max(min(first - most // 3, len(marks) - most), 0) if first > most // 2 else 0
    return start, min(start + most, len(marks))
