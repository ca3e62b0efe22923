"""Whether a stretch that has a term's skeleton is that term, or an innocent one that is like it.

`spells` checks its letters. `is_whole` checks that it is not part of a word, as in "Scunthorpe".
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby, takewhile, zip_longest
from typing import NamedTuple

import regex

from upstander.schemas.card import Cleaning
from upstander.scoring.policy import terms
from upstander.scoring.policy.terms import UNSPACED, Term, folded, plain, prototypes_of, unaccented
from upstander.text.characters import is_latin
from upstander.text.disguises.dictionary import FEWEST_SPACED_LETTERS, LEET, english, is_quantity
from upstander.text.disguises.unmasker import Style
from upstander.text.vocabulary import RUDE_WORDS
from upstander.text.words.cleaner import reader_for
from upstander.text.words.reader import cached_if_short

# A shorter word often becomes another by one accent or doubled letter, as "ano" does in Spanish.
_LONG = 6
_SPACE = re.compile(r"\s")
_BETWEEN_WORDS = re.compile(r"[\s,?;:]")
_STRETCHED = re.compile(r"(.)\1\1")
_SENTENCE_END = re.compile(r"(?<!\.)\.\s|[!?؟।]\s|。")
_PUNCTUATION = re.compile(r"[,.!?;:、。]")
_INSIDE_A_NAME = re.compile(r" *|[-_.'・]")
_ENGLISH, _LATIN_POST = Cleaning(), Style(latin=True, leet=False, unspaced=False)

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


class _Letter(NamedTuple):
    gap: str  # before it
    typed: str
    prototype: str
    word: int = 0  # which of the term's words it belongs to
    meant: str = ""


def _spells(typed: str, term: Term, blocks: bool, latin_post: bool) -> bool:
    """Whether the stretch is the term.

    A blocked phrase may span anything but a sentence's end, and an allowed one only spaces.
    """
    typed = plain(typed)
    variants = (_aligned(_letters_of(typed, variant), term) for variant in range(2))
    return any(letters and _is_term(letters, term, blocks, latin_post) for letters in variants)


spells = cached_if_short(_spells, size=2**15, longest=60)


def _english_words(typed: str) -> list[str]:
    """The words that a model reads in a stretch with no spaces."""
    return reader_for(_ENGLISH).read(typed, _LATIN_POST).split()


def _letters_of(text: str, variant: int = 0) -> Iterator[_Letter]:
    gap = ""
    for character in text:
        if prototype := prototypes_of(character)[variant]:
            yield _Letter(gap, character, prototype)
        gap = "" if prototype else gap + character


def _aligned(typed: Iterator[_Letter], term: Term) -> list[_Letter]:
    """The typed letters, each with the term's letter that it stands for; or none."""
    meant = [
        letter._replace(word=number)
        for number, word in enumerate(term.words)
        for letter in _letters_of(word)
    ]
    runs = (
        [list(run) for _, run in groupby(letters, lambda letter: letter.prototype)]
        for letters in (typed, meant)
    )
    aligned: list[_Letter] = []
    for run, wanted in zip_longest(*runs):
        if (
            not (run and wanted)
            or run[0].prototype != wanted[0].prototype
            or len(run) < len(wanted)
        ):
            return []
        at = 0
        for place, letter in enumerate(run):
            if place and at + 1 < len(wanted):
                following = wanted[at + 1]
                is_next = _is_same(letter.typed, following.typed) and (
                    following.word == wanted[at].word or bool(letter.gap)
                )
                is_repeat = not is_next and _is_same(letter.typed, run[place - 1].typed)
                at += not is_repeat or len(run) - place < len(wanted) - at
            aligned.append(letter._replace(word=wanted[at].word, meant=wanted[at].typed))
    return aligned


def _is_term(letters: list[_Letter], term: Term, blocks: bool, latin_post: bool) -> bool:
    words = [list(run) for _, run in groupby(letters, lambda letter: letter.word)]
    gaps = [letter.gap for letter in letters if letter.gap]
    for seen, word, meant_gap in zip(words, term.words, term.gaps, strict=True):
        if seen[0].gap.strip() != meant_gap.strip() or "\n" in seen[0].gap:
            is_pattern = len(gaps) > 1 and len(set(gaps)) == 1  # as in "Add. Me. On."
            if _SENTENCE_END.search(seen[0].gap) and not is_pattern:
                return False
            if not (blocks or _INSIDE_A_NAME.fullmatch(seen[0].gap)):
                return False
        if not (blocks or all(_INSIDE_A_NAME.fullmatch(letter.gap) for letter in seen[1:])):
            return False
        if not (_is_one_word(seen, word, len(gaps) + 1) and _stands_for(seen, word, latin_post)):
            return False
    glued = "".join(letter.typed for letter in letters)
    if is_quantity(glued):  # "455" is not "ass", nor "888" "88"
        return folded(glued) == folded("".join(term.words))
    glued = glued.lower()  # and "therapist" is not "the rapist"
    lost_spaces = not gaps and any(map(_SPACE.search, term.gaps))
    return not (lost_spaces and glued in english() and glued not in RUDE_WORDS)


