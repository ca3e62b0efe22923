"""Inferring the text and label columns, where the user has not named them."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from upstander.schemas.errors import UpstanderError
from upstander.trainer.reading import names, numbers
from upstander.trainer.reading.label_rule import LabelRule
from upstander.trainer.reading.labels import (
    ABUSE_WORDS,
    LabelColumnPerClass,
    LabelReader,
    OneLabelColumn,
    is_yes_or_no,
)
from upstander.trainer.reading.layout import Layout

ColumnSamples: TypeAlias = Mapping[str, Sequence[str]]

_MAX_CATEGORIES = 30


def find_text(sample: ColumnSamples, layout: Layout, *, required: bool) -> str | None:
    columns = list(sample)
    if layout.text:
        return names.find(columns, layout.text)
    named = names.usual(columns, names.TEXT)
    if named and names.key(named[0]) == "text":
        return named[0]
    prose = [column for column in columns if is_prose(sample[column])]
    textual = [column for column in named if required and not _is_numeric(sample[column])]
    candidates = [column for column in named if column in prose] or prose or textual
    if len(candidates) == 1:
        return candidates[0]
    if not required:
        return None
    if candidates:
        raise UpstanderError(
            f"The text could be in {names.listed(candidates, 'or')}; name it with --text-column."
        )
    raise UpstanderError(
        f"None of {names.listed(columns)} looks like the posts' text; name it with --text-column "
        "(a questionnaire needs a recipe without text, such as survey-two-stage)."
    )


def find_labels(sample: ColumnSamples, layout: Layout, text: str | None) -> LabelReader:
    columns = list(sample)
    if layout.label_rule and (layout.labels or layout.benign):
        raise UpstanderError("--label-rule defines the label; drop --label-column, --benign-label.")
    if layout.label_rule:
        return LabelRule(layout.label_rule, columns)
    others = {column: cells for column, cells in sample.items() if column != text}
    chosen = names.expand(columns, layout.labels) or _obvious_labels(others)
    if len(chosen) == 1:
        return OneLabelColumn(chosen[0], layout.benign)
    return LabelColumnPerClass(chosen, layout.benign)


def is_prose(cells: Sequence[str]) -> bool:
    """Mostly different values of several words, which dates and categories are not."""
    textual = {
        cell for cell in cells if " " in cell and sum(map(str.isalpha, cell)) > len(cell) / 2
    }
    return len(textual) > len(cells) / 3


def is_identifier(column: str, cells: Sequence[str]) -> bool:
    """A row number or a name, which tells a model nothing that holds for other rows."""
    if column.startswith("(unnamed") or names.key(column) in (*names.ID, "record", "index", "row"):
        return True
    if column.casefold().endswith(("_id", " id")) or column.endswith("Id"):
        return True
    return not _is_numeric(cells) and len(set(cells)) > max(_MAX_CATEGORIES, len(cells) / 2)


def _obvious_labels(sample: ColumnSamples) -> list[str]:
    few = [name for name, cells in sample.items() if 0 < len(set(cells)) <= _MAX_CATEGORIES]
    if len(named := names.usual(sample, names.LABEL)) == 1:
        return named
    informative = [
        name
        for name, cells in sample.items()
        if cells
        if ABUSE_WORDS.search(name.casefold())
        or (names.key(name).startswith("label") and is_yes_or_no(cells))
    ]
    if informative and all(is_yes_or_no(sample[name]) for name in informative):
        return informative
    if len(informative) == 1 and sum(names.key(name).startswith("label") for name in sample) < 2:
        return informative
    if len(sample) == 1 and few:
        return few
    if not few:
        raise UpstanderError("No column looks like a label; name it with --label-column.")
    raise UpstanderError(
        f"The label could be in {names.listed(few, 'or')}; name it with --label-column, "
        "or define it with --label-rule."
    )


def _is_numeric(cells: Sequence[str]) -> bool:
    return all(
        numbers.is_missing(cell) or any(numbers.parse(cell, point) is not None for point in ".,")
        for cell in cells
    )
