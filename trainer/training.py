"""Trains a bundle, and measures it on test rows that chose nothing."""

from dataclasses import dataclass

from upstander.schemas.errors import UpstanderError
from upstander.scoring.bundles.bundle import Bundle
from upstander.trainer.dataset import Dataset
from upstander.trainer.evaluation import Evaluation
from upstander.trainer.fitting import fit
from upstander.trainer.models.catalogue import KINDS
from upstander.trainer.progress import Progress, silent
from upstander.trainer.recipes import Recipe
from upstander.trainer.splits import hold_out
from upstander.trainer.tally import Tally


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    test: Dataset
    evaluation: Evaluation


def refuse_unservable(recipe: Recipe) -> None:
    if not KINDS[recipe.model.kind].servable:
        raise UpstanderError(
            f"A {recipe.model.kind} model is made of its training rows, which a bundle never "
            "holds; use it in `upstander compare`, and train another."
        )


def train(
    recipe: Recipe,
    data: Dataset,
    seed: int = 0,
    test_share: float = 0.2,
    progress: Progress = silent,
) -> Trained:
    """The same recipe, rows and seed give the same version."""
    refuse_unservable(recipe)
    rest, test = map(data.take, hold_out(data, test_share, seed))
    if not len(test):
        raise UpstanderError("No row is left to test on; add rows, or raise --test-share.")
    model = fit(recipe, rest, seed, progress).with_reference(test)
    tally = Tally(test.classes)
    tally.add(test.as_batch(), model.judge(test, evidence=True))
    evaluation = tally.result()
    searched = [f"{key} = {model.settings[key]}" for key in recipe.model.search]
    chose = [f"Validation chose {', '.join(searched)}."] if len(recipe.model.candidates) > 1 else []
    bundle = model.bundle(
        validation=evaluation.as_json(),
        recipe=recipe.model_dump(mode="json", exclude_defaults=True),
        data_digest=data.digest(),
        seed=seed,
        notes=(*chose, *model.notes),
    )
    return Trained(bundle, test, evaluation)
