"""What a file's label cells mean: which classes there are, and which value is harmless."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

from upstander.schemas.class_names import ABUSE_WORDS, class_key, class_name, is_harmless
from upstander.schemas.errors import UpstanderError
from upstander.trainer.reading import names, numbers
from upstander.trainer.reading.label_cells import UNLABELLED, canonical, is_yes_or_no, labels_in

ABUSIVE = "abusive"
_MAX_CLASSES = 50
_BETWEEN_CLASSES = re.compile(r"[,;|#]")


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


class OneLabelColumn:
    """Yes or no, one of many classes, or a list of classes."""

    def __init__(self, column: str, benign: Sequence[str]) -> None:
        self.columns = [column]
        self.classes: tuple[str, ...] = ()
        self.description = ""
        self.assumed = False
        self._benign = list(benign)
        self._values: dict[str, list[str]] = {}  # each cell's labels, as `_value` gives them
        self._spelling: dict[str, str] = {}
        self._classes_of: dict[str, tuple[str, ...]] = {}

    def scan(self, rows: Iterable[tuple[str, ...]]) -> None:
        for cell in sorted({cell for (cell,) in rows} - self._values.keys()):
            if cell in self._benign or not numbers.is_missing(cell):
                self._values[cell] = list(map(self._value, labels_in(cell)))
        seen = self._seen()
        unread = any(label.startswith("{") for cell in self._values for label in labels_in(cell))
        if unread or len(seen) > _MAX_CLASSES or any(map(numbers.is_fraction, seen)):
            raise UpstanderError(
                f"The column {self.columns[0]!r} holds scores or free text, not classes; name "
                f'another with --label-column, or pass --label-rule "{self.columns[0]} >= 0.5".'
            )

    def resolve(self) -> None:
        self._split_joined_classes()
        if self._minus_one_is_missing():
            self._values = {c: v for c, v in self._values.items() if v != [UNLABELLED]}
        seen = self._seen()
        harmless = self._harmless(seen)
        name_of = {value: self._spelling[value] for value in seen - harmless}
        if seen <= {"0", "1", UNLABELLED} and len(name_of) == 1:
            name = _class_named_by(self.columns[0])
            informative = ABUSE_WORDS.search(name) and not is_harmless(name)
            name_of = dict.fromkeys(name_of, name if informative else ABUSIVE)
        self.classes = tuple(sorted(set(name_of.values())))
        self._classes_of = {
            cell: tuple(sorted({name_of[value] for value in values if value in name_of}))
            for cell, values in self._values.items()
        }
        shown = {
            label
            for cell, classes in self._classes_of.items()
            for label in labels_in(cell) or [cell]
            if not classes
        }
        self.description = (
            f"In {self.columns[0]!r}, {names.listed(sorted(shown), 'or') or 'nothing'} is harmless."
        )

    def read(self, cells: tuple[str, ...]) -> tuple[str, ...] | None:
        return self._classes_of.get(cells[0])

    def _value(self, label: str) -> str:
        """What all spellings of a label share. The first of them names its class."""
        name, value = class_name(label), _key(label)
        self._spelling.setdefault(value, name if name.isalpha() else canonical(label))
        return value

    def _seen(self) -> set[str]:
        return {value for values in self._values.values() for value in values}

    def _split_joined_classes(self) -> None:
        """`insult, threat` is two classes, if one of them is also found alone."""
        alone = {value for value in self._seen() if numbers.parse(value) is None}
        for cell in self._values:
            parts = [part for part in _BETWEEN_CLASSES.split(cell) if part.strip()]
            if labels_in(cell) == [cell] and alone.intersection(map(_key, parts)):
                self._values[cell] = list(map(self._value, parts))

    def _minus_one_is_missing(self) -> bool:
        """It is, unless the file uses it as an answer: on a scale, or as the opposite of 1."""
        others = self._seen() - {UNLABELLED}
        benign = set(map(_key, self._benign))
        if UNLABELLED in benign or others == {"1"} or any(v.startswith("-") for v in others):
            return False
        return bool(others - (benign or {"0"}) or ABUSE_WORDS.search(self.columns[0].casefold()))

    def _harmless(self, seen: set[str]) -> set[str]:
        column, shown = self.columns[0], names.listed(sorted(self._spelling[v] for v in seen))
        if self._benign:
            if absent := [value for value in self._benign if _key(value) not in seen]:
                raise UpstanderError(
                    f"No row's label is {absent[0]!r}; --benign-label must be among {shown}."
                )
            return set(map(_key, self._benign))
        if seen <= {"0", "1"} and not is_harmless(column):
            self.assumed = not ABUSE_WORDS.search(column.casefold())
            return {"0"}
        named = set() if seen <= {"0", "1"} else seen
        harmless = {value for value in named if is_harmless(self._spelling[value])}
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
        self._answers: dict[str, str] = {}

    def scan(self, rows: Iterable[tuple[str, ...]]) -> None:
        for column, cells in zip(self.columns, zip(*rows, strict=True), strict=False):
            if not is_yes_or_no(cells):
                raise UpstanderError(
                    f"The label column {column!r} holds more than 1/0, yes/no or true/false; "
                    "name one column of classes, or pass --label-rule."
                )
            self._answers |= {c: canonical(c) for c in set(cells) if not numbers.is_missing(c)}

    def resolve(self) -> None:
        if self._harmless not in ("0", "1", UNLABELLED):
            raise UpstanderError("With several label columns, --benign-label must be 0, 1 or -1.")
        answers = set(self._answers.values())
        if answers == {"1", UNLABELLED} and self._harmless == "0":
            raise UpstanderError(
                "The labels are 1 and -1; name the harmless one with --benign-label."
            )
        if "0" in answers or answers == {UNLABELLED}:
            unused = {UNLABELLED} - {self._harmless}
            self._answers = {c: a for c, a in self._answers.items() if a not in unused}
        [(name, count)] = Counter(map(class_key, self.classes)).most_common(1)
        if count > 1:
            raise UpstanderError(f"Two label columns are both called {name!r}; rename one.")

    def read(self, cells: tuple[str, ...]) -> tuple[str, ...] | None:
        if not any(cell in self._answers for cell in cells):
            return None
        answers = (self._answers.get(cell, self._harmless) for cell in cells)
        pairs = zip(self.classes, answers, strict=True)
        return tuple(name for name, answer in pairs if answer != self._harmless)


def _key(label: str) -> str:
    value = canonical(label)
    return class_key(value) if numbers.parse(value) is None else value


def _class_named_by(column: str) -> str:
    """`IsCyberbullying` holds the class `cyberbullying`, and `label_insult` the class `insult`."""
    return re.sub(
        rf"^(labels?|is)([ _.-]+(?=\w)|(?=cyber|{ABUSE_WORDS.pattern}))", "", class_name(column)
    )
