import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neural_network import MLPClassifier

from harness.posts import posts_of
from tests.scoring.models import ABUSIVE, POSTS, TF_IDF
from upstander.schemas.card import Cleaning, NumberColumn, Terms, Weighting
from upstander.scoring.bundles.bundle import Dense, assemble
from upstander.scoring.classifier import Classifier
from upstander.scoring.features.blocks import (
    count_terms,
    hashing_block,
    matrix,
    vector_block,
    vocabulary_block,
)
from upstander.text.words import clean


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        (Terms(ngrams=(1, 2)), {"token_pattern": r"\S+"}),
        (Terms(unit="char", ngrams=(2, 3)), {"analyzer": "char_wb"}),
    ],
)
def test_tf_idf_equals_scikit_learns(terms, options):
    posts = [" ".join(words) for words in clean(POSTS, Cleaning(unmask=False)).lists()]
    theirs = TfidfVectorizer(ngram_range=terms.ngrams, min_df=2, sublinear_tf=True, **options)
    expected = theirs.fit_transform(posts).toarray()

    words = clean(posts, Cleaning(unmask=False))
    counts = count_terms(words, terms)
    assert sorted(counts.names()) == sorted(theirs.vocabulary_)
    counts = counts.select(np.argsort(counts.names()))
    ours = matrix(words, [vocabulary_block(counts, TF_IDF)])
    np.testing.assert_allclose(ours.toarray(), expected, atol=1e-6)


def test_terms_are_counted_across_many_posts():
    posts = [f"w{n // 2} x{n}x" for n in range(10_000)]
    counts = count_terms(clean(posts, Cleaning(unmask=False)), Terms())
    assert set(counts.names()) == {f"w{n}" for n in range(5_000)}
    assert set(counts.posts) == {2}


def test_context_says_who_is_addressed_and_what_is_negated():
    posts = [
        "You are not a fool, I am a fool. Fool you",
        "you are not a fool, I am one fool. fool you",
    ]
    names = count_terms(clean(posts, Cleaning()), Terms(unit="context")).names()
    assert {name for name in names if "fool" in name} == {
        "fool (you, not)",
        "fool (I)",
        "fool (at you)",
    }


def test_hashing_counts_words_that_it_never_saw():
    block = hashing_block(clean(POSTS, Cleaning()), Terms(), Weighting(), 1000)
    row = matrix(clean(["zebu okapi zebu"], Cleaning()), [block])
    assert sorted(row.data) == [1, 2]


def test_vectors_are_averaged_over_known_words():
    block = vector_block(["cat", "dog"], np.array([[3.0, 0], [0, 6]]))
    rows = matrix(clean(["Cat cat dog okapi", ""], Cleaning()), [block])
    np.testing.assert_allclose(rows.toarray(), [[2, 2], [0, 0]], atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_union_with_a_column_scores_as_the_fitted_model_does():
    words, draw = clean(POSTS, Cleaning()), np.random.default_rng(0)
    counts = count_terms(words, Terms())
    blocks = [
        vocabulary_block(counts, TF_IDF),
        hashing_block(words, Terms(unit="char", ngrams=(3, 3)), TF_IDF, 64),
        vector_block(counts.names(), draw.normal(size=(len(counts.keys), 4))),
    ]
    ages = draw.normal(size=len(POSTS))
    inputs = matrix(words, blocks, ages[:, None])
    labels = np.where(ABUSIVE, ages > 0, 2)  # the harmless class is last
    fitted = MLPClassifier((8, 4), max_iter=30, random_state=0).fit(inputs, labels)

    head = Dense(list(zip(fitted.coefs_, fitted.intercepts_, strict=True)), "softmax")
    column = NumberColumn(name="age", fill=0, centre=0, scale=1)
    bundle = assemble(head, blocks, name="m", classes=("a", "b"), thresholds={}, columns=(column,))
    judgement = Classifier(bundle).judge(posts_of(POSTS, [{"age": age} for age in ages.tolist()]))
    expected = fitted.predict_proba(inputs)
    np.testing.assert_allclose(judgement.scores, expected[:, :2], atol=1e-5)
    np.testing.assert_allclose(judgement.score, 1 - expected[:, 2], atol=1e-5)
