"""A model of two stages: terms clear most passages, and an encoder reads the rest."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from upstander.schemas.card import NEWEST_CLEANING, CascadeCard, Cleaning, EncoderCard
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.features.weighting import highest
from upstander.scoring.models.encoder import Encoder, Tokenizer
from upstander.scoring.models.model import Doubles, FeatureRows, Scores, merge_spans
from upstander.scoring.models.term_model import Outputs, TermModel, strongest_words
from upstander.text.kernels.arrays import Flags, Floats, Indices
from upstander.text.languages.identifier import identify, main_languages
from upstander.text.normalising import normalise
from upstander.text.normalising.passages import Passages, passages_of
from upstander.text.words import split_words
from upstander.text.words.reader import LINK_MARK, MENTION_MARK

_MOST_DOUBLINGS = 4  # or enough padding would hide anything
_SEEN_BY_TERMS = -1.5  # a logit
_MOST_OF_A_PASSAGE = 0.75  # a larger window would say no more than the whole
_QUOTATION = re.compile('["“„«「].+["”“»」]', re.DOTALL)
_MARKS = {MENTION_MARK: "@", LINK_MARK: "http"}
_STYLES = str.maketrans("“”«»„‘’，、،؟？！。：।\n", '"""""\'\',,,??!.:..')
_NOT_PUNCTUATION = re.compile(r"""[^\s.,!?:;"'()]""")
_REPEATS = re.compile(r"([.,!?:;])[\s.]*\1[\s.,!?]*|\s+")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u9fff]")  # Thai, Lao, Japanese and Chinese
_LONGEST_GAP = 4


class EncoderText(NamedTuple):
    """`starts` says where each word begins in `text`, and `spans` where it was in the post."""

    text: str
    starts: list[int]
    spans: list[list[int]]

    def spans_of(self, offsets: list[tuple[int, int]]) -> Indices:
        """Where stretches of `text` were in the post: whole words, in a script that has spaces."""
        spans = []
        for start, end in offsets:
            word = max(bisect_left(self.starts, end) - 1, 0)
            first, last = self.spans[word]
            if _UNSPACED.search(self.text, start, end):
                shift = first - self.starts[word]
                first, last = (min(max(first, start + shift), last - 1), min(last, end + shift))
            spans.append((first, last))
        return np.array(spans, np.int64)


class Excerpt(NamedTuple):
    passage: int
    start: int
    end: int
    penalty: float = 0


class Rescored(NamedTuple):
    """The two stages' logits for one excerpt."""

    start: int
    logits: Doubles
    piece_logits: Floats
    text: EncoderText
    tokenizer: Tokenizer

    def evidence(self, output: int) -> Indices:
        """Spans of the passage, as `explain` gives them. A piece counts by its softmax share."""
        logits = self.piece_logits[:, output]
        spans = self.text.spans_of(self.tokenizer.offsets(self.text.text))
        return strongest_words(np.exp(logits - logits.max()), spans + self.start)


