"""What lower gates would buy in English, and what they would cost."""

import pandas as pd

from benchmarks.measuring_sets import MAIN, Half, labelled_set, ordinary_tweets
from benchmarks.starter import show
from benchmarks.starter.speed import rate, scorer
from harness.posts import posts_of
from upstander.measuring.figures import roc_auc
from upstander.scoring.classifier import Classifier

LOWERED_BY = (0, 1, 2, 4)


def measure(starters: dict[str, Classifier], half: Half) -> None:
    sets, tweets = [labelled_set(name, half) for name in MAIN], ordinary_tweets(half)["en"]
    rows = {}
    for amount in LOWERED_BY:
        model = _lowered(starters["starter"], amount)
        scores = (
            model.judge(posts_of(posts.text.tolist()), evidence=False).score for posts in sets
        )
        areas = map(roc_auc, (posts.abusive for posts in sets), scores)
        rows[amount] = {
            "mean ROC AUC": sum(areas) / len(sets),
            "tweets that go on": model.judge(posts_of(tweets)).second_stage.mean(),
            "tweets for each CPU-second": rate(scorer(model), tweets),
        }
    show("With the English gates lowered by this many logits", pd.DataFrame(rows).T)


def _lowered(starter: Classifier, amount: float) -> Classifier:
    cascade = starter.bundle.card.cascade.model_dump()
    for exit_ in cascade["encoder"]["exits"]:
        exit_["english_gate"] -= amount
    return Classifier(starter.bundle.with_card(cascade=cascade))
