"""Finds the words that drove a score: each term's value times the score's slope along it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scoring.blocks import Block
from scoring.cleaning import Words
from scoring.compiled import Floats, Indices, between, compiled
from scoring.keys import MISSING
from scoring.lanes import dot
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
        scratch = np.empty(len(weights) + 1, np.float32)
        _add_pulls(pulls, questions, found, rows, weights, scratch, run)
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
    windows, starts, first_pulls, slopes = questions
    values, columns, first_entries, counts = rows
    found_columns, owners, first_found = found
    term_pulls[MISSING] = 0
    for question in range(len(windows)):
        window = windows[question]
        for entry in between(first_entries[window], first_entries[window + 1]):
            slope = dot(slopes, question, weights, columns[entry])
            term_pulls[columns[entry]] = slope * values[entry] / np.float32(counts[entry])
        start, own = starts[question], first_pulls[question]
        end = start + first_pulls[question + 1] - own
        for at in between(first_found[start], first_found[end]):
            word = owners[at]
            run = shortest_run + np.int64(at) - first_found[word] if shortest_run else 1
            share = term_pulls[found_columns[at]] / np.float32(run)
            for earlier in range(run):
                pulls[own + max(word - earlier - start, 0)] += share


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