class Cascade:
    def __init__(self, bundle: Bundle, card: CascadeCard) -> None:
        self._card, self._cleaning = card, bundle.card.cleaning
        self._identifier = bundle.card.language_identifier
        self._first = TermModel(bundle)
        self._second = card.encoder and SecondStage(card.encoder, bundle)
        self._abusive = np.flatnonzero([*np.isin(bundle.card.classes, card.abusive_classes), True])
        self._stops_early = False

    def first_stage(self) -> Self:
        shortened = copy(self)
        shortened._stops_early = True
        return shortened

    def score(self, texts: Sequence[str], features: FeatureRows) -> Scores:
        """Score in four steps.

        1. Normalise the posts, and cut the long ones into passages.
        2. Give each passage its language and the first stage's logits.
        3. Send on those that the first stage cannot clear, or that are not all English.
        4. Give each post its passages' highest logits, less a penalty for its length.
        """
        normalised = normalise(texts)
        passages = passages_of(normalised.texts, self._card.passage_length)
        words = split_words(passages.texts, self._cleaning)
        languages = identify(passages.texts, words, self._identifier)
        passage_features = [*features, *(features[post] for post in passages.later)]
        first = self._first.batched_outputs(words, passage_features)

        logits, has_words = first.values.copy(), words.first[1:] > words.first[:-1]
        unread = ~languages.all_english
        rescored: dict[int, list[Rescored]] = {}
        needed = has_words & (self._second.needs(first, ~unread) if self._second else False)
        if self._second and needed.any() and not self._stops_early:
            rescored, skipped = self._second.read(passages, first, ~unread, needed)
            for row, results in rescored.items():
                logits[row] = np.max([result.logits for result in results], axis=0)
                unread[row] &= languages.codes[row] not in self._card.languages
            unread[skipped] = True

        tops, best = highest(logits, passages.posts, len(texts))
        if long := list(dict.fromkeys(passages.later)):
            # More passages are more chances of a false alarm, which the penalty evens out.
            lengths = np.array([[len(normalised.texts[post])] for post in long])
            doublings = np.log2((lengths / self._card.passage_length).clip(1, 2**_MOST_DOUBLINGS))
            tops[long] -= self._card.length_penalty * doublings
        scores = expit(tops)

        def explain(posts: Indices, classes: Indices) -> Indices:
            rows = best[posts, classes]
            # Terms point to words more sharply than the encoder does, where they saw the abuse.
            seen = languages.all_english[rows] & (first.values[rows, classes] >= _SEEN_BY_TERMS)
            by_terms = seen | np.array([row not in rescored for row in rows.tolist()], np.bool_)
            pairs = np.flatnonzero(by_terms)
            parts = [(pairs, first.explain(rows[pairs], classes[pairs]))]
            for pair in np.flatnonzero(~by_terms):
                excerpt = max(rescored[rows[pair]], key=lambda result: result.logits[classes[pair]])
                parts.append((np.array([pair]), excerpt.evidence(classes[pair])))
            found = merge_spans(parts)
            spans = found[:, 1:] + passages.starts[rows[found[:, :1]]]
            found[:, 1:] = normalised.original_spans(posts[found[:, 0]], spans)
            return found

        return Scores(
            by_class=scores[:, :-1],
            overall=scores.T[self._abusive].max(axis=0),
            unreadable=passages.totals(unread) | ~passages.totals(has_words),
            words=passages.totals(first.words),
            unknown_words=passages.totals(first.unknown_words),
            explain=explain,
            languages=main_languages(languages.codes, passages),
            second_stage=passages.totals(needed),
        )


