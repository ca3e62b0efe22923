"""The optional steps. Each turns a word into others, or into "" to drop it."""

import re
import sys
from collections.abc import Callable
from typing import TypeAlias

from upstander.schemas.cleaning import Cleaning, Language
from upstander.text.cleaning.characters import is_emoji

Step: TypeAlias = Callable[[str], str]

_REPEATS = re.compile(r"(\D)\1+")
_LONGEST_STEMMED = 40  # nothing longer is a word, and some stemmers take quadratic time
# What NLTK's English list has and scikit-learn's lacks. NLTK's own is a separate download.
_NLTK_EXTRAS = """
    ain aren aren't couldn couldn't d did didn didn't does doesn doesn't doing don don't hadn hadn't
    hasn hasn't haven haven't having he'd he'll he's i'd i'll i'm i've isn isn't it'd it'll it's
    just ll m ma mightn mightn't mustn mustn't needn needn't o s shan shan't she'd she'll she's
    should've shouldn shouldn't t that'll theirs they'd they'll they're they've ve wasn wasn't we'd
    we'll we're we've weren weren't won won't wouldn wouldn't y you'd you'll you're you've
"""


def lower_case(language: Language) -> Step:
    dotless = "ı" if language == "turkish" else "i"
    return lambda text: text.replace("İ", "i").replace("I", dotless).lower()


def word_steps(cleaning: Cleaning) -> list[Step]:
    """The steps that are turned on, in order. Their libraries load only when they are needed."""
    steps: list[Step] = []
    if cleaning.expand_contractions:
        import contractions

        steps.append(lambda word: str(contractions.fix(word)).lower())
    if cleaning.emoji == "drop":
        steps.append(lambda word: "" if is_emoji(word[0]) else word)
    if cleaning.numbers == "drop":
        steps.append(lambda word: "" if word.isdigit() else word)
    if stop_words := frozenset(stop_words_of(cleaning)):
        steps.append(lambda word: "" if word in stop_words else word)
    if cleaning.squeeze_repeats:
        steps.append(lambda word: _REPEATS.sub(r"\1", word))
    if cleaning.single_letters == "drop":
        steps.append(lambda word: "" if len(word) == 1 and word.isalpha() else word)
    if cleaning.stemmer:
        stem = _stemmer("porter" if cleaning.stemmer == "porter" else cleaning.language)
        steps.append(lambda word: stem(word) if len(word) <= _LONGEST_STEMMED else word)
    return steps


def stop_words_of(cleaning: Cleaning) -> list[str]:
    if isinstance(cleaning.stop_words, tuple):
        words = set(cleaning.stop_words)
    elif not cleaning.stop_words:
        words = set()
    elif cleaning.language == "english":
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        words = {*ENGLISH_STOP_WORDS, *_NLTK_EXTRAS.split()}
    else:
        from stop_words import get_stop_words

        words = set(get_stop_words(cleaning.language))
    return sorted(map(lower_case(cleaning.language), words))


def _stemmer(name: str) -> Step:
    """nltk imports scikit-learn, pandas and scipy.stats if it can, and they take 200 MB."""
    hidden = [module for module in ("sklearn", "scipy.stats") if module not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None: "not installed"
    try:
        from nltk.stem import PorterStemmer, SnowballStemmer
    finally:
        for module in hidden:
            del sys.modules[module]
    stem: Step = (PorterStemmer() if name == "porter" else SnowballStemmer(name)).stem
    return stem
