"""Accuracy in English. toxic-bert's answers take ten minutes at first, and are kept."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.measuring_sets import MAIN, MORE_ENGLISH, Half, labelled_set, ordinary_tweets
from benchmarks.starter import peers, show
from harness.posts import posts_of
from upstander.measuring.figures import recall_at, roc_auc
from upstander.scoring.classifier import Classifier

PEERS = {"toxic-bert": peers.toxic_bert, "alt-profanity-check": peers.alt_profanity_check}
PEER_THRESHOLD = 0.5
JOINED = 20


def measure(starters: dict[str, Classifier], half: Half) -> None:
    rows = []
    for name in (*MAIN, *MORE_ENGLISH):
        posts = labelled_set(name, half)
        abusive = posts.abusive.to_numpy()
        for model, (scores, flagged) in _results(starters, posts.text.tolist()).items():
            figures = {
                "ROC AUC": roc_auc(abusive, scores),
                "Recall at 1% false alarms": recall_at(abusive, scores, 0.01),
                "Recall at default thresholds": flagged[abusive].mean(),
                "False-alarm rate at default thresholds": flagged[~abusive].mean(),
                "Mean score less the abusive share": scores.mean() - abusive.mean(),
            }
            rows.append({"set": name, "model": model} | figures)
    results = pd.DataFrame(rows).set_index(["model", "set"])
    for title, values in results.items():
        table = values.unstack(sort=False)
        means = {"first four": table[list(MAIN)], "last three": table[list(MORE_ENGLISH)]}
        show(
            str(title),
            table.assign(**{name: by_set.mean(axis=1) for name, by_set in means.items()}),
        )

    tweets = ordinary_tweets(half)["en"]
    flagged = {name: flags.mean() for name, (_, flags) in _results(starters, tweets).items()}
    show(f"Flagged of {len(tweets):,} ordinary tweets", pd.Series(flagged))
    _by_length(starters, tweets)


def _by_length(starters: dict[str, Classifier], tweets: list[str]) -> None:
    """Each tweet is used in several posts, in random company, so that there are enough."""
    draw, table = np.random.default_rng(0), {}
    for size in (2, 5, JOINED):
        posts = [" ".join(draw.choice(tweets, size, replace=False)) for _ in range(1000)]
        table[size] = {
            name: model.judge(posts_of(posts)).flagged.mean() for name, model in starters.items()
        }
    show("Flagged of posts that join this many ordinary tweets", pd.DataFrame(table))


def _results(
    starters: dict[str, Classifier], texts: list[str]
) -> dict[str, tuple[NDArray[np.floating], NDArray[np.bool_]]]:
    """Each model's scores and flags."""
    ours = {name: model.judge(posts_of(texts), evidence=False) for name, model in starters.items()}
    theirs = {name: score(texts) for name, score in PEERS.items()}
    return {name: (judged.score, judged.flagged) for name, judged in ours.items()} | {
        name: (scores, scores >= PEER_THRESHOLD) for name, scores in theirs.items()
    }
