"""Two stray quotation marks make one valid cell of all the rows between them."""

import re
from collections import Counter
from collections.abc import Sequence

_DIGITS = re.compile(r"\d+")


def are_whole_rows(lines: Sequence[list[str]], ordinary: Sequence[list[str]], place: int) -> bool:
    """Whether the lines of a quoted cell, split at the separator, are like the `ordinary` rows.

    The cell is in column `place`. The evidence is in the other columns whose values have few
    shapes, such as labels, ids and dates: the lines of a real post would put any words there.

    >>> ordinary = [["1", "hi", "no"], ["2", "go", "yes"]]
    >>> are_whole_rows([["3", '"oh', "no"], ["4", '9"', "yes"]], ordinary, 1)
    True
    >>> are_whole_rows([["3", '"oh', " well"], ["so", ' bye"', "yes"]], ordinary, 1)
    False
    """
    width = len(ordinary[0]) if ordinary else len(lines[0])
    own = [_shapes(cells) for cells in lines if len(cells) == width]
    rows = [*own, *map(_shapes, ordinary)]
    regular = {}
    for column in set(range(width)) - {place}:
        counts = Counter(shapes[column] for shapes in rows)
        common = {shape for shape, count in counts.items() if count > 1}
        if sum(counts[shape] for shape in common if shape) > len(rows) / 2:
            regular[column] = common
    alike = sum(
        all(shapes[column] in common for column, common in regular.items()) for shapes in own
    )
    return bool(regular) and alike > len(lines) / 2


def _shapes(cells: list[str]) -> list[str]:
    return [_DIGITS.sub("0", cell.strip().casefold()) for cell in cells]
