"""A draft policy: the form's changes to it, its listings, and its effect on reviewed cases."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import unified_diff
from itertools import islice
from typing import NamedTuple

import numpy as np
import tomlkit

from upstander.cases.database import Database
from upstander.cases.search import recently_reviewed
from upstander.schemas.classes import class_key
from upstander.schemas.decision import Prediction
from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.scoring.deciding import decide
from upstander.scoring.policy_changes import Example, PolicyChanges
from upstander.scoring.results import Judgement

THRESHOLD = "threshold:"  # and then a class, as the name of a box

_CONTEXT = 2
_EDITS = {" ": ("same", ""), "-": ("removed", "−"), "+": ("added", "+"), "@": ("same", "⋮")}
_MOST_LINES, _LONGEST_LINE = 200, 1_000
_MOST_COMPARED = 2_000  # the comparison's time can grow with the square of this

# The clock is read between batches, so each is small. The second stage is hundreds of times slower.
_BATCH_CHARACTERS, _RESCORING_COST = 20_000, 50


def apply_form(text: str, boxes: Mapping[str, str], classes: Sequence[str]) -> str:
    r"""Write the form's terms and thresholds into a valid policy, keeping its comments.

    >>> boxes = {"block": " zorblax ", "threshold:insult": "0,5"}
    >>> print(apply_form('block = ["a"] # ours\n', boxes, ["insult"]).strip())
    block = ["a", "zorblax"] # ours
    <BLANKLINE>
    [thresholds]
    insult = 0.5
    """
    given = {name: value.strip() for name, value in boxes.items() if value.strip()}
    terms = {kind: given[kind] for kind in ("allow", "block") if kind in given}
    thresholds = {name: given[THRESHOLD + name] for name in classes if THRESHOLD + name in given}
    if not (terms or thresholds):
        return text
    document = tomlkit.parse(text.removeprefix("\ufeff"))
    for kind, lines in terms.items():
        known = document.setdefault(kind, [])
        for term in filter(None, map(str.strip, lines.splitlines())):
            if term not in known:
                known.append(term)
    for name, typed in thresholds.items():
        table = document.setdefault("thresholds", {})
        written = next((key for key in table if class_key(key) == class_key(name)), name)
        table[written] = _threshold(typed)
    return tomlkit.dumps(document)


def _threshold(typed: str) -> float | str:
    try:
        return float(typed.replace(",", "."))
    except ValueError:
        return typed.casefold()


class Line(NamedTuple):
    kind: str  # its style: same, added, removed or wrong
    margin: str
    text: str


def around_mistake(text: str, message: str) -> list[Line]:
    """The lines around the one that the parser's `message` names."""
    if not (found := re.search(r", line (\d+):", message)):
        return []
    wrong = int(found[1])
    return [
        Line("wrong" if number == wrong else "same", str(number), line[:_LONGEST_LINE])
        for number, line in enumerate(text.split("\n"), 1)
        if abs(number - wrong) <= _CONTEXT
    ]


def difference(old: str, new: str) -> list[Line]:
    r"""The lines that differ between two texts.

    >>> [line.margin + line.text for line in difference("a\nb", "a\nc")]
    ['a', '−b', '+c']
    """
    before, after = old.splitlines(), new.splitlines()
    if max(len(before), len(after)) > _MOST_COMPARED:
        had, has = set(before), set(after)
        edits = [f"-{line}" for line in before if line not in has]
        edits += [f"+{line}" for line in after if line not in had]
    else:
        edits = list(unified_diff(before, after, n=_CONTEXT))[3:]  # without its headings
    lines = [Line(*_EDITS[edit[0]], "" if edit[0] == "@" else edit[1:]) for edit in edits]
    shown = [line._replace(text=line.text[:_LONGEST_LINE]) for line in islice(lines, _MOST_LINES)]
    left_out = len(lines) - len(shown)
    return shown + [Line("same", "⋮", f"and {left_out:,} more lines")] * bool(left_out)


class Reviewed(NamedTuple):
    post: Post  # with its case's id
    prediction: Prediction  # as it was made then
    needed_a_flag: bool

    def is_scored_by(self, model: Classifier) -> bool:
        """Whether its stored scores are this model's, for its whole text."""
        was_cut = any(rule.kind == "allow" for rule in self.prediction.rules)
        return self.prediction.model == model.version and not was_cut


@dataclass
class Preview:
    needed: PolicyChanges = field(default_factory=PolicyChanges)
    harmless: PolicyChanges = field(default_factory=PolicyChanges)
    out_of_time: bool = False

    @property
    def posts(self) -> int:
        return self.needed.posts + self.harmless.posts

    @property
    def examples(self) -> list[tuple[bool, Example]]:
        """Each with whether it needed a flag. A text that was posted many times is shown once."""
        kinds = (True, self.needed), (False, self.harmless)
        return [
            (needed, example)
            for needed, changes in kinds
            for example in {shown.text: shown for shown in changes.examples}.values()
        ]


def reviewed_posts(store: Database, most: int) -> Iterator[Reviewed]:
    """The reviewed cases that have a text, with the latest verdict first."""
    for case in recently_reviewed(store, most):
        if case.text is not None and case.decision and case.verdict:
            features = case.decision.features
            post = Post(case.text, case.id, community=case.community, features=features)
            yield Reviewed(post, case.decision, bool(case.verdict.classes))


def preview(
    cases: Iterable[Reviewed], before: Classifier, after: Classifier, seconds: float
) -> Preview:
    """Judge each case under both policies, so that a newer model's effect is left out."""
    found, deadline = Preview(), time.monotonic() + seconds
    for batch in _batches(cases, before):
        if found.posts and time.monotonic() > deadline:
            found.out_of_time = True
            break
        for changes, needed in ((found.needed, True), (found.harmless, False)):
            if group := [case for case in batch if case.needed_a_flag is needed]:
                posts = [case.post for case in group]
                changes.add(posts, _judge(before, group), _judge(after, group))
    return found


def _judge(model: Classifier, cases: Sequence[Reviewed]) -> Judgement:
    """Judge as a worker would, but stored scores stand in for the second stage where they hold."""
    quick = model.first_stage().judge([case.post for case in cases], evidence=False)
    scores, again = quick.scores.copy(), []
    for row in np.flatnonzero(quick.second_stage).tolist():
        if cases[row].is_scored_by(model) and not (quick.findings and quick.findings.allowed[row]):
            scores[row] = [cases[row].prediction.scores[name] for name in model.classes]
        else:
            again.append(row)
    if again:
        scores[again] = model.judge([cases[row].post for row in again], evidence=False).scores
    return replace(quick, scores=scores, over=decide(scores, model.classes, quick.post_thresholds))


def _batches(cases: Iterable[Reviewed], model: Classifier) -> Iterator[list[Reviewed]]:
    batch: list[Reviewed] = []
    cost = 0
    for case in cases:
        batch.append(case)
        cost += len(case.post.text) * (1 if case.is_scored_by(model) else _RESCORING_COST)
        if cost > _BATCH_CHARACTERS:
            yield batch
            batch, cost = [], 0
    if batch:
        yield batch
