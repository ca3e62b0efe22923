"""What is done only for a large file, or on several cores, gives what a small job would."""

import json

import numpy as np
import pytest
from scipy.sparse import random_array

from tests.trainer.samples import dataset, labelled_posts, posts_file
from upstander.schemas.post import Post
from upstander.scoring.bundles.starters import load_starter
from upstander.scoring.classifier import Classifier
from upstander.scoring.judging import judge_posts
from upstander.trainer import comparing, cores
from upstander.trainer.features import in_parts
from upstander.trainer.features.inputs import fit_inputs
from upstander.trainer.models import nb_logistic
from upstander.trainer.models.nb_logistic import NbLogisticRegression
from upstander.trainer.recipes import load_recipe


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("spread_of_weights", [0, 1.5])
def test_the_solver_for_large_files_finds_liblinear_s_weights(
    monkeypatch, classes, spread_of_weights
):
    random = np.random.default_rng(0)
    matrix = random_array((600, 200), density=0.05, format="csr", dtype=np.float32, rng=random)
    matrix.data[matrix.indices == 0] *= -3  # a column of numbers, which has no ratio
    labels = (matrix @ random.normal(size=(200, classes))).argmax(axis=1)
    weights = random.lognormal(0, spread_of_weights, 600)
    monkeypatch.setattr(nb_logistic, "_TOLERANCE", 1e-4)
    expected = NbLogisticRegression().fit(matrix, labels, weights)

    monkeypatch.setattr(nb_logistic, "_MOST_ROWS_TO_COPY", 0)
    monkeypatch.setattr(nb_logistic, "_ROWS_AT_ONCE", 250)
    monkeypatch.setattr(nb_logistic, "LogisticRegression", None)
    found = NbLogisticRegression().fit(matrix, labels, weights)
    assert found.coef_ == pytest.approx(expected.coef_, abs=0.002)
    assert found.intercept_ == pytest.approx(expected.intercept_, abs=0.002)


@pytest.mark.parametrize("recipe", ["default", "pagerank"])
def test_a_matrix_is_the_same_when_it_is_built_in_parts(monkeypatch, recipe):
    data = dataset([*labelled_posts(100), *[("", ())] * 20])

    def matrix():
        return fit_inputs(load_recipe(recipe), data, 0).matrix(data.texts, data.features).toarray()

    whole = matrix()
    monkeypatch.setattr(in_parts, "_ROWS_AT_ONCE", 7)
    assert whole.any()
    assert np.array_equal(matrix(), whole)


def test_a_second_stage_decides_the_same_on_several_cores(monkeypatch):
    monkeypatch.setattr(cores, "cores", lambda: 3)
    starter = Classifier(load_starter())
    texts = ["eres un idiota", *(text for text, _ in labelled_posts(40)), "bonjour à tous"]
    posts = list(map(Post, texts))
    alone = judge_posts(starter, posts, evidence=True)
    assert alone.second_stage.any()
    assert cores.judge_on_all_cores(starter, posts, evidence=True).decisions() == alone.decisions()


def test_folds_give_the_same_figures_in_other_processes(run, tmp_path, monkeypatch):
    file = posts_file(tmp_path / "posts.csv", 120, "binary", noise=0.3)

    def figures():
        options = ["--recipe", "default,adapted:starter-fast", "--folds", 2, "--repeats", 1]
        folds = json.loads(run("compare", file, *options, "--json").stdout)["folds"]
        return {
            name: [(one["brier"], one["f1"], one["roc_auc"]) for one in own]
            for name, own in folds.items()
        }

    here = figures()
    monkeypatch.setattr(comparing, "_ROWS_FOR_PROCESSES", 0)
    monkeypatch.setattr(comparing, "cores", lambda: 2)
    assert figures() == here
