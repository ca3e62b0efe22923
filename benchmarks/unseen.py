"""Public sets that the starter model never trains on, each cut in two by a hash of the text."""

import hashlib
import html
from typing import Literal

import pandas as pd

from benchmarks import CORPORA

Half = Literal["develop", "report"]


def labelled_sets(half: Half) -> dict[str, pd.DataFrame]:
    """The four sets, each with the columns `text` and `abusive`."""
    sets = {"formspring": _formspring(), "conda": _conda(), "fox-news": _fox(), "ethos": _ethos()}
    return {name: posts[posts.text.map(half_of) == half] for name, posts in sets.items()}


def ordinary_tweets(half: Half) -> list[str]:
    """TweetEval's neutral and positive tweets, which stand for ordinary traffic."""
    texts, moods = (
        (CORPORA / f"tweeteval/sentiment_test_{part}.txt").read_text("utf-8").split("\n")[:-1]
        for part in ("text", "labels")
    )
    pairs = zip(texts, moods, strict=True)
    return [text for text, mood in pairs if mood != "0" and half_of(text) == half]


def half_of(text: str) -> Half:
    return "report" if hashlib.sha256(text.encode()).digest()[0] % 2 else "develop"


def _formspring() -> pd.DataFrame:
    """Abusive where two of three raters say so. Every model gets the text without its markup."""
    rows = pd.read_csv(CORPORA / "formspring/formspring_data.csv", sep="\t", keep_default_na=False)
    text = rows.post.str.replace(r"^Q: |<br>(A: )?", " ", regex=True).map(html.unescape)
    votes = (rows[["ans1", "ans2", "ans3"]] == "Yes").sum(axis=1)
    return pd.DataFrame({"text": text.str.strip(), "abusive": votes >= 2})


def _conda() -> pd.DataFrame:
    files = sorted((CORPORA / "conda").glob("*.csv"))
    rows = pd.concat(
        (pd.read_csv(file, keep_default_na=False) for file in files), ignore_index=True
    )
    text = rows.utterance.str.replace(" [SEPA] ", "\n")
    return pd.DataFrame({"text": text, "abusive": rows.intentClass.isin(["E", "I"])})


def _fox() -> pd.DataFrame:
    rows = pd.read_json(CORPORA / "fox-news/comments.jsonl", lines=True)
    return pd.DataFrame({"text": rows.text, "abusive": rows.label == 1})


def _ethos() -> pd.DataFrame:
    rows = pd.read_csv(CORPORA / "ethos/Ethos_Dataset_Binary.csv", sep=";")
    return pd.DataFrame({"text": rows.comment, "abusive": rows.isHate >= 0.5})
