"""Of whom each English word is said, and whether it is negated.

This is what tells "you are a loser" from "I am a loser" and from "you are not a loser".
"""

from functools import cache

import numpy as np

from upstander.text.cleaning.words import CLAUSE, SENTENCE, Words
from upstander.text.kernels.compiled import Kinds, compiled
from upstander.text.kernels.keys import KeyTable, word_keys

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


def contexts_of(words: Words) -> Kinds:
    table, roles = _roles()
    return _follow(roles[table.find(words.keys)], words.breaks)


def describe(context: int) -> str:
    subject = _SUBJECT_NAMES[context % NEGATED]
    flags = ("not" if context & NEGATED else "", "at you" if context & AIMED_AT_READER else "")
    return ", ".join(filter(None, (subject, *flags)))


@cache
def _roles() -> tuple[KeyTable, Kinds]:
    """The last role is that of a missing word."""
    return KeyTable(word_keys(ROLES)), np.array([*ROLES.values(), NOBODY], np.uint8)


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
