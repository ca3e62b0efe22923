"""Text fused with social columns into an MLP, against networks that read only the text."""

from collections.abc import Iterator
from functools import partial

from benchmarks.studies import text_networks
from benchmarks.studies.corpora import turkish
from benchmarks.studies.measure import AT_A_HALF, Figures, cached, mean, over_seeds
from upstander.trainer.dataset import hold_out
from upstander.trainer.recipe import load_recipe
from upstander.trainer.report.tables import ResultTable, figure, mean_and_deviation

SEEDS = 5
_TFIDF = {"kind": "tfidf", "weighting": {"tf": "log1p", "idf": "plain"}}
_VARIANTS = {  # changes to the shipped recipe, and the published accuracy
    "TF-IDF with unigram presence": ({}, 0.932),
    "TF-IDF": ({"features": [_TFIDF]}, 0.924),
    "TF-IDF with counts": ({"features": [_TFIDF, {"kind": "counts"}]}, 0.914),
    "counts": ({"features": [{"kind": "counts"}]}, 0.912),
    "TF-IDF with bigrams": ({"features": [_TFIDF | {"ngrams": (1, 2)}]}, None),
    "hashing": ({"features": [{"kind": "hashing", "buckets": 4096}], "selection": None}, None),
    "Word2Vec, no columns": (
        {"features": [{"kind": "word2vec"}], "selection": None, "columns": {"use": ()}},
        0.692,
    ),
    "augmented by BERT": ({"augmentation": {"bfloat16": True}}, 0.922),
}
_NETWORKS = {"BiLSTM": 0.838, "LSTM": 0.828, "CNN": 0.816, "BERT": 0.809}
_HEADER = ["", "accuracy", "published", "recall", "specificity", "splits"]


def tables() -> Iterator[ResultTable]:
    rows = []
    for name, (changes, published) in _VARIANTS.items():
        recipe = load_recipe("social-fusion", thresholds=AT_A_HALF, **changes)
        seeds = 1 if recipe.augmentation else SEEDS
        rows.append(
            _row(name, over_seeds(f"turkish {name}", recipe, turkish(), 0.1, seeds), published)
        )
    rows += [
        _row(f"{name}, text only", [network(name)], theirs) for name, theirs in _NETWORKS.items()
    ]
    yield ResultTable("Turkish tweets, 80/10/10", _HEADER, rows)


def network(name: str) -> Figures:
    rest, test = map(turkish().take, hold_out(turkish(), 0.1, seed=0))
    fitted, validation = map(rest.take, hold_out(rest, 1 / 9, seed=0))
    return cached(f"turkish {name}", partial(text_networks.trial, name, fitted, validation, test))


def _row(name: str, trials: list[Figures], published: float | None) -> list[str]:
    accuracy = mean_and_deviation([trial["accuracy"] for trial in trials])
    rates = mean(trials, "recall"), 1 - mean(trials, "false_alarm_rate")
    return [name, accuracy, figure(published), *map(figure, rates), str(len(trials))]
