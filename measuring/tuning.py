"""Tuning a model's thresholds on a labelled sample, and what the change would do to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from upstander.measuring.figures import ConfusionMatrix, any_abuse
from upstander.measuring.thresholds import ALL, Target, ThresholdChoice, choose_thresholds
from upstander.schemas.classes import abuse_among, calls_for_help, class_key, is_abuse
from upstander.schemas.errors import UpstanderError

_ALTERNATIVE_RATES = (0.001, 0.005, 0.01, 0.02, 0.05)

Decide: TypeAlias = Callable[
    [NDArray[np.float64], Sequence[str], Mapping[str, float]], NDArray[np.bool_]
]
"""The decision step: from scores, their classes and thresholds to which classes flag each post."""


@dataclass(frozen=True)
class TuningSample:
    """`scores` and `truth` are posts by classes. A uniform sample has no `weights`."""

    classes: Sequence[str]
    scores: NDArray[np.float64]
    truth: NDArray[np.bool_]
    abusive: NDArray[np.bool_]
    weights: NDArray[np.float64] | None

    @classmethod
    def of(
        cls,
        classes: Sequence[str],
        scores: NDArray[np.float64],
        labels: Sequence[Sequence[str]],
        weights: Sequence[float] | None,
    ) -> Self:
        """In a model with one class, that class stands for all abuse, whatever its label."""
        abusive = np.array([bool(abuse_among(label)) for label in labels])
        named = [{class_key(name) for name in label} for label in labels]
        truth = np.array([[class_key(name) in label for name in classes] for label in named])
        truth = abusive[:, None] if len(classes) == 1 and is_abuse(classes[0]) else truth
        return cls(classes, scores, truth, abusive, None if weights is None else np.array(weights))

    @property
    def names_classes(self) -> bool:
        """Whether the labels say which class is in a post, and not only that it is abusive."""
        return bool(any_abuse(self.truth, self.classes).sum() >= self.abusive.sum() / 2)

    def choose(self, target: Target, classes: Sequence[str]) -> ThresholdChoice:
        columns = [self.classes.index(name) for name in classes]
        return choose_thresholds(
            target,
            classes,
            self.scores[:, columns],
            self.truth[:, columns],
            abusive=self.abusive,
            weights=self.weights,
        )

    def outcomes(
        self, thresholds: Mapping[str, float], decide: Decide, base_rate: float | None = None
    ) -> dict[str, ConfusionMatrix]:
        """For `ALL` and each class that the labels name, on traffic with this base rate."""
        weights = np.ones(len(self.abusive)) if self.weights is None else self.weights
        share = float(np.average(self.abusive, weights=weights))
        if base_rate is not None and 0 < share < 1:
            scales = np.where(self.abusive, base_rate / share, (1 - base_rate) / (1 - share))
            weights = weights * scales
        over = decide(self.scores, self.classes, thresholds)
        found = {ALL: ConfusionMatrix.of(self.abusive, any_abuse(over, self.classes), weights)}
        for column, name in enumerate(self.classes):
            if self.names_classes or not is_abuse(name):
                found[name] = ConfusionMatrix.of(self.truth[:, column], over[:, column], weights)
        return found


@dataclass(frozen=True)
class Tuning:
    """New thresholds for `classes`, beside the `current` ones. Nothing has been applied."""

    sample: TuningSample
    target: Target
    classes: Sequence[str]
    current: Mapping[str, float]
    choice: ThresholdChoice

    @property
    def thresholds(self) -> dict[str, float]:
        """Those of every class, after the change."""
        return {**self.current, **self.choice.thresholds}

    @property
    def card_note(self) -> str:
        return f"The thresholds were tuned for {self.target}; any figures are from before that."

    def require_target_met(self) -> None:
        if unmet := [name for name in self.classes if name not in self.choice.thresholds]:
            raise UpstanderError(
                f"No threshold meets the target for {', '.join(unmet)}, so nothing was changed; "
                "ease the target, or choose the other classes with --class."
            )

    def before_and_after(
        self, decide: Decide
    ) -> dict[str, tuple[ConfusionMatrix, ConfusionMatrix]]:
        """The sample's outcomes, for `ALL` and for each tuned class that its labels name."""
        before, after = (
            self.sample.outcomes(thresholds, decide, self.target.base_rate)
            for thresholds in (self.current, self.thresholds)
        )
        return {name: (before[name], after[name]) for name in (ALL, *self.classes) if name in after}

    def alternatives(self, decide: Decide) -> dict[float, ConfusionMatrix]:
        """The outcomes of other overall false-alarm targets, where the sample is large enough."""
        if calls_for_help(self.classes):
            return {}
        found = {}
        for rate in _ALTERNATIVE_RATES:
            target = replace(self.target, kind="false_alarm_rate", value=rate, overall=True)
            choice = self.sample.choose(target, abuse_among(self.thresholds) or self.classes)
            if choice.thresholds and not choice.notes:
                found[rate] = self.sample.outcomes(choice.thresholds, decide, target.base_rate)[ALL]
        return found


def tune(
    sample: TuningSample, current: Mapping[str, float], target: Target, classes: Sequence[str] = ()
) -> Tuning:
    """Choose thresholds for these classes, or else for all the kinds of abuse that are on.

    If the labels don't name the model's classes, the target becomes an overall one. Every class
    of abuse that is on shares an overall target. A call for help is tuned apart, and by name.
    """
    classes = classes if abuse_among(sample.classes) else sample.classes
    if call := next((name for name in classes if not is_abuse(name)), None):
        if abuse_among(classes):
            raise UpstanderError(f"{call} is not abuse; tune it apart from the other classes.")
        if not sample.truth[:, sample.classes.index(classes[0])].any():
            raise UpstanderError(f"No post is labelled {call}; label those that are, to tune it.")
        target = replace(target, overall=False, base_rate=None)
        return Tuning(sample, target, classes, current, sample.choose(target, classes))
    if not sample.names_classes:
        target = replace(target, overall=True)
    on = abuse_among(current)
    wanted = [*classes, *on] if target.overall else classes
    tuned = list(dict.fromkeys(wanted or on or abuse_among(sample.classes)))
    return Tuning(sample, target, tuned, current, sample.choose(target, tuned))


def match_classes(names: Sequence[str], classes: Sequence[str]) -> list[str]:
    """The model's classes that a user's names stand for, in any letter case."""
    known = {class_key(name): name for name in classes}
    if unknown := [name for name in names if class_key(name) not in known]:
        raise UpstanderError(
            f"The model has no class {unknown[0]!r}; choose from {', '.join(known.values())}."
        )
    return [known[class_key(name)] for name in names]
