"""Lines of a policy to show: those around a mistake, and those that differ between two texts."""

import re
from difflib import SequenceMatcher
from itertools import islice
from typing import Literal, NamedTuple

_CONTEXT = 2
_MOST_LINES, _LONGEST_LINE = 200, 1_000
_MOST_COMPARED = 2_000  # the comparison's time can grow with the square of this


class Line(NamedTuple):
    kind: Literal["same", "added", "removed", "wrong"]
    margin: str
    text: str


def around_mistake(text: str, message: str) -> list[Line]:
    """`message` is the reader's, which names the line."""
    if not (found := re.search(r", line (\d+):", message)):
        return []
    wrong = int(found[1])
    return [
        Line("wrong" if number == wrong else "same", str(number), line[:_LONGEST_LINE])
        for number, line in enumerate(text.split("\n"), 1)
        if abs(number - wrong) <= _CONTEXT
    ]


def difference(old: str, new: str) -> list[Line]:
    r"""
    >>> [line.margin + line.text for line in difference("a\nb", "a\nc")]
    ['a', '−b', '+c']
    """
    before, after = old.splitlines(), new.splitlines()
    if max(len(before), len(after)) > _MOST_COMPARED:
        had, has = set(before), set(after)
        lines = _changed([x for x in before if x not in has], [x for x in after if x not in had])
    else:
        lines = []
        for group in SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT):
            lines += [Line("same", "⋮", "")] * bool(lines)
            for kind, a, b, c, d in group:
                same = [Line("same", "", line) for line in before[a:b]]
                lines += same if kind == "equal" else _changed(before[a:b], after[c:d])
    shown = [line._replace(text=line.text[:_LONGEST_LINE]) for line in islice(lines, _MOST_LINES)]
    left_out = len(lines) - len(shown)
    return shown + [Line("same", "⋮", f"and {left_out:,} more lines")] * bool(left_out)


def _changed(removed: list[str], added: list[str]) -> list[Line]:
    return [Line("removed", "−", x) for x in removed] + [Line("added", "+", x) for x in added]
