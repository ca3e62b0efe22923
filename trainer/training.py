"""Training a bundle, and measuring it on held-out test rows."""

from dataclasses import dataclass, replace

from upstander.measuring.decided import any_abuse
from upstander.measuring.thresholds import ALL
from upstander.schemas.errors import UpstanderError
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.classifier import Classifier
from upstander.trainer.adapting.adapt import adapt
from upstander.trainer.adapting.base import Base
from upstander.trainer.cores import judge_on_all_cores
from upstander.trainer.data.dataset import Dataset
from upstander.trainer.data.splits import hold_out
from upstander.trainer.evaluation.evaluator import Evaluator
from upstander.trainer.evaluation.gain import Gain, gain_over
from upstander.trainer.evaluation.results import Evaluation
from upstander.trainer.evaluation.suspects import shortlist
from upstander.trainer.fitting.fit import fit
from upstander.trainer.fitting.fitted_model import reference_of
from upstander.trainer.models.catalogue import KINDS
from upstander.trainer.progress import ProgressCallback, silent
from upstander.trainer.recipes import Recipe


@dataclass(frozen=True)
class TrainingResult:
    bundle: Bundle
    test: Dataset
    evaluation: Evaluation
    gain: Gain | None = None  # over the base, if there is one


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
    base: Base | None = None,
) -> TrainingResult:
    """With no base, it starts from nothing. The same inputs give the same version."""
    refuse_unservable(recipe)
    rest, test = map(data.take, hold_out(data, test_share, seed))
    if not len(test):
        raise UpstanderError("No row is left to test on; add rows, or raise --test-share.")
    if base:
        result = _on_a_base(recipe, base, rest, test, seed, progress)
    else:
        result = _from_nothing(recipe, rest, test, seed, progress)
    bundle = result.bundle.with_card(
        validation=result.evaluation.as_json(),
        recipe=recipe.model_dump(
            mode="json", exclude_defaults=True, exclude={"model"} if base else None
        ),
        data_digest=data.digest(),
        seed=seed,
    )
    return replace(result, bundle=bundle)


def _from_nothing(
    recipe: Recipe, rest: Dataset, test: Dataset, seed: int, progress: ProgressCallback
) -> TrainingResult:
    model = fit(recipe, rest, seed, progress)
    progress("Testing", 0, 1)
    model = model.with_reference(test)
    evaluator = Evaluator(test.classes)
    evaluator.add(test.as_batch(), model.judge(test, evidence=True))
    searched = [f"{key} = {model.settings[key]}" for key in recipe.model.search]
    chose = [f"Validation chose {', '.join(searched)}."] if len(recipe.model.candidates) > 1 else []
    return TrainingResult(model.bundle(notes=(*chose, *model.notes)), test, evaluator.result())


def _on_a_base(
    recipe: Recipe, base: Base, rest: Dataset, test: Dataset, seed: int, progress: ProgressCallback
) -> TrainingResult:
    model = adapt(recipe, base, rest, seed, progress)
    before = base.scores(test, progress)
    progress("Testing", 0, 1)
    judged = judge_on_all_cores(Classifier(model.bundle), test.posts.tolist(), evidence=True)
    evaluator = Evaluator(test.classes)
    evaluator.add(test.as_batch(), judged)
    evaluation = evaluator.result()
    evaluation = replace(evaluation, suspects=shortlist([*evaluation.suspects, *model.suspects]))

    new = evaluation.outcomes[ALL]
    old = replace(new, scores=before.overall, flagged=any_abuse(base.flags(test), base.classes))
    # Only an adapted model's reference has no say in which posts are unreadable.
    changes = {"reference": reference_of(judged)} if model.bundle.base else {}
    return TrainingResult(
        model.bundle.with_card(**changes), test, evaluation, gain_over(old, new, seed)
    )
