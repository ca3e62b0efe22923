"""Finds the words that drove a score: each term's value times the score's slope along it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scoring.blocks import Block
from scoring.cleaning import Words
from scoring.compiled import Floats, Indices, compiled
from scoring.keys import MISSING
from scoring.weighing import Found, Rows
from scoring.windows import Windows

MOST_WORDS = 6
WEAKEST = 0.3  # as a share of the strongest word's pull


class Questions(NamedTuple):
    """One for each class that flagged a post: why, in the window where it scored highest?"""

    windows: Indices
    starts: Indices  # the window's first word
    first: Indices  # where its words begin among the pulls, and then their number
    slopes: Floats


def questions_for(windows: Windows, chosen: Indices, slopes: Floats) -> Questions:
    starts = windows.starts[chosen]
    first = np.concatenate([[0], np.cumsum(windows.ends[chosen] - starts)])
    return Questions(chosen, starts, first, slopes)


def strongest_spans(
    words: Words,
    questions: Questions,
    blocks: Sequence[tuple[Block, Found, Rows, Floats]],
) -> Indices:
    """Rows of question, start and end, given each block with its terms and their weights."""
    pulls = np.zeros(questions.first[-1], np.float32)
    for block, found, rows, weights in blocks:
        terms = block.card.terms
        run = terms.ngrams[0] if terms.unit == "word" else 0
        _add_pulls(pulls, questions, found, rows, weights, np.empty(len(weights), np.float32), run)
    return _strongest(pulls, questions, words.spans)


@compiled
def _add_pulls(
    pulls: Floats,
    questions: Questions,
    found: Found,
    rows: Rows,
    weights: Floats,
    term_pulls: Floats,
    shortest_run: int,
) -> None:
    """A term's pull is shared among its occurrences, and among the words of a run."""
    for question, window in enumerate(questions.windows):
        for entry in range(rows.first[window], rows.first[window + 1]):
            column, slope = rows.columns[entry], np.float32(0)
            for unit in range(weights.shape[1]):
                slope += weights[column, unit] * questions.slopes[question, unit]
            term_pulls[column] = slope * rows.values[entry] / rows.counts[entry]
        own = questions.first[question]
        for place in range(own, questions.first[question + 1]):
            word = questions.starts[question] + place - own
            for at in range(found.first[word], found.first[word + 1]):
                if found.columns[at] != MISSING:
                    run = shortest_run + at - found.first[word] if shortest_run else 1
                    for sharer in range(max(own, place - run + 1), place + 1):
                        pulls[sharer] += term_pulls[found.columns[at]] / run


@compiled
def _strongest(pulls: Floats, questions: Questions, word_spans: Indices) -> Indices:
    spans = np.empty((len(questions.windows) * MOST_WORDS, 3), np.int64)
    count = 0
    for question in range(len(questions.windows)):
        own, stop = questions.first[question], questions.first[question + 1]
        floor = 0.0
        for _ in range(MOST_WORDS):
            best, highest = -1, floor
            for place in range(own, stop):
                if pulls[place] > highest:
                    best, highest = place, pulls[place]
            if best < 0:
                break
            floor = floor or WEAKEST * highest
            pulls[best] = -np.inf  # chosen
        for place in range(own, stop):
            if pulls[place] == -np.inf:
                word = questions.starts[question] + place - own
                joins = count > 0 and spans[count - 1, 0] == question
                if not (joins and word_spans[word, 0] <= spans[count - 1, 2] + 1):
                    spans[count, 0], spans[count, 1] = question, word_spans[word, 0]
                    count += 1
                spans[count - 1, 2] = word_spans[word, 1]
    return spans[:count]
