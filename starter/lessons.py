"""The starter's training rows: public posts and written ones, with their labels completed."""

import random
import re
import zlib
from functools import cache
from itertools import compress

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.cases import behaviour_cases, fresh_cases
from starter import teacher
from starter.corpora import SENTENCE, public_posts
from starter.labels import CLASSES, labelled
from starter.meanings import rudeness
from starter.phrases import fill, identity_words, written_posts
from starter.variation import as_chat, defanged, is_function_word, misspelled, with_identity
from upstander.schemas.cleaning import Cleaning
from upstander.scoring.cleaning import clean
from upstander.scoring.cleaning.dictionary import ENGLISH_WORDS

LONGEST_POST = 700  # characters; a longer one's label says little about any of its words
NEAR_COPY = 0.65  # the share of two posts' words that both have
_FEELINGS = ("love", "like", "want", "need", "care", "miss", "hate", "laugh")
_TYPO_FRAME = "({opener}|ur|you|u|) WORD ({closer}|)"
_SWEARING = re.compile(
    r"fuck|\bf+u?c?k(?:in|ing|n|ed)?\b|\bfuq\b|(?:\b|bull|dog|dip|horse|bat)shit(?:s|e|t\w+|head|hole|show)?\b"
    r"|bitch|\b(?:cunts?|twats?|dicks?|dickheads?|cocks?|cocksuckers?|pussy|pussies|tits|wankers?"
    r"|(?:dumb|jack|fat|bad|kick)?(?:ass|arse)(?:es|holes?)?|bastards?|piss(?:ed|ing)?|bollocks"
    r"|(?:god)?damn|sluts?|whores?|stfu|gtfo|wtf)\b"
)


def lessons(draw: random.Random) -> pd.DataFrame:
    """`derived` rows repeat another row's words. `held_out` rows are for validation."""
    posts = pd.concat([_taught(public_posts()), written_posts(draw)], ignore_index=True)
    posts = posts[posts.text.str.len().between(1, LONGEST_POST) | (posts.abusive < 0.1)]
    posts = posts.assign(
        text=posts.text.str[:LONGEST_POST],
        derived=False,
        held_out=[zlib.crc32(text.encode()) % 20 == 0 for text in posts.text],
    )
    chat = [as_chat(text, draw) if draw.random() < 0.25 else text for text in posts.text]
    posts = posts.assign(text=chat)
    posts = pd.concat([posts, _derived(posts[~posts.held_out], draw)], ignore_index=True)

    words = pd.Series(clean(posts.text.tolist(), Cleaning()).lists())
    posts["profanity"] = words.str.join(" ").str.contains(_SWEARING).astype(float)
    is_polite = words.map(_rude_words().isdisjoint)
    harmless = (posts.abusive < 0.15) | (posts.abusive.isna() & is_polite)
    for name in CLASSES:
        posts[name] = posts[name].mask(harmless & posts[name].isna(), 0)
    return posts[~_near_a_case(words)].reset_index(drop=True)


def _taught(posts: pd.DataFrame) -> pd.DataFrame:
    """The teacher labels the everyday corpora, but is not believed about named identities."""
    asked = posts[posts.source.isin(["goemotions", "convabuse"])]
    said = pd.DataFrame(teacher.scores(asked.text.tolist()), asked.index, teacher.OUTPUTS)
    names_identity = asked.text.map(
        lambda t: not identity_words().isdisjoint(re.findall(r"\w+", t.lower()))
    )
    said = said[~names_identity | (said.toxic < 0.15)]
    return posts.fillna(_teachers_labels(said))


def _teachers_labels(said: pd.DataFrame) -> pd.DataFrame:
    aimed = said[["insult", "threat", "identity_hate"]].max(axis=1)
    labels = {
        "abusive": said.toxic * (0.4 + 0.6 * aimed),  # it calls any swearing toxic
        "insult": said.insult,
        "threat": said.threat,
        "identity_attack": said.identity_hate,
    }
    return pd.DataFrame(labels)


def _derived(posts: pd.DataFrame, draw: random.Random) -> pd.DataFrame:
    """More rows, made from those there are."""
    is_written = posts.source.str.startswith("written")
    harmless = posts[(posts.abusive < 0.03) & ~is_written]
    short = harmless[harmless.text.str.len() < 160]
    chat = short[short.source == "goemotions"]
    everyday = chat.text.tolist()

    sentences = harmless.assign(text=harmless.text.map(SENTENCE.findall))
    sentences = sentences[sentences.text.str.len() > 2].explode("text")
    sentences = sentences[sentences.text.str.count(" ") > 2].sample(15_000, random_state=0)

    # A grumble about "them" would turn hateful with a name in it, so only the mildest are used.
    mild = short[short.abusive < 0.0005]
    named = mild.assign(source="named", text=[with_identity(text, draw) for text in mild.text])

    def padded(text: str) -> str:
        parts = [text, *draw.sample(everyday, draw.choice((1, 1, 2, 3)))]
        joined = draw.choice((" ", ". ", ". ")).join(draw.sample(parts, len(parts)))
        return as_chat(joined, draw) if draw.random() < 0.3 else joined

    buried = posts[posts.text.str.len() < 90].sample(50_000, random_state=0)
    buried = buried.assign(text=buried.text.map(padded))

    words = re.findall(r"[a-z']+", " ".join(everyday).lower())
    words = [word for word in words if not is_function_word(word) and word not in _rude_words()]
    words = [word for word in words if not word.startswith(_FEELINGS)]
    frames = posts.text[is_written & (posts.abusive > 0.5)].sample(14_000, random_state=0)
    frames = labelled("frames", frames.map(lambda text: defanged(text, words, draw)), abusive=0.03)

    slurs = [word for word in sorted(_rude_words()) if len(word) > 3 for _ in range(6)]
    said = pd.DataFrame(rudeness(slurs), columns=teacher.OUTPUTS)
    typos = pd.Series([fill(_TYPO_FRAME, draw).replace("WORD", misspelled(w, draw)) for w in slurs])
    typos = labelled("typos", typos, **_teachers_labels(said))

    derived = pd.concat([sentences, named, buried, frames, typos]).dropna(subset="text")
    return derived.assign(derived=True, held_out=False)


@cache
def _rude_words() -> frozenset[str]:
    dictionary = ENGLISH_WORDS.read_text("ascii").split()
    return frozenset(compress(dictionary, rudeness(dictionary)[:, 0] > 0.5))


def _near_a_case(words: pd.Series) -> np.ndarray:
    """The cases judge the model, so it must learn from nothing that is nearly one of them."""
    cases = [case.text for case in (*behaviour_cases(), *fresh_cases())]
    vectoriser = CountVectorizer(analyzer=set, binary=True)
    case_words = vectoriser.fit_transform(clean(cases, Cleaning()).lists())
    case_sizes, sizes = case_words.getnnz(axis=1), words.map(lambda w: len(set(w))).to_numpy()
    near = np.zeros(len(words), bool)
    post_words = vectoriser.transform(words).tocsr()
    for case in range(len(cases)):
        shared = post_words @ case_words[case].toarray()[0]
        near |= shared > NEAR_COPY * (sizes + case_sizes[case] - shared)
    return near
