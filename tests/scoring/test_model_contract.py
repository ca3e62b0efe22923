"""What callers may rely on in every kind of model. A new kind adds a line to `MODELS`."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.posts import posts_of
from tests.trainer.samples import dataset, game_chat
from upstander.schemas.card import NumberColumn
from upstander.scoring.bundles.bundle import Bundle, Dense, assemble, load_starter
from upstander.scoring.classifier import Classifier
from upstander.trainer.adaptation.adapt import adapt
from upstander.trainer.adaptation.base import Base
from upstander.trainer.recipe import load_recipe

RELEASED = Path(__file__).parents[1] / "formats" / "0.1.0" / "bundles"


def columns_only():
    head = Dense([(np.array([[1.0, -1.0]]), np.zeros(2))], "sigmoid")
    column = NumberColumn(name="followers", fill=0, centre=0, scale=10)
    thresholds = {"a": 0.6, "b": 0.6}
    return assemble(
        head, [], name="m", classes=("a", "b"), thresholds=thresholds, columns=(column,)
    )


def adapted():
    rows = game_chat(60, "toxic") + [(text, ("spam",)) for text, _ in game_chat(9, "", seed=1)]
    base = Base(Classifier(load_starter("starter-fast")))
    return adapt(load_recipe("default"), base, dataset(rows), seed=0).bundle


MODELS = {
    "adapted": adapted,
    "linear": partial(Bundle.load, RELEASED / "linear"),
    "mlp": partial(Bundle.load, RELEASED / "mlp"),
    "trees": partial(Bundle.load, RELEASED / "trees"),
    "columns only": columns_only,
    "starter": load_starter,
    "starter-fast": partial(load_starter, "starter-fast"),
}
TEXTS = [
    "What a lovely photo",
    "Shut up, you worthless idiot",
    "",
    "I'm going to find you after school and hurt you",
    "😀 &lt;3 <b>You</b> s t u p i d l\u200bos3r!",
    "Сегодня хорошая погода",
    "The market was busy and we bought plums. " * 12 + "You are a stupid ugly loser.",
]
FEATURES = [
    {"followers": 10 * row - 20, "app": "web"} if row else None for row in range(len(TEXTS))
]
POSTS = posts_of(TEXTS, FEATURES)

any_text = st.text(st.characters(), max_size=40)
any_value = st.none() | st.booleans() | st.floats() | any_text
any_features = st.none() | st.dictionaries(st.sampled_from(["followers", "app", "x"]), any_value)


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return Classifier(MODELS[request.param]())


@pytest.fixture(scope="module")
def decisions(model):
    return model.judge(POSTS).decisions()


def test_decisions_carry_the_model_s_version_classes_and_thresholds(model, decisions):
    assert (model.classes, model.thresholds) == (model.info.classes, model.info.thresholds)
    for decision in decisions:
        assert (decision.model, tuple(decision.scores)) == (model.version, model.classes)
        assert decision.thresholds == model.thresholds
    assert {decision.flagged for decision in decisions} == {True, False}


def test_an_empty_batch_gives_no_decisions(model):
    judgement = model.judge([])
    assert judgement.scores.shape == (0, len(model.classes))
    assert judgement.decisions() == []


@settings(max_examples=30)
@given(posts=st.lists(st.tuples(any_text, any_features), min_size=1, max_size=4))
def test_any_text_and_features_get_scores_from_0_to_1(model, posts):
    judgement = model.judge(posts_of(*zip(*posts, strict=True)))
    assert judgement.scores.shape == (len(posts), len(model.classes))
    for scores in (judgement.scores, judgement.score):
        assert ((scores >= 0) & (scores <= 1)).all()
    assert 0 <= judgement.unknown_words <= judgement.words


def test_a_post_gets_the_same_bits_and_evidence_in_any_batch(model, decisions):
    assert [model.judge([post]).decisions()[0] for post in POSTS] == decisions
    assert model.judge(POSTS[::-1] * 3).decisions() == decisions[::-1] * 3


def test_its_first_stage_is_final_for_all_but_the_posts_that_need_the_second(model, decisions):
    first = model.first_stage().judge(POSTS)
    assert first.second_stage.tolist() == model.judge(POSTS).second_stage.tolist()
    for early, final, goes_further in zip(
        first.decisions(), decisions, first.second_stage, strict=True
    ):
        assert (early != final) == goes_further


def test_threads_can_share_it(model, decisions):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: model.judge(POSTS).decisions(), range(12)))
    assert results == [decisions] * 12


def test_it_is_the_same_after_saving_and_loading(model, decisions, tmp_path):
    model.bundle.save(tmp_path)
    assert Classifier(Bundle.load(tmp_path)).judge(POSTS).decisions() == decisions


def test_scores_depend_on_neither_thresholds_nor_evidence(model):
    usual = model.judge(POSTS)
    without_evidence = model.judge(POSTS, evidence=False)
    assert not any(without_evidence.spans(row) for row in range(len(TEXTS)))
    changed = [model.with_thresholds(dict.fromkeys(model.classes, value)) for value in (0, 1)]
    for judgement in (without_evidence, *(variant.judge(POSTS) for variant in changed)):
        assert judgement.scores.tolist() == usual.scores.tolist()
        assert judgement.score.tolist() == usual.score.tolist()


def test_a_class_flags_from_its_threshold_on_and_is_off_without_one(model, decisions):
    for name, score in decisions[1].scores.items():
        choices = [{name: score}, {name: np.nextafter(score, 2)}, {}]
        judged = (model.with_thresholds(choice).judge(POSTS) for choice in choices)
        assert [result.decisions()[1].classes for result in judged] == [[name], [], []]


def test_evidence_lies_in_the_text_and_is_only_for_classes_that_flag_it(model, decisions):
    for text, decision in zip(TEXTS, decisions, strict=True):
        for span in decision.evidence:
            assert 0 <= span.start < span.end <= len(text)
            assert span.class_ in decision.classes
    assert any(decision.evidence for decision in decisions) == model.info.reads_text


def test_only_a_model_that_reads_text_finds_an_empty_post_unreadable(model):
    assert model.judge(posts_of([""])).unreadable.tolist() == [model.info.reads_text]


def test_features_that_are_not_among_its_columns_are_ignored(model, decisions):
    columns = {column.name for column in model.info.columns}
    strangers = {name: 7 for name in ("followers", "app", "x") if name not in columns}
    assert (
        model.judge(posts_of(TEXTS, [(row or {}) | strangers for row in FEATURES])).decisions()
        == decisions
    )
