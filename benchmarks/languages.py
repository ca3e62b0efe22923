"""How well and how fast languages are told apart: `python -m benchmarks.languages [develop]`."""

import sys
import time
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from benchmarks.measuring_sets import MAIN, Half, half_of, labelled_set, ordinary_tweets
from starter.data.files import table
from upstander.schemas.card import Cleaning
from upstander.text.languages.identifier import FIRST_OTHER, PROFILE_CODES, Languages, identify
from upstander.text.words import clean

JUDGED = PROFILE_CODES[:FIRST_OTHER]
TABLES = """
    en-toxicr en-ruddit en-aae-spoken-pairs multi-ordinary-tweets multi-xhate999 pt-offcombr
    es-hateval it-whatsapp ar-osact hi-hasoc ru-uk-youtube ko-kmhas id-ibrohim2018 vi-victsd el-ogtd
"""
DISGUISES = {"digits": str.maketrans("aeo", "430"), "look-alikes": str.maketrans("aeoc", "аеос")}
PASSAGE, BATCH = 300, 512


def main() -> None:
    half: Half = "develop" if sys.argv[1:] == ["develop"] else "report"
    rows = {}
    for name, language, texts in sets(half):
        found = identified(texts)
        has_words = found.codes != "zxx"
        codes = found.codes[has_words]
        rows[name] = {
            "posts": len(codes),
            "right %": 100 * np.mean(codes == language),
            "en %": 100 * np.mean(codes == "en"),
            "unsupported %": 100 * np.mean(~np.isin(codes, JUDGED)),
            "all English %": 100 * np.mean(found.all_english[has_words]),
            "CPU µs": microseconds(texts),
        }
    print(pd.DataFrame.from_dict(rows, orient="index").round(1).to_string())


def sets(half: Half) -> Iterator[tuple[str, str, list[str]]]:
    """Each set's name, language and posts. A set's language is not checked post by post."""
    tweets = ordinary_tweets(half)["en"]
    yield "ordinary tweets", "en", tweets
    for name, disguise in DISGUISES.items():
        yield f"ordinary tweets, {name}", "en", [text.translate(disguise) for text in tweets]
    for name in MAIN:
        posts = labelled_set(name, half)
        yield name, "en", [text[:PASSAGE] for text in posts.text]
    for name in TABLES.split():
        rows = table(name)
        for profile, posts in rows[rows.text.map(half_of) == half].groupby("lang"):
            language = "sh" if profile == "hr" else profile.partition("-")[0]
            texts = [text[:PASSAGE] for text in posts.text]
            yield f"{name} {profile}", language, texts
            if name == "multi-xhate999" and language != "en":
                starts = [" ".join(text.split()[:3]) for text in texts]
                yield f"{name} {profile}, three words", language, starts
                mixed = [f"{tweet} {start}" for tweet, start in zip(tweets, starts, strict=False)]
                yield f"{name} {profile}, three words after English", "en", mixed


def identified(texts: Sequence[str]) -> Languages:
    return identify(texts, clean(texts, Cleaning()))


def microseconds(texts: Sequence[str]) -> float:
    """CPU time for a post, without the cleaning."""
    spent = 0.0
    for at in range(0, len(texts), BATCH):
        words = clean(batch := texts[at : at + BATCH], Cleaning())
        start = time.process_time()
        identify(batch, words)
        spent += time.process_time() - start
    return spent / len(texts) * 1e6


if __name__ == "__main__":
    main()
