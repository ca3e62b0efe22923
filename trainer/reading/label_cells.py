"""The labels that one cell names, as a word, as a list, or inside an annotation tool's JSON."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from upstander.schemas.class_names import class_name
from upstander.scoring.features.columns import TRUTH
from upstander.trainer.reading import names, numbers
from upstander.trainer.reading.json_cells import parse_cell
from upstander.trainer.reading.table import as_cell

UNLABELLED = "-1"  # as in Jigsaw's and Hugging Face's test sets

_LABEL_KEYS = {"label", "labels", "choices", "taxonomy", "class", "classes", "category", "tags"}


def canonical(cell: str) -> str:
    """One spelling for `Yes`, `TRUE` and `1.0`, and for any other value however it is typed."""
    name = class_name(cell)
    readings = TRUTH.get(name), numbers.parse(cell), numbers.parse(cell, ","), numbers.parse(name)
    return next((f"{number:.15g}" for number in readings if number is not None), name)


def is_yes_or_no(cells: Iterable[str]) -> bool:
    filled = (cell for cell in set(cells) if not numbers.is_missing(cell))
    return set(map(canonical, filled)) <= {"0", "1", UNLABELLED}


def label_cell(value: object, column: str) -> str:
    """A value as a cell. Of JSON only the labels are kept, since the rest differs in each row."""
    if isinstance(value, str) and (parsed := parse_cell(value.strip())) is not None:
        value = parsed
    if not isinstance(value, list | dict):
        return as_cell(value)
    if not value and names.key(column) in names.ANNOTATIONS:
        return ""  # nobody has looked at this post yet
    if isinstance(value, list) and value and all(map(_is_annotation, value)):
        agreed = _agreed(one["result"] for one in value if not one.get("was_cancelled"))
        return "" if agreed is None else as_cell(agreed)
    return as_cell(sorted(set(_labels(value))))


def labels_in(cell: str) -> list[str]:
    """
    >>> labels_in(label_cell({"choices": ["Insult", "threat"]}, "label"))
    ['Insult', 'threat']
    """
    listed = parse_cell(cell)
    return [cell] if listed is None else list(map(as_cell, listed))


def _labels(value: Any, *, named: bool = True) -> Iterator[str]:
    """`named` is whether a word at this place is a label, rather than a quote or a setting."""
    if isinstance(value, list):
        for item in value:
            is_span = isinstance(item, list)  # such as [0, 5, "insult"]
            inner = [part for part in item if not isinstance(part, int)] if is_span else item
            yield from _labels(inner, named=named)
    elif not isinstance(value, dict):
        if named and as_cell(value):
            yield as_cell(value)
    elif named and not _has_label_key(value):
        yield from _labels_by_key(value)
    else:
        for key, item in value.items():
            yield from _labels(item, named=key in _LABEL_KEYS)


def _labels_by_key(value: dict[str, Any]) -> Iterator[str]:
    """As in `{"insult": true, "threat": false}`, or `{"id": 3, "name": "insult"}`."""
    cells = {key: as_cell(item) for key, item in value.items()}
    if is_yes_or_no(cells.values()):
        yield from (key for key, cell in cells.items() if canonical(cell) == "1")
    else:
        yield cells.get("name") or as_cell(value)


def _has_label_key(value: object) -> bool:
    if isinstance(value, dict):
        return not _LABEL_KEYS.isdisjoint(value) or any(map(_has_label_key, value.values()))
    return isinstance(value, list) and any(map(_has_label_key, value))


def _is_annotation(item: object) -> bool:
    return isinstance(item, dict) and isinstance(item.get("result"), list)


def _agreed(results: Iterable[list[Any]]) -> list[str] | None:
    """The labels that most annotators gave, or None where there is no majority."""
    given = [set(_labels(result, named=False)) for result in results]
    votes = Counter(label for labels in given for label in labels)
    agreed = sorted(label for label, count in votes.items() if count > len(given) / 2)
    return agreed if agreed or given.count(set()) > len(given) / 2 else None
