"""How often each language uses each word."""

import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import wordfreq
from anyascii import anyascii

from starter import SEED
from starter.data.english import english_posts
from starter.data.multilingual import multilingual_posts
from starter.languages.hindi import romanised
from starter.phrases import fillers, written_posts
from upstander.schemas.card import Cleaning
from upstander.text.characters import is_latin
from upstander.text.languages.identifier import FIRST_UNKNOWN, JUDGED, PROFILES
from upstander.text.words import Words, clean

Shares = dict[str, float]

_LISTS = tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8"))
WITHOUT_CORPUS = _LISTS["languages"]
_WORDFREQ_NAMES = {"id-MY": "ms", "no": "nb", "tl": "fil"}
_UNLISTED = ("zh", "ja", "th", "ko")  # their letters say enough
# Together just under 2**19 distinct words, beyond which their table in memory doubles.
_LISTED_IN_ENGLISH, _LISTED_IF_JUDGED, _LISTED_OTHERWISE = 60_000, 23_000, 8_000
_INSULT_SLOTS = ("jerk", "jerkf", "bad")


def word_shares() -> dict[str, Shares]:
    """Each language's words, commonest first, with their shares of its text."""
    corpora = pd.concat([english_posts(), multilingual_posts()]).groupby("language").text.agg(list)
    posts = written_posts(random.Random(SEED))
    written = posts.text.groupby(posts.file.map(_profile_of)).agg(list)
    languages: dict[str, Shares] = {}
    for profile in PROFILES[:FIRST_UNKNOWN]:
        if profile in WITHOUT_CORPUS:
            languages[profile] = _from_common_words(profile, languages)
            continue
        phrases = [*written.get(profile, ()), *_insults(profile)]
        sources = [
            (0.6, shares_in(_frequencies(profile))),
            (0.3, shares_in(dict.fromkeys(corpora.get(profile, ()), 1.0), discount=0.9)),
            (0.3 if profile == "hi-Latn" else 0.1, shares_in(dict.fromkeys(phrases, 1.0))),
            (0.05, shares_in({_LISTS["english_chat"]: 1.0} if profile == "en" else {})),
        ]
        words = _blend(sources)
        languages[profile] = words if profile == "en" else _also_without_accents(words)
    return languages


def foreign_insults(languages: dict[str, Shares]) -> list[str]:
    """The words of foreign insults that English has no use for."""
    return [
        word
        for profile in JUDGED.split()[1:]
        for word in _cleaned(_insults(profile)).spell()
        if len(word) > 3
        and languages["en"].get(word, 0) < min(1e-6, languages[profile].get(word, 0) / 30)
    ]


def own_words(profile: str, languages: dict[str, Shares]) -> list[str]:
    """Without the English that every language's texts quote."""
    english = languages["en"]
    return [
        word
        for word, share in languages[profile].items()
        if profile == "en" or share > english.get(word, 0)
    ]


def list_length(profile: str) -> int:
    """How many of the language's words the model lists."""
    if profile in _UNLISTED:
        return 0
    if profile == "en":
        return _LISTED_IN_ENGLISH
    return _LISTED_IF_JUDGED if profile in JUDGED.split() else _LISTED_OTHERWISE


def shares_in(texts: Mapping[str, float], discount: float = 0.0) -> Shares:
    """The words as the cleaner reads them. A discount keeps a word seen once rare."""
    words = _cleaned(texts)
    weights = np.repeat(list(texts.values()), np.diff(words.first))[words.alphabetic]
    spellings = words.spell(np.flatnonzero(words.alphabetic))
    counts = pd.Series(weights, spellings, float).groupby(level=0).sum()
    return ((counts - discount) / counts.sum()).to_dict()


def _cleaned(texts: Iterable[str]) -> Words:
    """A number follows each: a lone word is a post with no spaces, which may be cut up."""
    return clean([f"{text} 00" for text in texts], Cleaning())


def _profile_of(file: str) -> str:
    return Path(file).name.removesuffix("-comments")


def _insults(profile: str) -> list[str]:
    insults = []
    for slot in _INSULT_SLOTS:
        with suppress(FileNotFoundError, KeyError):  # few languages have every slot
            insults += fillers(slot, f"languages/{profile}")
    return insults


def _from_common_words(profile: str, languages: dict[str, Shares]) -> Shares:
    """By Zipf's law. The commonest words make about half of any text."""
    entry = WITHOUT_CORPUS[profile]
    listed = shares_in({word: 1 / (rank + 8) for rank, word in enumerate(entry["words"].split())})
    related = _blend([(1, languages[name]) for name in entry["relatives"]])
    # The relatives' own commonest words are what tells the two apart, so they stay rare.
    related = {word: min(share, 1e-4) for word, share in related.items()}
    return _blend([(0.5, _also_without_accents(listed)), (0.5, related)], whole=1)


def _frequencies(profile: str) -> Shares:
    if profile == "hi-Latn":
        spelt: Shares = defaultdict(float)
        for word, share in _frequencies("hi").items():
            for spelling in () if word.isascii() else romanised(word):
                spelt[spelling] += share
        return spelt
    if profile == "th":
        return {}
    name = _WORDFREQ_NAMES.get(profile, profile)
    words = wordfreq.get_frequency_dict(name, "large" if profile == "en" else "small")
    common = list(words.items())[: 2 * list_length(profile) or 30_000]
    # wordfreq folds case, which loses Greek's final sigma.
    return {re.sub("σ$", "ς", word): share for word, share in common}


def _also_without_accents(words: Shares) -> Shares:
    """People often leave them out."""
    plain: Shares = defaultdict(float)
    for word, share in words.items():
        plain[anyascii(word).lower() if all(map(is_latin, word)) else word] += share
    return _blend([(0.8, words), (0.2, plain)])


def _blend(sources: list[tuple[float, Shares]], whole: float = 0) -> Shares:
    """A weighted mean. Unless the weights' `whole` is given, an empty source has no say."""
    total = whole or sum(weight for weight, words in sources if words)
    blend: Shares = defaultdict(float)
    for weight, words in sources:
        for word, share in words.items():
            blend[word] += share * weight / total
    return dict(sorted(blend.items(), key=lambda item: (-item[1], item[0])))
