"""A label defined by a rule over columns, such as `any of q1..q22 > 1`."""

import operator
import re
from collections.abc import Iterable, Sequence

from upstander.schemas.errors import UpstanderError
from upstander.trainer.reading import names, numbers
from upstander.trainer.reading.label_cells import UNLABELLED, canonical
from upstander.trainer.reading.labels import ABUSIVE

_RULE = re.compile(
    r"(?:(?P<needed>any|all|[1-9]\d*) of )?(?P<columns>.+?) *"
    r"(?P<test>[<>=!]=|[<>=]) *(?P<value>.+)",
    re.IGNORECASE,
)
_ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


class LabelRule:
    """A row is abusive where enough of the columns pass the test. Empty cells don't pass."""

    def __init__(self, rule: str, columns: Sequence[str]) -> None:
        parts = _RULE.fullmatch(rule.strip())
        self._value = canonical(parts["value"].strip("'\"")) if parts else ""
        if not parts or (parts["test"] in _ORDERINGS and numbers.parse(self._value) is None):
            raise UpstanderError(
                f"The label rule {rule!r} isn't understood; write it like "
                '"score >= 0.5", "any of q1..q22 > 1" or "2 of ans1,ans2,ans3 = yes".'
            )
        self.columns = names.expand(columns, [parts["columns"]])
        self.classes: tuple[str, ...] = (ABUSIVE,)
        self.description = f"A row is abusive where {rule.strip()}."
        self.assumed = False
        needed = (parts["needed"] or "any").lower()
        self._needed = {"any": 1, "all": len(self.columns)}.get(needed) or int(needed)
        self._test = parts["test"]
        self._passes: dict[str, bool] = {}
        self._minus_ones: set[str] = set()

    def scan(self, rows: Iterable[tuple[str, ...]]) -> None:
        for cell in {cell for cells in rows for cell in cells} - self._passes.keys():
            if not numbers.is_missing(cell):
                self._passes[cell] = self._passes_test(canonical(cell))
            if canonical(cell) == UNLABELLED:
                self._minus_ones.add(cell)

    def resolve(self) -> None:
        """A rule's meaning does not depend on the cells."""

    def read(self, cells: tuple[str, ...]) -> tuple[str, ...] | None:
        answers = [self._passes[cell] for cell in cells if cell in self._passes]
        marked = len(cells) > 1 and not any(answers) and set(cells) <= self._minus_ones
        if marked or not answers:
            return None
        return self.classes if sum(answers) >= self._needed else ()

    def _passes_test(self, value: str) -> bool:
        if self._test not in _ORDERINGS:
            return (value == self._value) != (self._test == "!=")
        if numbers.parse(value) is None:
            raise UpstanderError(
                f"The label rule compares numbers, but its columns hold {value[:30]!r}; "
                "make that cell a number or empty."
            )
        return bool(_ORDERINGS[self._test](float(value), float(self._value)))
