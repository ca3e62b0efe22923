"""Lists the keys of the terms in cleaned posts: word n-grams, character n-grams or contexts.

A word's context is of whom it is said, and whether it is negated. That is what tells "you are a
loser" from "I am a loser" and from "you are not a loser". It is for English only.
"""

import numpy as np

from upstander.schemas.card import Terms
from upstander.scoring.features.weighting import Found
from upstander.text.kernels.arrays import Codes, Flags, Indices, Keys, Kinds
from upstander.text.kernels.keys import SEED, KeyTable, extend, mix, word_keys
from upstander.text.kernels.loops import between, compiled
from upstander.text.words import CLAUSE, SENTENCE, Words

_SPACE = np.uint32(ord(" "))
# A word's context is one of the subjects, plus either or both of the flags.
NOBODY, WRITER, READER, OTHERS, THING = range(5)
NEGATED, AIMED_AT_READER = 8, 16
CONTEXTS = 32
_SUBJECT_NAMES = ("", "I", "you", "they", "it")
NEGATION, TURN = 5, 6
NEGATION_REACH, AIM_REACH = 5, 2
ROLES = {
    word: role
    for role, words in {
        WRITER: "i i'm im i've ive i'd i'll ill imma ima myself we we're we'll we've",
        READER: """you u ya yu youu yew you're youre your ur you've youve you'll youll you'd yours
            yourself urself yourselves y'all yall""",
        OTHERS: "he she they he's hes she's shes they're theyre him her them his their",
        THING: "it it's its that's thats this",
        NEGATION: """not never no nobody noone nor neither cannot ain't aint aren't arent isn't
            isnt wasn't wasnt weren't werent don't dont doesn't doesnt didn't didnt won't wont
            wouldn't wouldnt shouldn't shouldnt can't cant couldn't couldnt haven't havent""",
        TURN: "but just only and because cause cuz",
    }.items()
    for word in words.split()
}
_ROLE_WORDS = KeyTable(word_keys(ROLES))
_ROLE_AT = np.array([*ROLES.values(), NOBODY], np.uint8)  # the last is that of a missing word


def occurrences_of(words: Words, terms: Terms, skipped: Flags | None = None) -> Found:
    if skipped is None:
        skipped = np.zeros(len(words.keys), np.bool_)
    if terms.unit == "word":
        return _word_ngrams(words.keys, words.breaks, skipped, *terms.ngrams)
    if terms.unit == "char":
        return _char_ngrams(words.letters, words.spellings, skipped, *terms.ngrams)
    return _in_context(words.keys, contexts_of(words), skipped)


def spell_terms(words: Words, terms: Terms, places: Indices, ranks: Indices) -> list[str]:
    """Spell, for each word in `places`, the one of its terms that has that rank."""
    shortest, longest = terms.ngrams
    if terms.unit == "context":
        contexts = map(describe, contexts_of(words)[places].tolist())
        return list(map("{} ({})".format, words.spell(places), contexts))
    if terms.unit == "word":
        sizes = (shortest + ranks).tolist()
        runs = [words.spell((places - earlier).clip(0)) for earlier in range(longest)]
        return [" ".join(run[size - 1 :: -1]) for size, *run in zip(sizes, *runs, strict=True)]
    names = []
    for word, rank in zip(words.spell(places), ranks.tolist(), strict=True):
        padded, start = f" {word} ", 0
        while rank >= (here := min(longest, len(padded) - start) - shortest + 1):
            start, rank = start + 1, rank - here
        names.append(padded[start : start + shortest + rank])
    return names


