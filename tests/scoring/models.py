"""A small model, trained on the fresh cases, for tests that need any model at all."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from starter.cases import fresh_cases
from upstander.schemas.card import Cleaning, Terms, Weighting
from upstander.scoring.bundles.bundle import Dense, assemble
from upstander.scoring.features.blocks import count_terms, matrix, vocabulary_block
from upstander.text.words import clean

POSTS = [case.text for case in fresh_cases()]
ABUSIVE = np.array([case.flagged for case in fresh_cases()])
TF_IDF = Weighting(tf="log", idf="smooth", norm="l2")


def small_bundle(posts=POSTS, abusive=ABUSIVE, cleaning=None, **card):
    cleaning = cleaning or Cleaning()
    words = clean(posts, cleaning)
    blocks = [vocabulary_block(count_terms(words, Terms(ngrams=(1, 2))), TF_IDF)]
    fitted = LogisticRegression(C=10).fit(matrix(words, blocks), abusive)
    card = {"name": "small", "classes": ("abusive",), "thresholds": {"abusive": 0.5}} | card
    head = Dense([(fitted.coef_.T, fitted.intercept_)], "sigmoid")
    return assemble(head, blocks, cleaning=cleaning, **card)
