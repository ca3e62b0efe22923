"""Accuracy with all of a corpus, on the starter and from nothing, and the cost from nothing.

`python -m benchmarks.default_recipe [accuracy] [cost]`
"""

import csv
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.commands import run_command
from benchmarks.studies import corpora
from benchmarks.studies.measure import (
    Trial,
    adapted_trial,
    cached,
    mean,
    over_seeds,
    print_markdown,
    trial,
)
from upstander.trainer.dataset import Dataset, stratified_folds
from upstander.trainer.recipe import load_recipe
from upstander.trainer.report.tables import ResultTable

SEEDS = 5


def accuracy() -> ResultTable:
    adapted, alone = _results("adapted", adapted_trial), _results("from nothing", trial)
    rows = [
        [name, figure, *(_mean_and_error(way[name, figure]) for way in (adapted, alone))]
        for name, figure in alone
    ]
    header = ["data", "figure", "on the starter", "from nothing"]
    return ResultTable(f"Mean of seeds 0 to {SEEDS - 1}, ± a standard error", header, rows)


def _results(way: str, run: Trial) -> dict[tuple[str, str], list[float]]:
    default = load_recipe("default")
    formspring = over_seeds(f"{way} formspring", default, corpora.formspring(), 0.3, SEEDS, run)
    results = {
        ("Formspring, any vote, 70/30", "F1"): [figures["f1"] for figures in formspring],
        ("Turkish with social columns, 5 folds", "accuracy"): [
            _turkish(way, run, seed) for seed in range(SEEDS)
        ],
    }
    for name, data in _sosnets().items():
        trials = over_seeds(f"{way} sosnet {name}", default, data, 0.2, SEEDS, run)
        results[f"SOSNet's five classes, 80/20, {name}", "accuracy"] = [
            figures["likeliest"] for figures in trials
        ]
    return results


def _mean_and_error(values: list[float]) -> str:
    return f"{np.mean(values):.4f} ± {np.std(values, ddof=1) / SEEDS**0.5:.4f}"


def cost() -> ResultTable:
    """The whole `upstander train` command, on SOSNet and on ten times its rows."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, path in {
            "SOSNet": corpora.SOSNET,
            "ten times the rows": _tenfold(Path(folder)),
        }.items():
            used = run_command("train", path, "--out", folder, "--recipe", "default")
            rows.append([name, f"{used.cpu_seconds:.0f}", f"{used.peak_gib:.2f}"])
    return ResultTable("Cost of training", ["data", "CPU-seconds", "peak GiB"], rows)


def _turkish(way: str, run: Trial, seed: int) -> float:
    data = corpora.turkish()
    recipe = load_recipe("default").with_columns(list(load_recipe("social-fusion").columns.use))
    trials = [
        cached(f"{way} turkish {seed} {fold}", partial(run, recipe, *map(data.take, split), seed))
        for fold, split in enumerate(stratified_folds(data, 5, seed))
    ]
    return mean(trials, "accuracy")


def _sosnets() -> dict[str, Dataset]:
    data = corpora.sosnet_in_five_classes()
    return {
        # The study splits rows blindly, so that duplicates can fall on both sides.
        "published rows": replace(data, duplicate_ids=np.arange(len(data))),
        "duplicates removed": data.take(np.unique(data.duplicate_ids, return_index=True)[1]),
    }


def _tenfold(folder: Path) -> Path:
    """Copies would be too easy, so each new row joins halves of two tweets of one class."""
    with corpora.SOSNET.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    random = np.random.default_rng(0)
    by_label: dict[str, list[list[str]]] = {}
    for text, label in rows:
        by_label.setdefault(label, []).append(text.split())
    with (folder / "tenfold.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        for label, posts in by_label.items():
            for first, second in random.integers(len(posts), size=(10 * len(posts), 2)):
                start, end = posts[first], posts[second]
                writer.writerow([" ".join(start[: len(start) // 2] + end[len(end) // 2 :]), label])
    return folder / "tenfold.csv"


if __name__ == "__main__":
    for part in (accuracy, cost):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print_markdown(part())
