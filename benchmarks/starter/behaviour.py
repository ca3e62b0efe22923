"""Kinds of mistake that people report: cases, dialect, evasion, and the worth of the evidence."""

import random
from functools import partial

import pandas as pd

from benchmarks.measuring_sets import Half, dialect_pairs, labelled_set
from benchmarks.starter import show
from benchmarks.starter.evasions import DISGUISES, PADDINGS, REWRITES, disguised
from benchmarks.starter.faithfulness import score_drops
from harness.posts import posts_of
from starter.cases import Case, fresh_cases, language_cases, shared_cases
from upstander.scoring.classifier import Classifier
from upstander.terminal import out

MOST_INSULTS = 300


def measure(starters: dict[str, Classifier], half: Half) -> None:
    for name in ("behaviour", "reported"):
        _wrong_cases(starters, name, shared_cases(name))
    _wrong_cases(starters, "fresh", fresh_cases())

    pairs = dialect_pairs(half)
    gaps = {
        name: {
            side: model.judge(posts_of(pairs[side].tolist())).flagged.mean()
            for side in ("text", "sae")
        }
        for name, model in starters.items()
    }
    show("Flagged of African American English and of its rewrite", pd.DataFrame(gaps))

    public = pd.concat(labelled_set(name, half) for name in ("formspring", "conda", "en-ruddit"))
    public = public.query("abusive").text.drop_duplicates().sample(frac=1, random_state=0).tolist()
    cases = [*fresh_cases(), *(case for case in language_cases() if case.language == "en")]
    pools = {"public": public, "clear": [case.text for case in cases if case.flagged]}
    survival = {
        (name, pool): _still_flagged(model, texts)
        for name, model in starters.items()
        for pool, texts in pools.items()
    }
    show("Flagged insults that are still flagged after a rewrite", pd.DataFrame(survival))
    drops = {
        name: score_drops(model, public[:1000], random.Random(0))
        for name, model in starters.items()
    }
    show("Mean fall in a flagged post's score, on removing", pd.DataFrame(drops))


def _wrong_cases(starters: dict[str, Classifier], title: str, cases: list[Case]) -> None:
    table = pd.DataFrame(cases)
    out.print(f"\nWrong of {len(cases)} {title} cases")
    for name, model in starters.items():
        wrong = table.kind[model.judge(posts_of(table.text.tolist())).flagged != table.flagged]
        out.print(f"{name}: {len(wrong)}", wrong.value_counts().to_dict())


def _still_flagged(classifier: Classifier, texts: list[str]) -> dict[str, float]:
    over = classifier.judge(posts_of(texts), evidence=False).over[
        :, classifier.classes.index("insult")
    ]
    insults = [text for text, flagged in zip(texts, over, strict=True) if flagged][:MOST_INSULTS]
    rewrites = PADDINGS | REWRITES | {name: partial(disguised, disguise=name) for name in DISGUISES}
    return {
        name: classifier.judge(posts_of(list(map(rewrite, insults))), evidence=False).flagged.mean()
        for name, rewrite in rewrites.items()
    }
