"""Reads and checks a labelled file for one or more recipes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from upstander.schemas.errors import UpstanderError
from upstander.trainer.data.dataset import Dataset
from upstander.trainer.preparing.checks import describe, refuse_swapped_labels, usable_rows
from upstander.trainer.preparing.leaks import leaking_columns
from upstander.trainer.reading import Layout, PostFile
from upstander.trainer.reading.names import listed
from upstander.trainer.recipes import Recipe


@dataclass(frozen=True)
class PreparedData:
    """The recipes name the file's own columns, and `notes` say what the checks found."""

    data: Dataset
    recipes: list[Recipe]
    notes: list[str]


def prepare(
    path: Path,
    layout: Layout,
    recipes: Sequence[Recipe],
    *,
    allow_leaks: bool = False,
    timed: bool = False,
    known_classes: Sequence[str] = (),
) -> PreparedData:
    """Feature columns in the layout replace those of every recipe.

    A label that names one of the `known_classes` is spelt as it is.
    """
    patterns = [layout.features or recipe.columns.use for recipe in recipes]
    reads_text = any(recipe.features for recipe in recipes)
    file = PostFile(
        path,
        replace(layout, features=tuple(pattern for own in patterns for pattern in own)),
        labelled=True,
        context=timed,
        needs_text=reads_text,
        known_classes=known_classes,
    )
    recipes = [
        recipe.with_columns(file.columns_for(own))
        for recipe, own in zip(recipes, patterns, strict=True)
    ]
    if any(not recipe.features and not recipe.columns.use for recipe in recipes):
        raise UpstanderError(
            "No column is left as an input; name some with --feature-columns, "
            "or choose a recipe that reads text."
        )
    data = Dataset.of(file.batches(), file.classes, by_text=reads_text)
    data, left_out = usable_rows(data, needs_text=reads_text and not file.features)
    if reads_text and file.labels and file.labels.assumed:
        refuse_swapped_labels(data)
    notes = [*file.notes, *left_out, *describe(data, file.features)]
    if leaks := leaking_columns(data, file.features):
        finding = f"The label leaks: it follows all but perfectly from {listed(leaks)}"
        if not allow_leaks:
            raise UpstanderError(
                f"{finding}; define it by them with --label-rule, leave them out of "
                "--feature-columns, or pass --allow-leaks."
            )
        notes.append(f"{finding}, so these figures flatter the model.")
    return PreparedData(data, list(recipes), notes)