def _is_one_word(letters: list[_Letter], word: str, pieces: int) -> bool:
    """Whether its gaps leave it one word. Spaces must part all letters, unlike in "pen is"."""
    gaps = [letter.gap for letter in letters[1:]]
    if UNSPACED.match(word):
        return not any(map(_PUNCTUATION.search, gaps)) or (len(set(gaps)) == 1 < len(gaps))
    if not any(map(_BETWEEN_WORDS.search, gaps)):
        return True
    return all(gaps) and "'" not in gaps and pieces >= FEWEST_SPACED_LETTERS


def _stands_for(letters: list[_Letter], word: str, latin_post: bool) -> bool:
    typed, word = "".join(letter.typed for letter in letters), folded(word)
    is_long = len(word) >= _LONG
    if _is_another_word(letters, typed, word):
        return False
    if len(typed) > len(word) and not (is_long or _STRETCHED.search(folded(typed))):
        return False
    changed = [letter for letter in letters if not _is_same(letter.typed, letter.meant)]
    if changed and typed.endswith("!"):
        return False
    # A short word that is all in another alphabet is real there, as "сор" is in Russian.
    is_all_changed = len(changed) == len(letters) and typed.isalpha()
    if is_all_changed and not is_long and is_latin(word[0]) != latin_post:
        return False
    takes_accents = is_long or word in RUDE_WORDS or (len(word) > 3 and word in english())
    for letter in changed:
        seen, meant = folded(letter.typed), folded(letter.meant)
        if not meant.isalpha():
            is_disguise = False
        elif not seen.isalpha() or _script_of(seen) != _script_of(meant):
            is_disguise = True
        elif {seen, meant} == {"i", "l"}:
            is_disguise = is_long or (letter.typed == "I" and typed.replace("I", "l").islower())
        else:
            is_disguise = takes_accents and (
                is_latin(seen) or unaccented(seen) == unaccented(meant)
            )
        if not is_disguise:
            return False
    return True


def _is_another_word(letters: list[_Letter], typed: str, word: str) -> bool:
    """Whether it is another English word, as "good" is beside "god", and "he'll" beside "hell"."""
    gaps = [letter.gap for letter in letters[1:]]
    if any(gaps) and not all(gaps):
        typed = letters[0].typed + "".join(letter.gap + letter.typed for letter in letters[1:])
    if folded(typed) == word or not (word.isascii() or typed.isascii()):
        return False
    read = _english_words(typed)
    if "".join(read) == word and (len(read) == 1 or len(word) >= _LONG):
        return False
    return bool(read) and all(piece in english() for piece in read)


def _is_same(left: str, right: str) -> bool:
    """Whether they differ only in case. Turkish "ı" and "i" differ, though both can become "I"."""
    return folded(left) == folded(right) or left == right.upper() or right == left.upper()


def _script_of(letter: str) -> str:
    return unicodedata.name(letter[0], "").partition(" ")[0]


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
    is_parted = left.endswith(terms.ZERO_WIDTH_SPACE), right.startswith(terms.ZERO_WIDTH_SPACE)
    left, typed, right = plain(left), plain(typed), plain(right)
    in_tag = left.startswith("#")
    before, after = _first(_LETTERS, left[::-1])[::-1], _first(_LETTERS, right)
    if not _are_one_word(before[-1:], typed[0], in_tag):
        before = ""
    is_particle = "가" <= typed[-1] <= "힣" and _KOREAN_PARTICLE.match(after)
    if is_particle or not _are_one_word(typed[-1], after[:1], in_tag):
        after = ""
    if before or after:  # zero-width spaces may stand for spaces, or may hide a word
        can_part = (is_parted[0] or not before) and (is_parted[1] or not after)
        return can_part and _parts_there(before, typed, after)
    if UNSPACED.match(typed):
        return True
    # A model reads one word in "don't", "cl@ss" and "cock-tail".
    alone, read = _english_words(typed), _english_words(left + typed + right)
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
    is_word = all(side in terms.SYMBOLS or _LETTERS.fullmatch(side) for side in left + right)
    return is_word and not (in_tag and left.islower() and right.isupper())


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
