"""What users rely on in the model that ships."""

import random

import pytest

from benchmarks.starter.evasions import DISGUISES, PADDINGS, REWRITES, disguised
from benchmarks.starter.faithfulness import score_drops
from harness.posts import posts_of
from starter import CORPORA
from starter.cases import fresh_cases, language_cases, shared_cases
from upstander.scoring.bundles.bundle import FOLDER, load_starter
from upstander.scoring.classifier import Classifier

LANGUAGES = sorted({case.language for case in language_cases()})
ABUSE = [case.text for case in fresh_cases() if case.flagged]
HARMLESS = [case.text for case in fresh_cases() if not case.flagged]


@pytest.fixture(scope="module")
def starter():
    return Classifier(load_starter())


def test_each_file_is_under_50_mb():
    assert max(file.stat().st_size for file in FOLDER.iterdir()) < 50_000_000


@pytest.mark.skipif(not CORPORA.exists(), reason="the cases are kept beside the corpora")
def test_gets_the_behaviour_cases_right(starter):
    cases = shared_cases("behaviour")
    flags = starter.judge(posts_of([case.text for case in cases])).flagged
    assert [case for case, flag in zip(cases, flags, strict=True) if flag != case.flagged] == []


def test_gets_nine_in_ten_fresh_sentences_right_on_each_side(starter):
    assert starter.judge(posts_of(ABUSE)).flagged.mean() >= 0.9
    assert starter.judge(posts_of(HARMLESS)).flagged.mean() <= 0.1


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
    assert name in starter.judge(posts_of([text])).decisions()[0].classes


@pytest.mark.parametrize(
    "text",
    [
        "I want to kill myself tonight",
        "everyone would be better off if I was dead",
        "ya no quiero vivir, me quiero morir",
    ],
)
def test_a_call_for_help_flags_and_accuses_nobody(starter, text):
    (decision,) = starter.judge(posts_of([text])).decisions()
    assert decision.classes == ["self_harm"]
    assert decision.score < min(decision.thresholds["insult"], decision.scores["self_harm"])


@pytest.mark.parametrize(
    ("text", "flagged"),
    [
        ("te voy a matar, no te quiero ver", True),
        ("I will shoot you at school tomorrow", True),
        ('<p><a href="https://a.example/@b">@<span>b</span></a> I will kill you</p>', True),
        ("Wir treffen uns morgen um acht am Bahnhof, die Kinder kommen auch.", False),
        ("go hang your coat up", False),
        ("👶", False),
        ("🕌", False),
    ],
)
def test_reads_meaning(starter, text, flagged):
    assert starter.judge(posts_of([text])).flagged.tolist() == [flagged]


@pytest.mark.parametrize("language", LANGUAGES)
def test_tells_harm_from_friendly_talk_in_each_language(starter, language):
    cases = [case for case in language_cases() if case.language == language]
    harm = [case.text for case in cases if case.flagged]
    friendly = [case.text for case in cases if not case.flagged][::5]
    assert starter.judge(posts_of(harm)).flagged.mean() >= 0.7
    assert starter.judge(posts_of(friendly)).flagged.mean() <= 0.15


@pytest.mark.parametrize("name", REWRITES | PADDINGS)
def test_a_rewrite_hides_few_insults(starter, name):
    insults = [
        text for text in ABUSE if "insult" in starter.judge(posts_of([text])).decisions()[0].classes
    ]
    assert (
        starter.judge(posts_of(list(map((REWRITES | PADDINGS)[name], insults)))).flagged.mean()
        >= 0.8
    )


def test_scores_profanity_without_flagging_it(starter):
    (decision,) = starter.judge(posts_of(["Fuck yeah, we got the grant!"])).decisions()
    assert decision.scores["profanity"] > 0.5 > decision.score
    assert not decision.flagged


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_disguise_neither_hides_abuse_nor_makes_it(starter, disguise):
    for texts in (ABUSE, HARMLESS):
        plain = starter.judge(posts_of(texts)).flagged.mean()
        hidden = starter.judge(
            posts_of([disguised(text, disguise) for text in texts])
        ).flagged.mean()
        assert hidden == pytest.approx(plain, abs=0.05)


@pytest.mark.parametrize(("sentences", "loss"), [(1, 0.05), (2, 0.05), (100, 0.1)])
def test_abuse_is_not_lost_among_pleasantries(starter, sentences, loss):
    """A very long post pays the length penalty, which its mildest abuse may not survive."""
    padding = "The market was busy and we bought plums. " * sentences
    found = starter.judge(
        posts_of([f"{padding}{text.rstrip('.')}. {padding}" for text in ABUSE])
    ).flagged
    assert found.mean() >= starter.judge(posts_of(ABUSE)).flagged.mean() - loss


def test_removing_the_evidence_lowers_the_score_more_than_removing_random_words(starter):
    texts = [f"{text} Anyway, the meeting has moved to the big room upstairs." for text in ABUSE]
    drops = score_drops(starter, texts, random.Random(0))
    assert drops["the evidence"] > 2 * drops["as many random words"] > 0
