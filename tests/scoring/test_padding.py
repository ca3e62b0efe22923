"""What is costly to read stays small, and hides nothing."""

import numpy as np
import pytest

from harness.delivery import CRUEL, KIND, SWEDISH
from harness.padding import PADDINGS, padded
from harness.posts import posts_of
from upstander.schemas.card import Cleaning
from upstander.scoring.bundles.bundle import load_starter
from upstander.scoring.classifier import Classifier
from upstander.scoring.models import term_model
from upstander.scoring.models.term_model import TermModel
from upstander.text.languages.identifier import languages_of
from upstander.text.normalising import normalise
from upstander.text.words import clean

SIZE = 12_000
BLESSING, ITS_WORDS = "\ufdfa", "صلى الله عليه وسلم"


@pytest.fixture(scope="module")
def starter():
    return load_starter("starter-fast")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("kind", PADDINGS)
def test_padding_neither_multiplies_nor_hides_the_words(kind, version):
    (words,) = clean([padded(kind, SIZE)], Cleaning(version=version)).lists()
    assert "shut up you worthless idiot" in " ".join(words)
    assert sum(map(len, words)) < 2 * SIZE


def test_the_starter_flags_the_insult_in_any_padding(starter):
    assert (
        Classifier(starter).judge(posts_of([padded(kind, SIZE) for kind in PADDINGS])).flagged.all()
    )


@pytest.mark.parametrize(
    "post", [f"{BLESSING} " * 32, f"قال رسول الله {BLESSING} في الحديث. " * 300]
)
def test_version_1_still_spells_out_the_ligatures_of_prose_beside_a_flood(post):
    words = clean([BLESSING * 500, post, post.replace(BLESSING, ITS_WORDS)], Cleaning(version=1))
    flood, with_ligatures, spelt_out = words.lists()
    assert (flood, with_ligatures) == ([], spelt_out)


def test_marks_that_never_close_leave_later_emphasis_to_be_read():
    unclosed = "*a ~~b " * 200
    assert normalise([f"{unclosed}\n~~so~~ *bad*"]).texts == [f"{unclosed}\nso bad"]


def test_a_long_post_has_the_language_of_most_of_it():
    assert languages_of(["The garden is lovely. " * 1_000 + f"{SWEDISH}. " * 1_000]) == ["sv"]


def test_scoring_in_batches_changes_no_bit(starter, monkeypatch):
    monkeypatch.setattr(term_model, "_MOST_LETTERS", 0)
    monkeypatch.setattr(term_model, "_PASSAGES_AT_ONCE", 3)
    texts = [*CRUEL, "", *KIND, *CRUEL]
    model, words, features = TermModel(starter), clean(texts, Cleaning()), [None] * len(texts)
    whole, batched = model.outputs(words, features), model.batched_outputs(words, features)
    asked = np.array([10, 0, 8, 2, 0]), np.array([0, 0, 0, 1, 2])
    assert len(whole.explain(*asked))
    for expected, found in zip(whole, batched, strict=True):
        if callable(expected):
            expected, found = expected(*asked), found(*asked)
        assert np.array_equal(expected, found)
