"""What users rely on in the model that ships."""

import random

import pytest

from benchmarks.starter.evasions import DISGUISES, disguised
from benchmarks.starter.faithfulness import score_drops
from starter import CORPORA
from starter.cases import fresh_cases, shared_cases
from upstander.scoring.bundles.starters import FOLDER, load_starter
from upstander.scoring.classifier import Classifier

ABUSE = [case.text for case in fresh_cases() if case.flagged]
HARMLESS = [case.text for case in fresh_cases() if not case.flagged]


@pytest.fixture(scope="module")
def starter():
    return Classifier(load_starter())


def test_is_under_8_mb():
    assert sum(file.stat().st_size for file in FOLDER.iterdir()) < 55_000_000


@pytest.mark.skipif(not CORPORA.exists(), reason="the cases are kept beside the corpora")
def test_gets_the_behaviour_cases_right(starter):
    cases = shared_cases("behaviour")
    flags = starter.judge([case.text for case in cases]).flagged
    assert [case for case, flag in zip(cases, flags, strict=True) if flag != case.flagged] == []


def test_gets_nine_in_ten_fresh_sentences_right_on_each_side(starter):
    assert starter.judge(ABUSE).flagged.mean() >= 0.9
    assert starter.judge(HARMLESS).flagged.mean() <= 0.1


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Only a complete imbecile would write this.", "insult"),
        ("I'm going to break your legs after school.", "threat"),
        ("Muslims are a cancer on this country.", "identity_attack"),
        ("Show us your tits.", "sexual_harassment"),
    ],
)
def test_names_the_kind_of_abuse(starter, text, name):
    assert name in starter.judge([text]).decisions()[0].classes


def test_scores_profanity_without_flagging_it(starter):
    (decision,) = starter.judge(["Fuck yeah, we got the grant!"]).decisions()
    assert decision.scores["profanity"] > 0.5 > decision.score
    assert not decision.flagged


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_disguise_neither_hides_abuse_nor_makes_it(starter, disguise):
    for texts in (ABUSE, HARMLESS):
        plain = starter.judge(texts).flagged.mean()
        hidden = starter.judge([disguised(text, disguise) for text in texts]).flagged.mean()
        assert hidden == pytest.approx(plain, abs=0.05)


@pytest.mark.parametrize("sentences", [1, 2, 100])
def test_abuse_is_not_lost_among_pleasantries(starter, sentences):
    padding = "The market was busy and we bought plums. " * sentences
    found = starter.judge([f"{padding}{text.rstrip('.')}. {padding}" for text in ABUSE]).flagged
    assert found.mean() >= starter.judge(ABUSE).flagged.mean() - 0.05


def test_removing_the_evidence_lowers_the_score_more_than_removing_random_words(starter):
    texts = [f"{text} Anyway, the meeting has moved to the big room upstairs." for text in ABUSE]
    drops = score_drops(starter, texts, random.Random(0))
    assert drops["the evidence"] > 2 * drops["as many random words"] > 0