class SecondStage:
    def __init__(self, card: EncoderCard, bundle: Bundle) -> None:
        self._card, self._arrays = card, bundle.arrays
        self._cleaning_version = bundle.card.cleaning.version
        self._gate_shifts = np.nan_to_num(np.array(card.gate_shifts, float), nan=-np.inf)

    @cached_property
    def _encoder(self) -> Encoder:
        """Slow to build. A classifier's warm-up asks for it, so only a small job goes without."""
        return Encoder(self._card, self._arrays)

    def needs(self, first: Outputs, english: Flags) -> Flags:
        """The passages that the first stage cannot clear, or that are not all English."""
        tops = (first.values + self._gate_shifts).max(axis=1)
        return np.asarray(~english | (tops >= self._card.exits[0].english_gate))

    def read(
        self, passages: Passages, first: Outputs, english: Flags, needed: Flags
    ) -> tuple[dict[int, list[Rescored]], Indices]:
        """Rescore the passages that need it, the most doubtful first.

        Also gives those that need it but are past their post's limit.
        """
        gate_logits = first.values + self._gate_shifts
        tops = gate_logits.max(axis=1)
        rows = np.flatnonzero(needed)
        rows = rows[np.lexsort((-tops[rows], passages.posts[rows]))]
        posts = passages.posts[rows]
        within = np.arange(len(rows)) - posts.searchsorted(posts) < self._card.most_passages
        chosen = rows[within]

        excerpts = [Excerpt(row, 0, len(passages.texts[row])) for row in chosen.tolist()]
        # Harmless words drown abusive ones, so the worst window is read alone too. Not so where
        # something is quoted: there the words round it may show a victim who asks for help.
        worst = chosen[tops[chosen] >= self._card.window_gate]
        spans = first.locate(worst, gate_logits[worst].argmax(axis=1))
        for row, (_, start, end) in zip(worst.tolist(), spans.tolist(), strict=True):
            text = passages.texts[row]
            if 0 < end - start < _MOST_OF_A_PASSAGE * len(text) and not _QUOTATION.search(text):
                excerpts.append(Excerpt(row, start, end, self._card.window_penalty))

        return self._rescore(excerpts, passages.texts, first.values, english), rows[~within]

    def _rescore(
        self, excerpts: list[Excerpt], passages: list[str], first_logits: Doubles, english: Flags
    ) -> dict[int, list[Rescored]]:
        shares, rows = np.array(self._card.shares), [excerpt.passage for excerpt in excerpts]

        def blended(index: int, logits: Doubles) -> Doubles:
            """A blend of the two stages, which beats either since their mistakes differ."""
            mixed = shares * logits + (1 - shares) * first_logits[rows[index]]
            return np.asarray(mixed - excerpts[index].penalty)

        def should_continue(index: int, number: int, logits: Doubles) -> bool:
            further = self._card.exits[number]
            gate = further.english_gate if english[rows[index]] else further.other_gate
            return gate is None or bool((blended(index, logits) + self._gate_shifts).max() >= gate)

        typed = [passages[row][start:end] for row, start, end, _ in excerpts]
        texts = encoder_texts(typed, english[rows].tolist(), self._cleaning_version)
        encoded = self._encoder.encode([text.text for text in texts], should_continue)
        rescored, tokenizer = defaultdict(list), self._encoder.tokenizer
        for index, (logits, by_piece) in enumerate(encoded):
            excerpt, text = excerpts[index], texts[index]
            result = Rescored(excerpt.start, blended(index, logits), by_piece, text, tokenizer)
            rescored[excerpt.passage].append(result)
        return dict(rescored)


def encoder_texts(
    texts: Sequence[str], english: Sequence[bool], cleaning_version: int = NEWEST_CLEANING
) -> list[EncoderText]:
    """Clean normalised texts, and join their words into the running text that the encoder reads.

    Only English has a dictionary to see through disguises with.
    """
    results = {}
    for is_english, language in ((True, "english"), (False, "other")):
        rows = [row for row in range(len(texts)) if english[row] == is_english]
        cleaning = Cleaning(version=cleaning_version, language=language)
        words = split_words([texts[row] for row in rows], cleaning)
        spellings, spans = words.spell(), words.spans.tolist()
        for row, (start, end) in zip(rows, pairwise(words.first.tolist()), strict=True):
            results[row] = _joined(texts[row], spellings[start:end], spans[start:end])
    return [results[row] for row in range(len(texts))]


def _joined(text: str, words: list[str], spans: list[list[int]]) -> EncoderText:
    """The words with their punctuation, since quotation marks tell a victim from an abuser."""
    joined, starts, done = "", [], 0
    for word, (start, end) in zip(words, spans, strict=True):
        gap = _punctuation(text[done:start][: 4 * _LONGEST_GAP])
        joined += (gap or " ") if joined else gap.lstrip()
        starts.append(len(joined))
        joined += _MARKS.get(word, word)
        done = end
    # The corpora's harmless posts end in a full stop more often, which must not excuse abuse.
    ending = _punctuation(text[done:][: 4 * _LONGEST_GAP]).rstrip(". ")
    return EncoderText(joined + ending, starts, spans)


@lru_cache(maxsize=4096)
def _punctuation(gap: str) -> str:
    plain = _NOT_PUNCTUATION.sub("", gap.replace("\n", "\n ").translate(_STYLES))
    return _REPEATS.sub(lambda run: f"{run[1] or ''} ", plain)[:_LONGEST_GAP]
