"""A term as a policy spells it, taken apart into words."""

import re
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from upstander.scoring.policy.letters import SYMBOLS, plain, shapes_of, skeleton_of
from upstander.text.cleaning.dictionary import english
from upstander.text.cleaning.scripts import in_one_script, with_letters_for_digits

STARRED_WORD = re.compile(r"(?<![\w*])[A-Za-z]++\*[A-Za-z*]*+(?!\w)")
_PLAIN_WORDS = re.compile(r"[A-Za-z]++(?: [A-Za-z]++)*+")
_SIGNS = "@$€#+%"


class Term(NamedTuple):
    """`prefix` and `suffix` are signs that a post must have too, as in "#tag" and "c++"."""

    words: tuple[str, ...]
    gaps: tuple[str, ...]  # before each word
    prefix: str = ""
    suffix: str = ""

    @property
    def text(self) -> str:
        return "".join(gap + word for gap, word in zip(self.gaps, self.words, strict=True))

    @property
    def skeleton(self) -> str:
        return skeleton_of("".join(self.words))


@lru_cache(maxsize=2**16)
def term_of(written: str) -> Term:
    """A disguise in a term is read as in a post, so "a$$" and "ass" are one term.

    >>> term_of("#Z0rblax, go!")
    Term(words=('Zorblax', 'go'), gaps=('', ', '), prefix='#', suffix='')
    """
    if _PLAIN_WORDS.fullmatch(written):  # most terms, and several times as fast
        first, *others = written.split()
        return Term((first, *others), ("", *" " * len(others)))
    text = STARRED_WORD.sub(lambda word: english().find(word[0]) or word[0], plain(written))
    words, gaps = list[str](), [""]
    for is_word, run in groupby(text, lambda character: bool(shapes_of(character)[0])):
        typed = "".join(run)
        if is_word and not set(SYMBOLS).isdisjoint(typed.rstrip("!")):
            typed = english().find(typed.rstrip("!")) or typed
        if is_word and (word := typed.strip(SYMBOLS)):
            before, _, after = typed.partition(word)
            gaps[-1] += before
            words.append(with_letters_for_digits(in_one_script(word, latin_post=False)))
            gaps.append(after)
        else:
            gaps[-1] += typed
    prefix = gaps[0][len(gaps[0].rstrip(_SIGNS)) :]
    suffix = gaps[-1].removesuffix(gaps[-1].lstrip(_SIGNS))
    return Term(tuple(words), ("", *gaps[1:-1]), prefix, suffix)


def has_wildcard(written: str) -> bool:
    """Whether it has a star that stands for no letter of a known word."""
    return "*" in STARRED_WORD.sub(lambda word: english().find(word[0]) or "*", written)
