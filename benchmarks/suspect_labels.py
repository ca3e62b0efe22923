"""How many of the labels that `evaluate` lists as suspect are wrong, when 5% have been flipped."""

import numpy as np

from benchmarks.measuring_sets import labelled_set
from upstander.schemas.post import Post
from upstander.scoring.bundles.bundle import load_starter
from upstander.scoring.classifier import Classifier
from upstander.scoring.results import Judgement
from upstander.trainer.evaluation.evaluator import Evaluator
from upstander.trainer.reader import PostBatch

SETS = ("formspring", "conda", "en-toxicr", "fox-news")
ROWS = 2000
FLIPPED = 0.05
SEEDS = 20


def shares_flipped(posts: list[Post], truth: np.ndarray, judged: Judgement) -> list[float]:
    shares = []
    for seed in range(SEEDS):
        flipped = np.random.default_rng(seed).random(len(posts)) < FLIPPED
        labels = [("abusive",) * abusive for abusive in (truth ^ flipped).tolist()]
        evaluator = Evaluator(["abusive"])
        evaluator.add(PostBatch(posts, labels, [1.0] * len(posts), [""] * len(posts)), judged)
        listed = evaluator.result().label_errors
        shares.append(flipped[[int(error.id) for error in listed]].mean())
    return shares


def main() -> None:
    starter = Classifier(load_starter("starter"))
    print("| data | rows | flipped, among those listed | standard error |\n|---|---|---|---|")
    for name in SETS:
        rows = labelled_set(name, "report").sample(frac=1, random_state=0)[:ROWS]
        posts = [Post(id=str(row), text=text) for row, text in enumerate(rows.text)]
        judged = starter.judge(posts, evidence=False)
        shares = shares_flipped(posts, rows.abusive.to_numpy(), judged)
        error = np.std(shares, ddof=1) / np.sqrt(SEEDS)
        print(f"| {name} | {len(rows):,} | {np.mean(shares):.0%} | {error:.0%} |")


if __name__ == "__main__":
    main()
