import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from harness.posts import posts_of
from tests.trainer.samples import (
    GAME_CHAT,
    dataset,
    game_chat,
    labelled_posts,
    posts_file,
    survey_file,
    write_csv,
)
from upstander.measuring.thresholds import Target
from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import Post
from upstander.scoring.bundles.bundle import Bundle, load_starter
from upstander.scoring.classifier import Classifier
from upstander.text.kernels.keys import word_keys
from upstander.trainer.adaptation.base import Base
from upstander.trainer.dataset import hold_out
from upstander.trainer.recipe import load_recipe
from upstander.trainer.training import train

WITHOUT_EXTRAS = """
import sys
class Absent:
    def find_spec(name, *_):
        if name in "torch pandas imblearn xgboost lightgbm gensim matplotlib pyarrow".split():
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
from upstander.cli import main
main()
"""


@pytest.mark.parametrize("recipe", ["default", "stemmed-counts", "pagerank", "text-two-stage"])
def test_a_text_recipe_trains_a_model_that_tells_its_classes_apart(run, tmp_path, recipe):
    result = run("train", posts_file(tmp_path / "posts.csv"), "--out", tmp_path, "--recipe", recipe)
    bundle = Bundle.load(tmp_path)
    texts = ["we today idiot bus", "the game punch week", "lovely photo team"]
    assert [
        decision.classes for decision in Classifier(bundle).judge(posts_of(texts)).decisions()
    ] == [
        ["insult"],
        ["threat"],
        [],
    ]
    assert "Figures on 48 test rows" in result.stdout
    assert bundle.version in result.stdout


@pytest.mark.parametrize("recipe", ["survey-two-stage", "survey-smote", "social-fusion"])
def test_a_recipe_with_columns_learns_from_them(run, tmp_path, recipe):
    header, *rows = survey_file(tmp_path / "survey.csv", 400).read_text().splitlines()
    with_text = [f"text,{header}", *(f"merhaba dünya {n},{row}" for n, row in enumerate(rows))]
    (tmp_path / "survey.csv").write_text("\n".join(with_text))
    options = ["--label-column", "bullied", "--feature-columns", "sex,lonely", "--recipe", recipe]
    run("train", tmp_path / "survey.csv", "--out", tmp_path, *options)
    pupils = [{"lonely": 0, "sex": "Male"}, {"lonely": 4, "sex": "Male"}]
    content, lonely = Classifier(Bundle.load(tmp_path)).judge(posts_of(["", ""], pupils)).score
    assert content < lonely


def test_the_version_depends_on_the_rows_and_the_seed_and_not_on_the_file_format(run, tmp_path):
    rows = [(text, bool(label)) for text, label in labelled_posts(90, "binary")]
    plain = write_csv(tmp_path / "plain.csv", ["text", "toxic"], rows)
    resaved = write_csv(tmp_path / "excel.txt", ["TEXT", "Toxic"], rows, "utf-16", delimiter="\t")
    options = ["--out", tmp_path, "--base", "starter-fast", "--json"]
    versions = [
        json.loads(run("train", path, "--seed", seed, *options).stdout)["model"]
        for path, seed in [(plain, 0), (resaved, 0), (plain, 1)]
    ]
    assert versions[0] == versions[1] != versions[2]


def test_training_needs_no_extra_and_another_process_gives_the_same_model(run, tmp_path):
    path = posts_file(tmp_path / "posts.csv", 60)
    command = [sys.executable, "-c", WITHOUT_EXTRAS, "train", path, "--out", tmp_path / "a"]
    subprocess.run(command, check=True)
    run("train", path, "--out", tmp_path / "b")
    assert Bundle.load(tmp_path / "a").version == Bundle.load(tmp_path / "b").version


@pytest.mark.parametrize(("count", "shape"), [(9, "binary"), (12, "exclusive"), (25, "several")])
def test_a_tiny_file_trains_from_nothing_and_on_a_base(count, shape):
    data, base = dataset(labelled_posts(count, shape)), Classifier(load_starter("starter-fast"))
    alone, adapted = (train(load_recipe("default"), data, base=b) for b in (None, Base(base)))
    assert alone.bundle.card.thresholds.keys() == set(data.classes)
    assert adapted.bundle.card.thresholds == base.thresholds


