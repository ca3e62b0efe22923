"""Training a bundle, and measuring it on held-out test rows."""

from dataclasses import dataclass

from upstander.schemas.errors import UpstanderError
from upstander.scoring.bundles.bundle import Bundle
from upstander.trainer.data.dataset import Dataset
from upstander.trainer.data.splits import hold_out
from upstander.trainer.evaluation.evaluator import Evaluator
from upstander.trainer.evaluation.results import Evaluation
from upstander.trainer.fitting.fit import fit
from upstander.trainer.models.catalogue import KINDS
from upstander.trainer.progress import ProgressCallback, silent
from upstander.trainer.recipes import Recipe


@dataclass(frozen=True)
class TrainingResult:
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
    progress: ProgressCallback = silent,
) -> TrainingResult:
    """The same recipe, rows and seed give the same version."""
    refuse_unservable(recipe)
    rest, test = map(data.take, hold_out(data, test_share, seed))
    if not len(test):
        raise UpstanderError("No row is left to test on; add rows, or raise --test-share.")
    model = fit(recipe, rest, seed, progress).with_reference(test)
    evaluator = Evaluator(test.classes)
    evaluator.add(test.as_batch(), model.judge(test, evidence=True))
    evaluation = evaluator.result()
    searched = [f"{key} = {model.settings[key]}" for key in recipe.model.search]
    chose = [f"Validation chose {', '.join(searched)}."] if len(recipe.model.candidates) > 1 else []
    bundle = model.bundle(
        validation=evaluation.as_json(),
        recipe=recipe.model_dump(mode="json", exclude_defaults=True),
        data_digest=data.digest(),
        seed=seed,
        notes=(*chose, *model.notes),
    )
    return TrainingResult(bundle, test, evaluation)
