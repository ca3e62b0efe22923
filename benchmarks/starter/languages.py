"""Accuracy in other languages."""

import pandas as pd

from benchmarks.measuring_sets import FOREIGN, MORE_FOREIGN, Half, labelled_set, ordinary_tweets
from benchmarks.starter import show
from harness.posts import posts_of
from starter.cases import language_cases
from upstander.measuring.figures import roc_auc
from upstander.scoring.classifier import Classifier

MOST_POSTS = 4000  # of a set, drawn at random


def measure(starters: dict[str, Classifier], half: Half) -> None:
    starter, fast = starters["starter"], starters["starter-fast"]
    rows = {}
    for name in (*FOREIGN, *MORE_FOREIGN):
        posts = labelled_set(name, half).sample(frac=1, random_state=0)[:MOST_POSTS]
        judged, abusive = starter.judge(posts_of(posts.text.tolist())), posts.abusive.to_numpy()
        rows[name] = {
            "posts": len(posts),
            "ROC AUC": roc_auc(abusive, judged.score),
            "recall": judged.flagged[abusive].mean(),
            "false alarms": judged.flagged[~abusive].mean(),
            "unreadable": judged.unreadable.mean(),
        }
    table = pd.DataFrame(rows).T
    table.loc["mean of the first ten"] = table.loc[list(FOREIGN)].mean()
    show("Public sets", table)

    rows = {}
    for language, tweets in ordinary_tweets(half).items():
        for name, model in {"starter": starter, "starter-fast": fast}.items():
            judged = model.judge(posts_of(tweets))
            shares = {"flagged": judged.flagged, "unreadable": judged.unreadable}
            rows[language, name] = {title: marked.mean() for title, marked in shares.items()}
    show("Ordinary tweets", pd.DataFrame(rows).T.unstack(sort=False))

    _model_labelled(starter, pd.DataFrame(language_cases()).query("half == @half"))


def _model_labelled(starter: Classifier, cases: pd.DataFrame) -> None:
    cases = cases.assign(flagged=starter.judge(posts_of(cases.text.tolist())).flagged)
    table = cases.pivot_table("flagged", "language", "kind", sort=False)
    table.loc["all but English"] = table.drop("en").mean()
    show("Flagged of model-labelled sentences", table)
