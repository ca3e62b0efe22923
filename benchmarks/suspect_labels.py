"""How many of the labels that `evaluate` lists as suspect are wrong, when 5% have been flipped."""

import numpy as np

from benchmarks.measuring_sets import labelled_set
from upstander.schemas.post import Post
from upstander.scoring.bundles.starters import load_starter
from upstander.scoring.classifier import Classifier
from upstander.trainer.evaluation.suspects import suspect_labels

SETS = ("formspring", "conda", "en-toxicr", "fox-news")
ROWS = 2000
FLIPPED = 0.05
SEEDS = 20


def shares_flipped(posts: list[Post], truth: np.ndarray, score: np.ndarray) -> list[float]:
    shares = []
    for seed in range(SEEDS):
        flipped = np.random.default_rng(seed).random(len(posts)) < FLIPPED
        labels = [("abusive",) * abusive for abusive in (truth ^ flipped).tolist()]
        listed = suspect_labels(posts, labels, score, {})
        shares.append(flipped[[int(one.id) for one in listed]].mean())
    return shares


def main() -> None:
    starter = Classifier(load_starter("starter"))
    print("| data | rows | flipped, among those listed | standard error |\n|---|---|---|---|")
    for name in SETS:
        rows = labelled_set(name, "report").sample(frac=1, random_state=0)[:ROWS]
        posts = [Post(id=str(row), text=text) for row, text in enumerate(rows.text)]
        score = starter.judge(list(rows.text), evidence=False).score
        shares = shares_flipped(posts, rows.abusive.to_numpy(), score)
        error = np.std(shares, ddof=1) / np.sqrt(SEEDS)
        print(f"| {name} | {len(rows):,} | {np.mean(shares):.0%} | {error:.0%} |")


if __name__ == "__main__":
    main()
