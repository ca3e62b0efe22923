"""Which columns hold the labels."""

from collections.abc import Mapping, Sequence

from upstander.schemas.class_names import ABUSE_WORDS, class_name
from upstander.schemas.errors import UpstanderError
from upstander.trainer.layout import Layout
from upstander.trainer.reading import names
from upstander.trainer.reading.label_cells import is_yes_or_no
from upstander.trainer.reading.label_rule import LabelRule
from upstander.trainer.reading.labels import LabelColumnPerClass, LabelReader, OneLabelColumn
from upstander.trainer.reading.records import FEATURES

_MAX_CATEGORIES = 30
_NEVER_LABELS = {*names.ID, *names.AUTHOR, *names.THREAD, *names.COMMUNITY, *names.TIME}


def find_labels(
    sample: Mapping[str, Sequence[str]], layout: Layout, text: Sequence[str]
) -> LabelReader:
    columns = list(sample)
    if layout.label_rule and (layout.labels or layout.benign):
        raise UpstanderError("--label-rule defines the label; drop --label-column, --benign-label.")
    if layout.label_rule:
        return LabelRule(layout.label_rule, columns)
    others = {
        column: cells
        for column, cells in sample.items()
        if column not in (*text, layout.community) and column.partition(".")[0] != FEATURES
        if names.key(column) not in _NEVER_LABELS
    }
    alone = len(sample) == len(text) + 1
    chosen = names.expand(columns, layout.labels)
    chosen = chosen or _obvious_labels(others, "".join(text[:1]), alone=alone)
    if len(chosen) == 1:
        return OneLabelColumn(chosen[0], layout.benign)
    return LabelColumnPerClass(chosen, layout.benign)


def _obvious_labels(sample: Mapping[str, Sequence[str]], text: str, *, alone: bool) -> list[str]:
    """`alone` is whether the file has just one column beside its text."""
    # An annotation tool keeps what its annotators said apart from the data that it was given.
    annotated = [
        column
        for column in names.usual(sample, names.ANNOTATIONS)
        if any('"result"' in cell for cell in sample[column])
    ]
    if len(named := annotated or names.usual(sample, names.LABEL, beside=text)) == 1:
        return named
    few = [name for name, cells in sample.items() if 0 < len(set(cells)) <= _MAX_CATEGORIES]
    informative = [
        name
        for name, cells in sample.items()
        if cells
        if ABUSE_WORDS.search(class_name(name))
        or (names.key(name).startswith("label") and is_yes_or_no(cells))
    ]
    if informative and all(is_yes_or_no(sample[name]) for name in informative):
        return informative
    if len(informative) == 1 and sum(names.key(name).startswith("label") for name in sample) < 2:
        return informative
    if alone and few:
        return few
    if not few:
        raise UpstanderError("No column looks like a label; name it with --label-column.")
    raise UpstanderError(
        f"The label could be in {names.listed(few, 'or')}; name it with --label-column, "
        "or define it with --label-rule."
    )
