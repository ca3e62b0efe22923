"""Public sets that the starter model never trains on, each cut in two by a hash of the text."""

import hashlib
import html
from functools import cache
from typing import Literal

import pandas as pd

from starter import CORPORA
from starter.data.english import english_posts
from starter.data.files import read, table
from starter.data.multilingual import multilingual_posts

Half = Literal["develop", "report"]

MAIN = ("formspring", "conda", "fox-news", "ethos")
MORE_ENGLISH = ("en-ruddit", "en-toxicr", "en-unhealthy")
FOREIGN = (
    "pt-offcombr", "es-detoxis", "it-whatsapp", "ar-osact", "hi-hasoc",
    "ru-uk-youtube", "ko-kmhas", "id-ibrohim2018", "vi-victsd", "el-ogtd",
)  # fmt: skip
_LONGEST_COMMONPLACE = 25  # a post such as "thank you" is in both by chance, and is kept
MORE_FOREIGN = ("es-hateval", "it-haspeede2", "tr-bozyigit", "de-xhate", "tr-xhate", "ru-xhate")


def labelled_set(name: str, half: Half) -> pd.DataFrame:
    """The columns `text` and `abusive`, less any post that a training corpus also holds."""
    readers = {"formspring": _formspring, "conda": _conda, "fox-news": _fox, "ethos": _ethos}
    if name.endswith("-xhate"):
        posts = table("multi-xhate999").groupby("lang").get_group(name[:2])
    elif name == "tr-bozyigit":
        posts = _turkish()
    else:
        posts = readers[name]() if name in readers else table(name)
    is_new = ~posts.text.isin(_trained_on()) | (posts.text.str.len() < _LONGEST_COMMONPLACE)
    posts = posts[(posts.text.map(half_of) == half) & is_new]
    return pd.DataFrame({"text": posts.text, "abusive": posts.abusive.astype(bool)})


def ordinary_tweets(half: Half) -> dict[str, list[str]]:
    """Neutral and positive tweets, which stand for ordinary traffic, by language."""
    texts, moods = (
        (CORPORA / f"tweeteval/sentiment_test_{part}.txt").read_text("utf-8").split("\n")[:-1]
        for part in ("text", "labels")
    )
    english = [text for text, mood in zip(texts, moods, strict=True) if mood != "0"]
    tweets = {"en": english, **table("multi-ordinary-tweets").groupby("lang").text.agg(list)}
    return {
        language: [t for t in texts if half_of(t) == half] for language, texts in tweets.items()
    }


def dialect_pairs(half: Half) -> pd.DataFrame:
    """African American English in `text`, and its standard rewrite in `sae`."""
    pairs = table("en-aae-spoken-pairs")
    return pairs[pairs.text.map(half_of) == half]


def half_of(text: str) -> Half:
    return "report" if hashlib.sha256(text.encode()).digest()[0] % 2 else "develop"


@cache
def _trained_on() -> frozenset[str]:
    return frozenset([*english_posts().text, *multilingual_posts().text])


def _formspring() -> pd.DataFrame:
    """Abusive where two of three raters say so. Every model gets the text without its markup."""
    rows = pd.read_csv(CORPORA / "formspring/formspring_data.csv", sep="\t", keep_default_na=False)
    text = rows.post.str.replace(r"^Q: |<br>(A: )?", " ", regex=True).map(html.unescape)
    votes = (rows[["ans1", "ans2", "ans3"]] == "Yes").sum(axis=1)
    return pd.DataFrame({"text": text.str.strip(), "abusive": votes >= 2})


def _conda() -> pd.DataFrame:
    rows = read("conda/*.csv")
    text = rows.utterance.str.replace(" [SEPA] ", "\n")
    return pd.DataFrame({"text": text, "abusive": rows.intentClass.isin(["E", "I"])})


def _fox() -> pd.DataFrame:
    rows = pd.read_json(CORPORA / "fox-news/comments.jsonl", lines=True)
    return pd.DataFrame({"text": rows.text, "abusive": rows.label == 1})


def _ethos() -> pd.DataFrame:
    rows = pd.read_csv(CORPORA / "ethos/Ethos_Dataset_Binary.csv", sep=";")
    return pd.DataFrame({"text": rows.comment, "abusive": rows.isHate >= 0.5})


def _turkish() -> pd.DataFrame:
    rows = read("turkish-bozyigit/*.csv")
    return pd.DataFrame({"text": rows.Text, "abusive": rows.IsCyberbullying})
