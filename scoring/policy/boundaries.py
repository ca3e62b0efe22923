"""Whether a stretch is whole words, or only a part of a longer one, as in "Scunthorpe"."""

import re
from itertools import takewhile

import regex

from upstander.scoring.policy.spelling import english_words
from upstander.scoring.policy.terms import SYMBOLS, UNSPACED, ZERO_WIDTH_SPACE, plain
from upstander.text.disguises.dictionary import LEET, english

_REACH = 48  # characters on each side
_LETTERS, _MARK = regex.compile(r"[\p{L}\p{N}\p{M}]*"), regex.compile(r"\p{M}")
_TOKEN = regex.compile(r"\S*")
_SPACED = regex.compile(r"[^\W_](?:([\W_]+)[^\W_]){2,}")
_PLAIN_START, _PLAIN_END = re.compile(r"(?<!\S)[^\W_]{2}"), re.compile(r"[.,!?]{0,9}(?!\S)")
_HAN = regex.compile(r"\p{Han}+")
_ONE_WORD = regex.compile(r"[\p{Katakana}ー]{2}|\p{Hangul}{2}")
_KOREAN_PARTICLE = regex.compile(
    r"들?(?:[은는이가을를의에도만과와아로]|이?[다냐네고라야지랑]|에게|한테|처럼|으로)?(?!\p{Hangul})"
)
_USUAL_COST = 11.0  # about that of the 6,000th commonest word


def is_whole(text: str, start: int, end: int) -> bool:
    """Whether it is whole words. The search ruled out only a plain letter on either side."""
    if _PLAIN_START.match(text, start) and _PLAIN_END.match(text, end):  # most, and quickly
        return True
    typed = text[start:end]
    if _HAN.fullmatch(typed):  # any of these characters may start or end a word
        return True
    # What is before the stretch is read backwards, so that both sides are read alike.
    before, after = text[max(start - _REACH, 0) : start][::-1], text[end : end + _REACH]
    if spaced := _SPACED.fullmatch(typed.replace("$", "s").replace("@", "a")):
        gap = min(spaced.captures(1), key=len)
        left, right = _spaced_letters(before, gap[::-1]), _spaced_letters(after, gap)
        if (left or right) and not _parts_there(left[::-1], typed, right):
            return False
    left, right = _first(_TOKEN, before)[::-1], _first(_TOKEN, after)
    return not (left or right) or _is_whole_in_token(left, typed, right)


def _is_whole_in_token(left: str, typed: str, right: str) -> bool:
    is_parted = left.endswith(ZERO_WIDTH_SPACE), right.startswith(ZERO_WIDTH_SPACE)
    left, typed, right = plain(left), plain(typed), plain(right)
    in_tag = left.startswith("#")
    before, after = _first(_LETTERS, left[::-1])[::-1], _first(_LETTERS, right)
    if not _are_one_word(before[-1:], typed[0], in_tag):
        before = ""
    if not _are_one_word(typed[-1], after[:1], in_tag) or _is_particle(typed, after):
        after = ""
    if before or after:  # zero-width spaces may stand for spaces, or may hide a word
        can_part = (is_parted[0] or not before) and (is_parted[1] or not after)
        return can_part and _parts_there(before, typed, after)
    if UNSPACED.match(typed):
        return True
    # A model reads one word in "don't", "cl@ss" and "cock-tail".
    alone, read = english_words(typed), english_words(left + typed + right)
    return not any(
        edge not in read and edge in word and word in english() and word != f"{edge}'s"
        for edge in alone[:1] + alone[-1:]
        for word in read
    )


def _are_one_word(left: str, right: str, in_tag: bool) -> bool:
    """Whether two characters side by side belong to one word."""
    if not (left and right):
        return False
    if UNSPACED.search(left + right):
        return bool(_ONE_WORD.match(left + right) or _MARK.match(right))
    is_word = all(side in SYMBOLS or _LETTERS.fullmatch(side) for side in left + right)
    return is_word and not (in_tag and left.islower() and right.isupper())


def _is_particle(typed: str, after: str) -> bool:
    return "가" <= typed[-1] <= "힣" and bool(_KOREAN_PARTICLE.match(after))


def _spaced_letters(side: str, gap: str) -> str:
    """The single letters that go on from a spaced word, with the same gap."""
    if not side.startswith(gap):
        return ""
    pieces = side.removeprefix(gap).split(gap)
    singles = list(takewhile(lambda piece: len(piece) == 1 and piece.isalnum(), pieces))
    last = "".join(pieces[len(singles) : len(singles) + 1])  # perhaps a letter and punctuation
    is_single = len(_first(_LETTERS, last)) == 1 and last[1:2] not in "'’"
    return "".join(singles) + last[:1] * is_single


def _parts_there(before: str, typed: str, after: str) -> bool:
    """Whether letters that run on are likeliest to be usual words on either side of `typed`."""
    if UNSPACED.match(typed):
        return True
    before, term, after = (plain(part).lower().translate(LEET) for part in (before, typed, after))
    term = "".join(filter(str.isalnum, term))
    sides = ["" if before.endswith(term) else before, "" if after.startswith(term) else after]
    if not (any(sides) and "".join(sides).isascii()):
        return max(map(len, sides)) <= 1  # with no dictionary, only a word of one letter is likely
    words = english()
    costs = [words.cost(word) for side in sides if side for word in words.split(side)]
    whole, alone = (sum(map(words.cost, words.split(text))) for text in (term.join(sides), term))
    return max(costs) < _USUAL_COST and sum(costs) + min(alone, _USUAL_COST) <= whole + 1e-9


def _first(pattern: regex.Pattern[str], text: str) -> str:
    found = pattern.match(text)
    return found[0] if found else ""