@compiled
def _word_ngrams(words: Keys, breaks: Kinds, skipped: Flags, shortest: int, longest: int) -> Found:
    room = len(words) * (longest - shortest + 1) + 1
    keys, owners = np.empty(room, np.uint64), np.empty(room, np.int64)
    first = np.empty(len(words) + 1, np.int64)
    count = first[0] = np.uint64(0)
    length = 0  # of the sentence so far
    for word in range(len(words)):
        length = length * (breaks[word] != SENTENCE) + 1
        key = words[word]
        for size in range(1, longest + 1):
            if size > 1:
                key = mix(extend(mix(key), words[max(word - size + 1, 0)]))
            # Written always and kept by counting it: a branch here would often be mispredicted.
            keys[count], owners[count] = key, word
            count += np.uint64((shortest <= size) & (size <= length) & (not skipped[word]))
        first[word + 1] = count
    return Found(keys[:count], owners[:count], first)


@compiled
def _char_ngrams(
    letters: Codes, spellings: Indices, skipped: Flags, shortest: int, longest: int
) -> Found:
    room = widest = 0
    for word in range(len(spellings)):
        width = (spellings[word, 1] - spellings[word, 0] + 2) * (not skipped[word])
        room, widest = room + width, max(widest, width)
    room = room * (longest - shortest + 1) + 1
    keys, owners = np.empty(room, np.uint64), np.empty(room, np.int64)
    first, padded = np.empty(len(spellings) + 1, np.int64), np.full(widest, _SPACE)
    count = first[0] = np.uint64(0)
    for word in range(len(spellings)):
        if not skipped[word]:
            width = spellings[word, 1] - spellings[word, 0] + 2
            for at in range(width - 2):
                padded[at + 1] = letters[spellings[word, 0] + at]
            padded[width - 1] = _SPACE
            for start in range(width - shortest + 1):
                key = SEED
                for place in between(start, start + shortest - 1):
                    key = extend(key, padded[place])
                for place in between(start + shortest - 1, min(start + longest, width)):
                    key = extend(key, padded[place])
                    keys[count], owners[count], count = key, word, count + np.uint64(1)
        first[word + 1] = count
    for term in between(0, first[-1]):  # by itself, this takes several at a time
        keys[term] = mix(keys[term])
    return Found(keys[:count], owners[:count], first)


@compiled
def _in_context(words: Keys, contexts: Kinds, skipped: Flags) -> Found:
    keys, owners = np.empty(len(words), np.uint64), np.empty(len(words), np.int64)
    first = np.empty(len(words) + 1, np.int64)
    count = first[0] = np.uint64(0)
    for word in range(len(words)):
        keys[count], owners[count] = mix(extend(words[word], np.uint32(contexts[word]))), word
        count += np.uint64((contexts[word] != NOBODY) & (not skipped[word]))
        first[word + 1] = count
    return Found(keys[:count], owners[:count], first)


def contexts_of(words: Words) -> Kinds:
    return _follow(_ROLE_AT[_ROLE_WORDS.find(words.keys)], words.breaks)


def describe(context: int) -> str:
    subject = _SUBJECT_NAMES[context % NEGATED]
    flags = ("not" if context & NEGATED else "", "at you" if context & AIMED_AT_READER else "")
    return ", ".join(filter(None, (subject, *flags)))


@compiled
def _follow(roles: Kinds, breaks: Kinds) -> Kinds:
    contexts = np.empty(len(roles), np.uint8)
    subject = negated_for = 0
    for word in range(len(roles)):
        role = roles[word]
        subject *= breaks[word] != SENTENCE
        negated_for *= breaks[word] < CLAUSE
        contexts[word] = subject + NEGATED * (negated_for > 0)
        negated_for = NEGATION_REACH if role == NEGATION else (negated_for - 1) * (role != TURN)
        subject += ((role > NOBODY) & (role <= THING)) * (role - subject)
    aimed_for = 0
    for word in range(len(roles) - 1, -1, -1):
        contexts[word] += AIMED_AT_READER * (aimed_for > 0)
        aimed_for = AIM_REACH if roles[word] == READER else aimed_for - 1
        aimed_for *= breaks[word] < CLAUSE
    return contexts
