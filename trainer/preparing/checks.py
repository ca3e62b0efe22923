"""Checks on a labelled file, before any training."""

from collections.abc import Sequence

import numpy as np

from upstander.measuring.decided import any_abuse
from upstander.measuring.thresholds import ALL
from upstander.schemas.errors import UpstanderError
from upstander.scoring.bundles.starters import load_starter
from upstander.scoring.classifier import Classifier
from upstander.trainer.data.dataset import Dataset, numbered
from upstander.trainer.reading.names import listed

MIN_ROWS = 3  # one each to fit, to validate and to test
_SAMPLE = 1000


def usable_rows(data: Dataset, *, needs_text: bool) -> tuple[Dataset, list[str]]:
    """Leave out what can't be learned from, and say so. Refuses a file that leaves too little."""
    notes = []
    if not len(data):
        raise UpstanderError("No row has a label; name the right column with --label-column.")
    if not data.abusive.any():
        raise UpstanderError("The file has a single class, harmless; add abusive rows.")
    if data.abusive.all():
        raise UpstanderError(
            "The file has a single class, since no row is harmless; add harmless rows, "
            "or name their label with --benign-label."
        )
    if ALL in data.classes:
        raise UpstanderError(f"The class name {ALL!r} is kept for overall figures; rename it.")
    if needs_text and (empty := data.texts.count("")):
        notes.append(f"Left out {_rows(empty)} with no text.")
        data = data.take(np.array([bool(text) for text in data.texts]))

    *distinct, harmless = (
        len(set(data.duplicate_ids[rows])) for rows in (*data.truth.T, ~data.abusive)
    )
    enough = np.array(distinct) >= MIN_ROWS
    if harmless < MIN_ROWS or not enough.any():
        raise UpstanderError(
            f"Training needs at least {MIN_ROWS} different harmless rows and {MIN_ROWS} of "
            f"an abusive class, and the file has {harmless} and {max(distinct)}; add rows."
        )
    kept = data.with_classes(enough)
    if rare := [name for name in data.classes if name not in kept.classes]:
        lost = len(data) - len(kept)
        rows = f", and {_rows(lost)} in no other class" if lost else ""
        notes.append(f"Left out {listed(rare)}, with under {MIN_ROWS} different rows{rows}.")
    return kept, notes


def describe(data: Dataset, columns: Sequence[str]) -> list[str]:
    """Balance, duplicates, conflicting labels and missing values, as sentences."""
    counts = zip(
        (*data.classes, "harmless"), (*data.truth.sum(0), (~data.abusive).sum()), strict=True
    )
    shares = ", ".join(f"{name} {count:,} ({count / len(data):.1%})" for name, count in counts)
    notes = [f"{_rows(len(data))}: {shares}."]
    if repeats := len(data) - len(set(data.duplicate_ids)):
        notes.append(
            f"Found {_rows(repeats)} repeating another; duplicates stay on one side of each split."
        )
    labelled_ids = numbered(zip(data.duplicate_ids, map(bytes, data.truth), strict=True))
    labels_per_id = np.bincount(data.duplicate_ids[np.unique(labelled_ids, return_index=True)[1]])
    if conflicts := int((labels_per_id > 1).sum()):
        notes.append(
            f"Duplicates have conflicting labels in {conflicts:,} case{'s' * (conflicts > 1)}."
        )
    if columns:
        notes.append(f"Columns used as inputs: {listed(columns)}.")
    features = data.features
    missing = {name: sum(row.get(name) is None for row in features) for name in columns}
    if gaps := [f"{name!r} {count / len(data):.1%}" for name, count in missing.items() if count]:
        notes.append(f"Missing values, which are filled in: {', '.join(gaps)}.")
    return notes


def refuse_swapped_labels(data: Dataset) -> None:
    """In some files 0 means abusive. Detect that by scoring a sample with the starter."""
    starter = Classifier(load_starter("starter-fast"))
    flagged = []
    for rows in (data.abusive, ~data.abusive):
        sample = data.take(np.flatnonzero(rows)[:: max(int(rows.sum()) // _SAMPLE, 1)])
        flagged.append(any_abuse(starter.judge(sample.texts, evidence=False).over, starter.classes))
    abusive, harmless = flagged
    if harmless.sum() >= 10 and harmless.mean() > max(3 * abusive.mean(), 0.1):
        raise UpstanderError(
            f"It isn't plain which label is harmless, since {harmless.mean():.0%} of the rows "
            f"labelled 0 or no read as abusive and {abusive.mean():.0%} of the others; "
            "name it with --benign-label."
        )


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
