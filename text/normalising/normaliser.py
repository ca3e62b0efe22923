"""Normalises a batch, by running each step on the posts that may need it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from upstander.text.kernels.arrays import Indices
from upstander.text.normalising import layout, letters, markup, prefilter
from upstander.text.normalising.edits import Changes, Step, apply

# Tags come before entities, so that "&lt;b&gt;" stays text. A repeated step undoes nesting.
STEPS: tuple[tuple[int, Step], ...] = (
    (prefilter.ANGLE_BRACKET, markup.remove_tags),
    (prefilter.ENTITY, markup.decode_entities),
    *[(prefilter.MOJIBAKE, letters.decode_mojibake)] * 3,
    (prefilter.SURROGATE, letters.replace_surrogates),
    (prefilter.ANGLE_BRACKET, markup.replace_discord_forms),
    (prefilter.MARKDOWN_LINK, markup.remove_link_targets),
    *[(prefilter.EMPHASIS, markup.remove_emphasis)] * 2,
    (prefilter.EMPHASIS, markup.remove_bold_in_words),
    (prefilter.STYLED_LETTER, letters.replace_styled_letters),
    (prefilter.STYLED_LETTER, letters.replace_regional_letters),
    (prefilter.STROKE, letters.replace_drawn_letters),
    (prefilter.AT_SIGNS, layout.remove_at_signs),
    (prefilter.LONE_WORDS, layout.join_lines),
    (prefilter.LONE_WORDS, layout.join_one_word_sentences),
    (prefilter.CAMEL_CASE, layout.split_camel_case),
    (prefilter.NO_SPACES, layout.split_sentences),
)


@dataclass(frozen=True)
class Normalised:
    """Normalised texts, with the way back to the original ones."""

    texts: list[str]
    _history: Sequence[Changes]

    def original_spans(self, posts: Indices, spans: Indices) -> Indices:
        """Where each span, a start and an end in `texts[post]`, lies in the original post."""
        posts, spans = np.asarray(posts, np.int64), np.array(spans, np.int64, order="C")
        if len(posts) != len(spans) or not ((posts >= 0) & (posts < len(self.texts))).all():
            raise ValueError("Each span needs the number of one of the posts.")
        for changes in reversed(self._history):
            changes.undo(posts, spans.reshape(-1, 2))
        return spans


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
    texts, signs, history = list(texts), prefilter.signs_in(texts), []
    for sign, step in STEPS if signs.any() else ():
        if posts := (signs & sign).nonzero()[0].tolist():
            changes = apply(step, texts, posts)
            if len(changes.rows):
                history.append(changes)
                changed = np.diff(changes.first).nonzero()[0].tolist()
                signs[changed] = prefilter.signs_in([texts[post] for post in changed])
    return Normalised(texts, history)
