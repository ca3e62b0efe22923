"""A fitted correction, before it has thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from upstander.schemas.abuse import abuse_among
from upstander.schemas.card import Adaptation, Ceiling
from upstander.scoring.bundles.assembly import Dense, assemble
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.models.adapted import Correction, Taught
from upstander.trainer.adapting.base import Base
from upstander.trainer.adapting.regression import Weights
from upstander.trainer.adapting.tasks import THREAT, Task, general_class
from upstander.trainer.data.dataset import Dataset
from upstander.trainer.features.inputs import Inputs


@dataclass(frozen=True)
class Draft:
    """`shifts` are added to the logits of the classes that they name."""

    base: Base
    inputs: Inputs
    weights: Mapping[Task, Weights]
    languages: tuple[str, ...]
    shifts: Mapping[str, float] = field(default_factory=dict)
    ceilings: Mapping[str, Ceiling] = field(default_factory=dict)

    def taught(self, data: Dataset) -> Taught:
        """Scored as a worker would, with the columns in the order of the rows' classes."""
        bundle = self.bundle(name="draft", thresholds={})
        correction = Correction(bundle, self._adaptation)
        taught = correction.taught(self.base.scores(data), data.texts, data.features)
        order = list(map(self.classes.index, data.classes))
        return taught._replace(scores=taught.scores[:, order])

    def bundle(self, **card_fields: Any) -> Bundle:
        base, inputs, fitted = self.base.classifier.bundle, self.inputs, self.weights.values()
        weights = np.hstack([each.of_inputs for each in fitted]) * inputs.scales[:, None]
        bias = np.hstack([each.bias for each in fitted])
        bias += [self.shifts.get(name, 0) for name in self.classes]
        # The card lists the base's columns too, so that whoever scores a post passes them.
        named = {column.name for column in inputs.columns}
        inherited = tuple(column for column in base.card.columns if column.name not in named)
        weights = np.pad(weights, ((0, sum(len(one.inputs) for one in inherited)), (0, 0)))
        return assemble(
            Dense([(weights, bias)], "sigmoid"),
            inputs.blocks,
            base,
            adaptation=self._adaptation,
            classes=self._adaptation.classes,
            cleaning=inputs.cleaning,
            columns=inputs.columns + inherited,
            credits=base.card.credits,
            **card_fields,
        )

    @property
    def classes(self) -> list[str]:
        return [name for task in self.weights for name in task.classes]

    @property
    def _adaptation(self) -> Adaptation:
        of_base_logits = np.hstack([each.of_base_logits for each in self.weights.values()])
        kept = list(self.base.thresholds)
        if general_class(self.classes):
            # It holds the base's overall score, in which only learnt terms could hide a threat.
            has_terms = any(each.of_inputs.any() for each in self.weights.values())
            kept = [name for name in kept if name == THREAT and has_terms]
        return Adaptation(
            base=self.base.classifier.bundle.card,
            base_version=self.base.classifier.version,
            taught=dict(zip(self.classes, of_base_logits.T.tolist(), strict=True)),
            exclusive=next((task.classes for task in self.weights if len(task.classes) > 1), ()),
            overall=tuple(abuse_among(dict.fromkeys([*kept, *self.classes]))),
            ceilings=dict(self.ceilings),
            languages=self.languages,
        )
