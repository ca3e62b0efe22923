"""The corpora as the studies labelled them, read and checked as `upstander train` would."""

from functools import cache

import numpy as np

from starter import CORPORA
from upstander.trainer.dataset import Dataset
from upstander.trainer.preparation import prepare
from upstander.trainer.reader import Layout
from upstander.trainer.recipe import load_recipe

SOSNET = CORPORA / "sosnet/cyberbullying_tweets.csv"
SURVEY_ROWS = 3000  # a random sample of each: a kernel SVM's cost grows with their square
SURVEYS = {
    "onharassment": ("onharassment/onharassment.csv", "rep_offender"),
    "gshs-argentina": ("gshs-argentina/gshs_2018.csv", "Cyber_bullied_in_past_12_months"),
}


@cache
def formspring() -> Dataset:
    layout = Layout(label_rule="any of ans1,ans2,ans3 = yes")
    return prepare(
        CORPORA / "formspring/formspring_data.csv", layout, [load_recipe("default")]
    ).data


@cache
def turkish() -> Dataset:
    path = CORPORA / "turkish-bozyigit/cyberbullying_dataset.csv"
    return prepare(path, Layout(), [load_recipe("social-fusion")]).data


@cache
def sosnet_in_five_classes() -> Dataset:
    data = prepare(SOSNET, Layout(), [load_recipe("default")]).data
    return data.with_classes(np.array(data.classes) != "other_cyberbullying")


@cache
def survey(name: str) -> tuple[Dataset, list[str]]:
    """Its rows, and the columns that are inputs."""
    path, label = SURVEYS[name]
    prepared = prepare(CORPORA / path, Layout(labels=(label,)), [load_recipe("survey-two-stage")])
    rows = np.sort(np.random.default_rng(0).permutation(len(prepared.data))[:SURVEY_ROWS])
    return prepared.data.take(rows), list(prepared.recipes[0].columns.use)
