"""Runs each step on the posts that may need it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np

from upstander.text.kernels.compiled import Indices
from upstander.text.normalising import encoding, layout, letters, markdown, screening, tags
from upstander.text.normalising.edits import Changes, Step, apply

# Tags come before entities, so that "&lt;b&gt;" stays text. A repeated step undoes nesting.
STEPS: tuple[tuple[int, Step], ...] = (
    (screening.ANGLE_BRACKET, tags.remove_tags),
    (screening.ENTITY, tags.decode_entities),
    *[(screening.MOJIBAKE, encoding.decode_mojibake)] * 3,
    (screening.SURROGATE, encoding.replace_surrogates),
    (screening.ANGLE_BRACKET, markdown.replace_discord_forms),
    (screening.MARKDOWN_LINK, markdown.remove_link_targets),
    *[(screening.EMPHASIS, markdown.remove_emphasis)] * 2,
    (screening.EMPHASIS, markdown.remove_bold_in_words),
    (screening.STYLED_LETTER, letters.replace_styled_letters),
    (screening.STYLED_LETTER, letters.replace_regional_letters),
    (screening.STROKE, letters.replace_drawn_letters),
    (screening.AT_SIGNS, layout.remove_at_signs),
    (screening.LONE_WORDS, layout.join_lines),
    (screening.LONE_WORDS, layout.join_one_word_sentences),
    (screening.CAMEL_CASE, layout.split_camel_case),
    (screening.NO_SPACES, layout.split_sentences),
)


@dataclass(frozen=True)
class Normalised:
    texts: list[str]
    _places: Indices  # each post's place among those that the steps saw, or else -1
    _changes: Sequence[Changes]

    def original_spans(self, posts: Indices, spans: Indices) -> Indices:
        """Where each span, a start and an end in `texts[post]`, lies in the original post."""
        posts, spans = np.asarray(posts, np.int64), np.array(spans, np.int64, order="C")
        if len(posts) != len(spans) or not ((posts >= 0) & (posts < len(self.texts))).all():
            raise ValueError("Each span needs the number of one of the posts.")
        if not self._changes:
            return spans
        edited = np.flatnonzero((self._places >= 0)[posts])
        places, own = self._places[posts[edited]], spans[edited]
        for changes in reversed(self._changes):
            changes.undo(places, own.reshape(-1, 2))
        spans[edited] = own
        return spans

    def replacing(self, posts: Sequence[int], other: "Normalised") -> "Normalised":
        """With the posts of `other` in the places of these."""
        texts, places = list(self.texts), self._places.copy()
        own, others = (int(one._places.max(initial=-1)) + 1 for one in (self, other))
        for post, text, place in zip(posts, other.texts, other._places.tolist(), strict=True):
            texts[post], places[post] = text, -1 if place < 0 else own + place
        changes = [
            Changes(np.pad(first[: count + 1], padding, "edge"), rows)
            for one, count, padding in ((self, own, (0, others)), (other, others, (own, 0)))
            for first, rows in one._changes
        ]
        return Normalised(texts, places, changes)


class Prepared(list[str]):
    """Texts as they were written, which carry what `normalise` made of them for the next reader."""

    def __init__(self, texts: Sequence[str], normalised: Normalised) -> None:
        super().__init__(texts)
        self.normalised = normalised


def normalise(texts: Sequence[str]) -> Normalised:
    """Undo markup, wrong encodings and odd layout. Case, punctuation and accents stay.

    >>> normalise(["<p>You arenâ€™t <b>la</b>te</p>"]).texts
    ['You aren’t late']
    """
    if isinstance(texts, Prepared):
        return texts.normalised
    texts, signs = list(texts), screening.signs_in(texts)
    posts, places = signs.nonzero()[0].tolist(), np.full(len(texts), -1)
    if not posts:
        return Normalised(texts, places, ())
    own = [texts[post] for post in posts]
    history = _run_steps(own, signs[posts])
    for place, post in enumerate(posts):
        texts[post], places[post] = own[place], place
    return Normalised(texts, places, history)


def _run_steps(texts: list[str], signs: Indices) -> list[Changes]:
    """Edit the texts in place."""
    history, each, last, changed = [], signs.tolist(), None, list[int]()
    present = reduce(or_, each)
    for sign, step in STEPS:
        if not present & sign:
            continue
        # A repeated step has nothing new to find in a post that it left as it was.
        posts = changed if step is last else range(len(texts))
        changes = apply(step, texts, [post for post in posts if each[post] & sign])
        last, changed = step, []
        if len(changes.rows):
            history.append(changes)
            changed = np.flatnonzero(np.diff(changes.first)).tolist()
            again = screening.signs_in([texts[post] for post in changed]).tolist()
            for post, own in zip(changed, again, strict=True):
                each[post], present = own, present | own
    return history