@pytest.mark.parametrize("start", [["--recipe", "default"], ["--base", "starter-fast"]], ids=str)
@pytest.mark.parametrize("with_insults", [True, False])
def test_a_class_named_suicide_is_a_call_for_help_outside_the_overall_score(
    run, tmp_path, start, with_insults
):
    chat = [row for row in game_chat(200, "insult") if with_insults or not row[1]]
    rows = [(text, label[0] if label else "none") for text, label in chat]
    rows += [(f"I cannot go on any longer {end}", "suicide") for end in GAME_CHAT]
    path = write_csv(tmp_path / "chat.csv", ["text", "label"], rows)
    run("train", path, "--out", tmp_path, *start)
    bundle = Bundle.load(tmp_path)
    judged = Classifier(bundle).judge([Post("I cannot go on any longer")])
    [decision] = judged.decisions()
    assert "suicide" in bundle.card.calls_for_help
    assert "suicide" in decision.classes
    assert not judged.flagged_for_abuse[0]
    assert decision.score < 0.2 < decision.scores["suicide"]


def test_a_class_of_a_few_rows_does_not_flood_the_flags():
    rows = labelled_posts(600, "binary")
    rows += [(text, ("rare",)) for text, label in labelled_posts(6, "binary", seed=2) if not label]
    bundle = train(load_recipe("default"), dataset(rows)).bundle
    fresh = dataset(labelled_posts(600, "binary", seed=1))
    assert Classifier(bundle).judge(fresh.posts).flagged[~fresh.abusive].mean() < 0.01


def test_test_rows_affect_neither_weights_nor_thresholds():
    data = dataset(labelled_posts(200, noise=0.3))
    posts = data.posts.copy()
    for row in hold_out(data, 0.2, seed=0)[1]:
        posts[row] = structs.replace(posts[row], text="something else entirely")
    honest, changed = (
        train(load_recipe("default"), d).bundle for d in (data, replace(data, posts=posts))
    )
    assert honest.card.thresholds == changed.card.thresholds
    assert all(np.array_equal(array, changed.arrays[name]) for name, array in honest.arrays.items())
    assert honest.card.validation != changed.card.validation


def test_a_word_from_one_post_is_not_in_the_bundle_however_often_the_post_is_repeated():
    rows = [*labelled_posts(60, "binary"), *[("ask zorbulak the idiot", ("insult",))] * 5]
    for seed in range(3):
        bundle = train(load_recipe("default"), dataset(rows), seed).bundle
        stored = b"".join(bundle.to_files().values())
        assert [key.tobytes() in stored for key in word_keys(["zorbulak", "idiot"])] == [
            False,
            True,
        ]
        assert b"zorbulak" not in stored


def test_a_false_alarm_target_holds_on_fresh_posts():
    recipe = load_recipe("default").with_target(Target("false_alarm_rate", 0.05))
    bundle = train(recipe, dataset(labelled_posts(2000, "binary", noise=0.1))).bundle
    fresh = dataset(labelled_posts(6000, "binary", seed=1, noise=0.1))
    flagged = Classifier(bundle).judge(fresh.posts).flagged
    assert 0 < flagged[~fresh.abusive].mean() <= 0.05
    assert "That target holds with 95% confidence." in bundle.card.notes


def test_a_target_that_the_data_is_too_thin_for_says_so(run, tmp_path):
    path = posts_file(tmp_path / "posts.csv")
    target = ["--false-alarm-rate", "1%", "--overall"]
    result = run("train", path, "--out", tmp_path, "--base", "starter-fast", *target)
    assert "needs 299 harmless posts" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv", "--out", "model"], "no file absent.csv"),
        (["posts.csv", "--out", "model", "--label-column", "kind"], "no column 'kind'"),
        (["posts.csv", "--out", "posts.csv"], "a file is in its way"),
        (["posts.csv", "--out", "model", "--report", "posts.csv"], "name a new file"),
        (["posts.csv", "--out", "model", "--recipe", "best"], "no recipe 'best'"),
        (["posts.csv", "--out", "model", "--recipe", "default:knn"], "upstander compare"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_saved(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    posts_file(tmp_path / "posts.csv")
    with pytest.raises(UpstanderError, match=message):
        run("train", *arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["posts.csv"]
