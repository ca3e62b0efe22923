"""What a file's label cells mean: which classes there are, and which value is harmless."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Protocol

from upstander.schemas.errors import UpstanderError
from upstander.scoring.features.columns import TRUTH
from upstander.trainer.reading import names, numbers

ABUSIVE = "abusive"
ABUSE_WORDS = re.compile(
    "toxic|insult|threat|abus|bully|hate|harass|offens|obscen|profan|sexis|racis|misogyn|flagged"
)
_HARMLESS = re.compile(
    r"(is[ _-]?)?(harmless|benign|normal|neutral|neither|none|ok|okay|clean|safe|fine|ham|"
    rf"acceptable|appropriate|allowed|approved|no[nt]?[ _-]?(cyber)?({ABUSE_WORDS.pattern})[ \w]*)"
)
_MAX_CLASSES = 50


class LabelReader(Protocol):
    """Reads labels in three steps: `scan` every cell, `resolve` their meaning, `read` each row."""

    columns: list[str]
    classes: tuple[str, ...]
    description: str  # for the user to check
    assumed: bool  # whether 0 was taken as harmless without any other evidence

    def scan(self, rows: Iterable[tuple[str, ...]]) -> None: ...
    def resolve(self) -> None: ...
    def read(self, cells: tuple[str, ...]) -> tuple[str, ...] | None:
        """A row's classes: none if it is harmless, and None if it has no label."""


def canonical(cell: str) -> str:
    """One spelling for `Yes`, `TRUE` and `1.0`, and for any other value in any letter case."""
    folded = " ".join(cell.casefold().split())
    number = TRUTH.get(folded)
    for point in ".,":
        number = numbers.parse(folded, point) if number is None else number
    return folded if number is None else f"{number:.15g}"


def is_yes_or_no(cells: Iterable[str]) -> bool:
    return {canonical(cell) for cell in set(cells) if not numbers.is_missing(cell)} <= {"0", "1"}


class OneLabelColumn:
    """Yes or no, one of many classes, or a JSON list of classes."""

    def __init__(self, column: str, benign: Sequence[str]) -> None:
        self.columns = [column]
        self.classes: tuple[str, ...] = ()
        self.description = ""
        self.assumed = False
        self._benign = list(benign)
        self._values: dict[str, list[str]] = {}
        self._classes_of: dict[str, tuple[str, ...]] = {}

    def scan(self, rows: Iterable[tuple[str, ...]]) -> None:
        for (cell,) in rows:
            if not numbers.is_missing(cell) or cell in self._benign:
                self._values[cell] = _values_in(cell)
        if len(seen := self._seen()) > _MAX_CLASSES or any(map(numbers.is_fraction, seen)):
            raise UpstanderError(
                f"The column {self.columns[0]!r} holds scores or free text, not classes; name "
                f'another with --label-column, or pass --label-rule "{self.columns[0]} >= 0.5".'
            )

    def resolve(self) -> None:
        seen = self._seen()
        harmless = self._harmless(seen)
        words = {canonical(cell): cell.casefold() for cell in self._values if cell.isalpha()}
        name_of = {value: words.get(value, value) for value in seen if value not in harmless}
        if seen <= {"0", "1"}:
            name = _class_named_by(self.columns[0])
            informative = ABUSE_WORDS.search(name) and not _HARMLESS.fullmatch(name)
            name_of = dict.fromkeys(name_of, name if informative else ABUSIVE)
        self.classes = tuple(sorted(set(name_of.values())))
        self._classes_of = {
            cell: tuple(sorted({name_of[value] for value in values if value in name_of}))
            for cell, values in self._values.items()
        }
        cells = sorted(cell for cell, classes in self._classes_of.items() if not classes)
        self.description = (
            f"In {self.columns[0]!r}, {names.listed(cells, 'or') or 'nothing'} is harmless."
        )

    def read(self, cells: tuple[str, ...]) -> tuple[str, ...] | None:
        return self._classes_of.get(cells[0])

    def _seen(self) -> set[str]:
        return {value for values in self._values.values() for value in values}

    def _harmless(self, seen: set[str]) -> set[str]:
        column, shown = self.columns[0], names.listed(sorted(seen))
        if self._benign:
            harmless = {canonical(value) for value in self._benign}
            if absent := [value for value in self._benign if canonical(value) not in seen]:
                raise UpstanderError(
                    f"No row's label is {absent[0]!r}; --benign-label must be among {shown}."
                )
            return harmless
        if seen <= {"0", "1"} and not _HARMLESS.fullmatch(column.casefold()):
            self.assumed = not ABUSE_WORDS.search(column.casefold())
            return {"0"}
        harmless = {value for value in seen if _HARMLESS.fullmatch(value)}
        if harmless or [] in self._values.values() or all(map(ABUSE_WORDS.search, seen)):
            return harmless
        if len(seen) == 1:
            raise UpstanderError(f"The file has a single class, {shown}; add rows of another.")
        raise UpstanderError(
            f"It isn't plain which of {shown} in the column {column!r} is harmless; "
            "name it with --benign-label."
        )


class LabelColumnPerClass:
    """Several yes-or-no columns, of which any number may be set."""

    def __init__(self, columns: Sequence[str], benign: Sequence[str]) -> None:
        self.columns = list(columns)
        self.classes = tuple(map(_class_named_by, columns))
        self._harmless = canonical(benign[0]) if benign else "0"
        self.description = (
            f"A row with {self._harmless} in all of {names.listed(columns)} is harmless."
        )
        self.assumed = False
        self._set: dict[str, bool] = {}

    def scan(self, rows: Iterable[tuple[str, ...]]) -> None:
        for column, cells in zip(self.columns, zip(*rows, strict=True), strict=False):
            if not is_yes_or_no(cells):
                raise UpstanderError(
                    f"The label column {column!r} holds more than 1/0, yes/no or true/false; "
                    "name one column of classes, or pass --label-rule."
                )
            filled = (cell for cell in set(cells) if not numbers.is_missing(cell))
            self._set |= {cell: canonical(cell) != self._harmless for cell in filled}

    def resolve(self) -> None:
        if self._harmless not in ("0", "1"):
            raise UpstanderError("With several label columns, --benign-label must be 0 or 1.")
        [(name, count)] = Counter(self.classes).most_common(1)
        if count > 1:
            raise UpstanderError(f"Two label columns are both called {name!r}; rename one.")

    def read(self, cells: tuple[str, ...]) -> tuple[str, ...] | None:
        if not any(cell in self._set for cell in cells):
            return None
        pairs = zip(self.classes, cells, strict=True)
        return tuple(name for name, cell in pairs if self._set.get(cell))


def _values_in(cell: str) -> list[str]:
    if cell.startswith("["):
        with suppress(ValueError):
            return [str(value).casefold() for value in json.loads(cell.replace("'", '"'))]
    return [canonical(cell)]


def _class_named_by(column: str) -> str:
    """`IsCyberbullying` holds the class `cyberbullying`, and `label_insult` the class `insult`."""
    return re.sub(
        rf"^(label|is)([ _.-]+(?=\w)|(?=cyber|{ABUSE_WORDS.pattern}))", "", column.casefold()
    )
