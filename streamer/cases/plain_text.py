"""A post as a reviewer should read it: its words, and not its HTML."""

from collections.abc import Sequence

import numpy as np

from upstander.schemas.decision import Span


def readable(text: str, evidence: Sequence[Span] = ()) -> tuple[str, list[Span]]:
    """The text with no tags or entities, and the evidence moved to match. Disguises stay.

    >>> readable("<p>a &amp; <b>fool</b></p>", [Span(start=14, end=18, class_="insult")])
    ('a & fool', [Span(start=4, end=8, class_='insult')])
    """
    if "<" not in text and "&" not in text:
        return text, list(evidence)
    from upstander.scoring.normalising import edits, tags  # slow to import

    texts = [text]
    history = [edits.apply(step, texts, [0]) for step in (tags.remove_tags, tags.decode_entities)]
    if texts[0] == text or not evidence:
        return texts[0], list(evidence)
    # Where each character came from.
    origins = np.arange(len(texts[0]))[:, None] + np.array([0, 1])
    for changes in reversed(history):
        changes.undo(np.zeros(len(origins), np.int64), origins)
    spans = []
    for span in evidence:
        inside = (origins[:, 1] > span.start) & (origins[:, 0] < span.end)
        edges = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2)
        spans += [span.model_copy(update={"start": a, "end": b}) for a, b in edges.tolist()]
    return texts[0], spans
