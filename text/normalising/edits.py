"""Replaces parts of posts, and maps places in the result back to the text before."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from upstander.text.kernels.arrays import Indices
from upstander.text.kernels.loops import compiled

# A start, an end and their replacement. Edits come in order and do not overlap, except that an
# edit of a part that was already replaced moves that part to the end of the post.
Edit: TypeAlias = tuple[int, int, str]
Step: TypeAlias = Callable[[str], Iterable[Edit]]

TOKEN = re.compile(r"\S+")


class Changes(NamedTuple):
    """What one step did to a batch."""

    first: Indices  # each post's first row, and then their number
    rows: Indices  # for each edit: its new start and end, and its old start and end

    def undo(self, posts: Indices, spans: Indices) -> None:
        """Turn spans of the edited texts into spans of the texts before, in place."""
        _undo(self.first, self.rows, posts, spans)


def moved_to_end(text: str, start: int, end: int) -> Iterator[Edit]:
    """Put a removed part on a last line, word by word so that each keeps its own span."""
    for number, token in enumerate(TOKEN.finditer(text, start, end)):
        yield *token.span(), (" " if number else "\n") + token[0]


def apply(step: Step, texts: list[str], posts: list[int]) -> Changes:
    """Edit the chosen posts in place."""
    counts, rows = np.zeros(len(texts) + 1, np.int64), list[int]()
    for post in posts:
        text, parts, read, written = texts[post], list[str](), 0, 0
        for start, end, replacement in step(text):
            kept = text[read : start if start >= read else None]
            read = end if start >= read else len(text)
            parts += kept, replacement
            written += len(kept) + len(replacement)
            rows += written - len(replacement), written, start, end
        if parts:
            texts[post], counts[post + 1] = "".join(parts) + text[read:], len(parts) // 2
    return Changes(counts.cumsum(), np.array(rows, np.int64).reshape(-1, 4))


@compiled
def _undo(first: Indices, rows: Indices, posts: Indices, spans: Indices) -> None:
    for span in range(len(posts)):
        low, high = first[posts[span]], first[posts[span] + 1]
        if low == high:
            continue
        start, end = spans[span, 0], spans[span, 1]
        is_empty = start == end
        row = low + np.searchsorted(rows[low:high, 0], start, "right") - 1  # the last edit so far
        if row >= low:
            start = rows[row, 2] if start < rows[row, 1] else rows[row, 3] + start - rows[row, 1]
        row = low + np.searchsorted(rows[low:high, 0], end) - 1
        if row >= low:
            end = rows[row, 3] + max(end - rows[row, 1], 0)
        # A span that reaches into a moved part can come out backwards.
        spans[span, 0], spans[span, 1] = min(start, end), end if is_empty else max(start, end)
