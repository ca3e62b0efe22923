"""The starter model beside its peers, on text that it never saw: `python -m benchmarks.starter`.

The first run asks toxic-bert about 30,000 posts, which takes some minutes. Its answers are kept.
"""

import random
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from benchmarks import CORPORA, peers, scoring_speed
from benchmarks.cases import Case, behaviour_cases, fresh_cases
from benchmarks.evasions import DISGUISES, disguised
from benchmarks.faithfulness import score_drops
from benchmarks.unseen import half_of, labelled_sets, ordinary_tweets
from upstander.measuring.figures import recall_at, roc_auc
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.bundles.starters import load_starter
from upstander.scoring.classifier import Classifier
from upstander.terminal import out

PEERS: dict[str, Callable[[Sequence[str]], np.ndarray]] = {
    "toxic-bert": peers.toxic_bert,
    "alt-profanity-check": peers.alt_profanity_check,
}
PEER_THRESHOLD = 0.5


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    out.print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format)}")


def ranking(scorer: Classifier, sets: dict[str, pd.DataFrame]) -> None:
    models = {"starter": lambda texts: scorer.judge(texts).score, **PEERS}
    areas, recalls = pd.DataFrame(), pd.DataFrame()
    for model, score in models.items():
        for name, posts in sets.items():
            scores = score(posts.text.tolist())
            areas.loc[model, name] = roc_auc(posts.abusive, scores)
            recalls.loc[model, name] = recall_at(posts.abusive, scores, 0.01)
    show("ROC AUC", areas.assign(mean=areas.mean(axis=1)))
    show("Recall at 1% false alarms", recalls.assign(mean=recalls.mean(axis=1)))


def flags_of(scorer: Classifier, texts: list[str]) -> pd.DataFrame:
    theirs = {name: score(texts) >= PEER_THRESHOLD for name, score in PEERS.items()}
    return pd.DataFrame({"starter": scorer.judge(texts).flagged, **theirs})


def at_default_thresholds(scorer: Classifier, sets: dict[str, pd.DataFrame]) -> None:
    rows = {"ordinary tweets flagged": flags_of(scorer, ordinary_tweets("report")).mean()}
    for name, posts in sets.items():
        flags, abusive = flags_of(scorer, posts.text.tolist()), posts.abusive.to_numpy()
        rows[f"{name} recall"] = flags[abusive].mean()
        rows[f"{name} false-alarm rate"] = flags[~abusive].mean()
    show(f"At default thresholds (the peers at {PEER_THRESHOLD})", pd.DataFrame(rows).T)


def by_kind(scorer: Classifier, title: str, cases: list[Case]) -> None:
    table = pd.DataFrame(cases)
    right = flags_of(scorer, table.text.tolist()).eq(table.flagged, axis=0).assign(of=True)
    counts = right.groupby(table.kind, sort=False).sum()
    counts.loc["all"] = counts.sum()
    show(title, counts)


def under_disguise(scorer: Classifier, abuse: list[str]) -> None:
    versions = {"plain": abuse} | {name: [disguised(t, name) for t in abuse] for name in DISGUISES}
    recalls = {name: scorer.judge(texts).flagged.mean() for name, texts in versions.items()}
    show(f"Recall on {len(abuse)} abusive Formspring posts in disguise", pd.Series(recalls))


def main() -> None:
    scorer, sets = Classifier(load_starter()), labelled_sets("report")
    out.print(f"The starter model {scorer.version}, on the reporting half of each set")
    ranking(scorer, sets)
    at_default_thresholds(scorer, sets)
    by_kind(scorer, "Behaviour cases that are right", behaviour_cases())
    fresh = [case for case in fresh_cases() if half_of(case.text) == "report"]
    by_kind(scorer, "Fresh sentences that are right", fresh)
    abuse = sets["formspring"].query("abusive").text.tolist()
    under_disguise(scorer, abuse)
    drops = score_drops(scorer, abuse, random.Random(0))
    show("Mean fall in the score of those that are flagged, on removing", pd.Series(drops))
    turkish = pd.read_csv(CORPORA / "turkish-bozyigit/cyberbullying_dataset.csv").Text.tolist()
    tweets = {"English tweets": ordinary_tweets("report"), "Turkish tweets": turkish}
    unreadable = {name: scorer.judge(texts).unreadable.mean() for name, texts in tweets.items()}
    show("Marked unreadable", pd.Series(unreadable))
    scoring_speed.main()


if __name__ == "__main__":
    main()
