"""Finds the words that drove a score: each term's value times the score's slope along it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from upstander.scoring.features.blocks import Block
from upstander.scoring.features.weighting import Found, Rows
from upstander.scoring.features.windows import Windows
from upstander.text.cleaning import Words
from upstander.text.kernels.compiled import Floats, Indices, between, compiled
from upstander.text.kernels.keys import MISSING
from upstander.text.kernels.simd import dot

MOST_WORDS = 6
WEAKEST = 0.3  # as a share of the strongest word's contribution


class Queries(NamedTuple):
    """One for each class that flagged a post, about the window where it scored highest."""

    windows: Indices
    starts: Indices  # the window's first word
    first: Indices  # where its words begin among the contributions, and then their number
    slopes: Floats


def queries_for(windows: Windows, chosen: Indices, slopes: Floats) -> Queries:
    starts = windows.starts[chosen]
    first = np.concatenate([[0], np.cumsum(windows.ends[chosen] - starts)])
    return Queries(chosen, starts, first, slopes)


def strongest_spans(
    words: Words,
    queries: Queries,
    blocks: Sequence[tuple[Block, Found, Rows, Floats]],
) -> Indices:
    """Rows of query, start and end, given each block with its terms and their weights."""
    contributions = np.zeros(queries.first[-1], np.float32)
    for block, found, rows, weights in blocks:
        terms = block.card.terms
        run = terms.ngrams[0] if terms.unit == "word" else 0
        scratch = np.empty(len(weights) + 1, np.float32)
        _add_contributions(contributions, queries, found, rows, weights, scratch, run)
    return _strongest(contributions, queries.first, queries.starts, words.spans)


def strongest_words(contributions: Floats, spans: Indices) -> Indices:
    """Rows of start and end, for one text whose words have these contributions and spans."""
    return _strongest(contributions, np.array([0, len(spans)]), np.array([0]), spans)[:, 1:]


@compiled
def _add_contributions(
    contributions: Floats,
    queries: Queries,
    found: Found,
    rows: Rows,
    weights: Floats,
    term_contributions: Floats,
    shortest_run: int,
) -> None:
    """A term's contribution is shared among its occurrences, and among the words of a run."""
    windows, starts, first_contributions, slopes = queries
    values, columns, first_entries, counts, _ = rows
    found_columns, owners, first_found = found
    term_contributions[MISSING] = 0
    for query in range(len(windows)):
        window = windows[query]
        for entry in between(first_entries[window], first_entries[window + 1]):
            slope = dot(slopes, query, weights, columns[entry])
            term_contributions[columns[entry]] = slope * values[entry] / np.float32(counts[entry])
        start, own = starts[query], first_contributions[query]
        end = start + first_contributions[query + 1] - own
        for at in between(first_found[start], first_found[end]):
            word = owners[at]
            run = shortest_run + np.int64(at) - first_found[word] if shortest_run else 1
            share = term_contributions[found_columns[at]] / np.float32(run)
            for earlier in range(run):
                contributions[own + max(word - earlier - start, 0)] += share


@compiled
def _strongest(
    contributions: Floats, first: Indices, starts: Indices, word_spans: Indices
) -> Indices:
    spans = np.empty((len(starts) * MOST_WORDS, 3), np.int64)
    count = 0
    for query in range(len(starts)):
        own, stop = first[query], first[query + 1]
        floor = 0.0
        for _ in range(MOST_WORDS):
            best, highest = -1, floor
            for place in range(own, stop):
                if contributions[place] > highest:
                    best, highest = place, np.float64(contributions[place])
            if best < 0:
                break
            floor = floor or WEAKEST * highest
            contributions[best] = -np.inf  # chosen
        for place in range(own, stop):
            if contributions[place] == -np.inf:
                word = starts[query] + place - own
                joins = count > 0 and spans[count - 1, 0] == query
                if not (joins and word_spans[word, 0] <= spans[count - 1, 2] + 1):
                    spans[count, 0], spans[count, 1] = query, word_spans[word, 0]
                    count += 1
                spans[count - 1, 2] = word_spans[word, 1]
    return spans[:count]
