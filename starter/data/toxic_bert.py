"""Scores from unitary/toxic-bert, Detoxify's model, kept on disk because they are slow to get."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from rich.progress import track
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from starter import CACHE
from upstander.terminal import err

NAME = "unitary/toxic-bert"
OUTPUTS = ("toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate")
BATCH = 64


@cache
def load(precision: torch.dtype) -> tuple[Any, Any]:
    model = AutoModelForSequenceClassification.from_pretrained(NAME, dtype=precision)
    return AutoTokenizer.from_pretrained(NAME), model.eval()


def predict(texts: Sequence[str], precision: torch.dtype) -> NDArray[np.float32]:
    tokenizer, model = load(precision)
    inputs = tokenizer(list(texts), padding=True, truncation=True, return_tensors="pt")
    with torch.inference_mode():
        return np.asarray(model(**inputs).logits.float().sigmoid())


def as_labels(scores: pd.DataFrame) -> pd.DataFrame:
    """Its outputs as ours. It calls any swearing toxic, which we count for less."""
    aimed = scores[["insult", "threat", "identity_hate"]].max(axis=1)
    labels = {
        "abusive": scores.toxic * (0.5 + 0.5 * aimed),
        "insult": scores.insult,
        "threat": scores.threat,
        "identity_attack": scores.identity_hate,
    }
    return pd.DataFrame(labels)


def scores(texts: Sequence[str]) -> NDArray[np.float32]:
    """One row of OUTPUTS for each text. Batches of like length in bfloat16 make it bearable."""
    CACHE.mkdir(exist_ok=True)
    with closing(sqlite3.connect(CACHE / "toxic-bert.sqlite", timeout=60)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS scores (text TEXT PRIMARY KEY, row BLOB)")
        rows = dict(store.execute("SELECT text, row FROM scores"))
        if missing := sorted(set(texts) - rows.keys()):
            tokenizer, _ = load(torch.bfloat16)
            missing.sort(key=lambda text: len(tokenizer.tokenize(text)))
            for start in track(range(0, len(missing), BATCH), "Asking toxic-bert", console=err):
                batch = missing[start : start + BATCH]
                fresh = dict(zip(batch, map(bytes, predict(batch, torch.bfloat16)), strict=True))
                rows |= fresh
                with store:
                    store.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?)", fresh.items())
    return np.frombuffer(b"".join(rows[text] for text in texts), np.float32).reshape(len(texts), -1)
