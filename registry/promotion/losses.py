"""Comparing a candidate with the live model: on their classes, on clear cases and on pins."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from upstander.registry.promotion.suite import Kind
from upstander.schemas.classes import class_key, is_abuse
from upstander.schemas.policy import Policy
from upstander.schemas.post import Post
from upstander.schemas.registry import Example, PublishedModel
from upstander.scoring.classifier import Classifier

# Models trained on two samples of one corpus can differ on a third of a kind, so more is needed.
_CLEAR_SHARE = 0.4


@dataclass(frozen=True)
class Finding:
    """One sentence, with the posts that show it. Only a loss refuses a promotion."""

    sentence: str
    posts: Sequence[str] = ()
    is_loss: bool = True


def lost_classes(
    live: PublishedModel, candidate: PublishedModel, version: str, policy: Policy | None
) -> Iterator[Finding]:
    """The classes that flag now, in any community, and would not afterwards."""
    before, after = (
        (policy or Policy()).thresholds_in_force(model.classes, model.thresholds).values()
        for model in (live, candidate)
    )
    lost = {
        name: now[name]
        for now, then in zip(before, after, strict=True)
        for name in now
        if class_key(name) not in map(class_key, then)
    }
    own = {class_key(name): name for name in candidate.classes}
    if absent := [name for name in lost if class_key(name) not in own]:
        yield Finding(f"It has no class {', '.join(absent)}, which the live model flags.")
    for name in (name for name in lost if name not in absent):
        yield Finding(
            f"It has {name} turned off; turn it on with `upstander models thresholds "
            f'--model {version} "{own[class_key(name)]}={lost[name]:.4g}"`.'
        )


def lost_kinds(live: Classifier, candidate: Classifier, kinds: Sequence[Kind]) -> Iterator[Finding]:
    """The kinds of clear case in which the candidate is clearly worse."""
    for kind in kinds:
        before, after, unreadable = _answers(live, candidate, kind.examples)
        lost = [row for row in range(len(before)) if before[row] and not after[row]]
        # A foreign post that is marked unreadable is counted, audited and alerted on.
        silent = [row for row in lost if not (kind.foreign and unreadable[row])]
        drop, marked = sum(before) - sum(after), len(lost) - len(silent)
        sentence = (
            f"{kind.name.capitalize()}: it gets {sum(after)} of {len(after)} right, "
            f"and the live model {sum(before)}."
        )
        if drop - marked >= _CLEAR_SHARE * len(kind.examples):
            yield Finding(sentence, [kind.examples[row].text for row in silent])
        elif drop > 0 and marked:
            yield Finding(f"{sentence} It marks such posts as unreadable.", is_loss=False)


def lost_pins(
    live: Classifier | None, candidate: Classifier, pins: Mapping[str, Example]
) -> Iterator[Finding]:
    """Each pinned example that the live model gets right and the candidate wrong is a loss."""
    before, after, _ = _answers(live, candidate, list(pins.values()))
    posts = [f"{name}  {example.text}" for name, example in pins.items()]
    wrong = [(post, was) for post, was, now in zip(posts, before, after, strict=True) if not now]
    if lost := [post for post, was_right in wrong if was_right]:
        sentence = f"it gets {len(lost)} of {len(pins)} wrong that the live model gets right."
        yield Finding(f"Pinned examples: {sentence}", lost)
    if still := [post for post, was_right in wrong if not was_right]:
        sentence = f"it gets {len(still)} of {len(pins)} wrong, which is no worse than now."
        yield Finding(f"Pinned examples: {sentence}", still, is_loss=False)


def _answers(
    live: Classifier | None, candidate: Classifier, examples: Sequence[Example]
) -> tuple[list[bool], list[bool], list[bool]]:
    """Whether each model gets each example right, and whether the candidate can't read it."""
    models = [candidate, live] if live else [candidate]
    shared = set.intersection(*({*map(class_key, model.thresholds_in())} for model in models))
    posts = [
        Post(example.text, features=example.features, community=example.community)
        for example in examples
    ]
    judged = [model.judge(posts, evidence=False) for model in models]
    right = [
        [
            _is_right(example, decision.classes, shared)
            for example, decision in zip(examples, judgement.decisions(), strict=True)
        ]
        for judgement in judged
    ]
    before = right[1] if live else [False] * len(examples)
    return before, right[0], judged[0].unreadable.tolist()


def _is_right(example: Example, flagged: Sequence[str], shared: set[str]) -> bool:
    """A class that both models flag must be named. For any other, a flag of its sort will do."""
    if not example.classes:
        return not flagged
    if named := shared.intersection(map(class_key, example.classes)):
        return named <= set(map(class_key, flagged))
    return set(map(is_abuse, example.classes)) <= set(map(is_abuse, flagged))
