"""One contract for every model in the catalogue."""

import numpy as np
import pytest

from tests.trainer.samples import dataset, labelled_posts
from upstander.schemas.errors import UpstanderError
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.classifier import Classifier
from upstander.trainer.fit import fit
from upstander.trainer.models.catalogue import KINDS, NetworkKind
from upstander.trainer.recipe import Recipe
from upstander.trainer.training import train

SERVABLE = [name for name, kind in KINDS.items() if kind.servable]
QUICK = {
    "random-forest": {"n_estimators": 20},
    "adaboost": {"n_estimators": 20},
    "xgboost": {"n_estimators": 20},
    "lightgbm": {"n_estimators": 20, "min_child_samples": 5},
    "mlp": {"max_iter": 40, "learning_rate_init": 0.01, "hidden_layer_sizes": [8, 6]},
}


def rows(shape, seed):
    posts = labelled_posts(150, shape, seed, noise=0.1)
    random = np.random.default_rng(seed)
    features = [
        {"age": None if n % 9 == 0 else random.normal(len(label)), "app": "xyz"[n % 7 % 3]}
        for n, (_, label) in enumerate(posts)
    ]
    return dataset(posts, features)


def recipe(kind, **settings):
    quick = {"epochs": 4, "learning_rate": 0.01} if isinstance(KINDS[kind], NetworkKind) else {}
    return Recipe(
        name=kind,
        features=[{"weight": 2}],
        columns={
            "use": ["age", "app"],
            "scaling": "minmax" if kind == "naive-bayes" else "log",
            "weight": 0.2,
        },
        model={"kind": kind, **quick, **QUICK.get(kind, {}), **settings},
        thresholds={"target": "fixed", "value": 0.5},
    )


@pytest.mark.parametrize("shape", ["binary", "exclusive", "several"])
@pytest.mark.parametrize("kind", SERVABLE)
def test_a_saved_model_scores_as_its_library_did(kind, shape, tmp_path):
    model, unseen = fit(recipe(kind), rows(shape, 0), seed=0), rows(shape, 1)
    model.bundle().save(tmp_path)

    scores = Classifier(Bundle.load(tmp_path)).judge(unseen.posts).scores

    library = model.estimator.predict_proba(model.inputs.matrix(unseen.posts))
    np.testing.assert_allclose(scores, library[:, : len(unseen.classes)], atol=1e-5)
    for truth, of_class in zip(unseen.truth.T, scores.T, strict=True):
        assert of_class[truth].mean() > of_class[~truth].mean()


@pytest.mark.parametrize("kind", SERVABLE)
def test_the_same_rows_and_seed_give_the_same_version(kind):
    first, second = (fit(recipe(kind), rows("binary", 0), seed=3).bundle() for _ in range(2))
    assert first.version == second.version


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - SERVABLE))
def test_an_unservable_model_can_be_evaluated_but_not_bundled(kind):
    unseen = rows("exclusive", 1)
    judged = fit(recipe(kind), rows("exclusive", 0), seed=0).judge(unseen.posts)
    assert (judged.flagged == unseen.abusive).mean() > 0.7
    with pytest.raises(UpstanderError, match="made of its training rows"):
        train(recipe(kind), unseen)


def test_a_setting_that_a_bundle_cannot_express_is_refused():
    with pytest.raises(UpstanderError, match="would not score as this model does"):
        fit(recipe("mlp", activation="tanh"), rows("binary", 0), seed=0)


def test_a_bad_value_of_a_setting_is_named():
    with pytest.raises(UpstanderError, match="'C' parameter"):
        fit(recipe("logistic-regression", C=-1), rows("binary", 0), seed=0)


@pytest.mark.parametrize(("kind", "moved"), [("two-stage-mlp", 1), ("two-stage-unfrozen", 4)])
def test_the_second_stage_moves_only_the_layers_that_are_not_frozen(kind, moved):
    slow, fast = (
        fit(recipe(kind, learning_rate=rate), rows("binary", 0), seed=0).estimator.head.layers
        for rate in (1e-4, 1e-2)
    )
    same = [np.array_equal(first[0], second[0]) for first, second in zip(slow, fast, strict=True)]
    assert same == [True] * (4 - moved) + [False] * moved
