"""Finding the model that a user names, with the thresholds that are in force for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from schemas.errors import UpstanderError
from schemas.post import Features
from schemas.settings import Settings
from scoring.bundle import STARTER, Bundle
from scoring.judgement import Judgement
from scoring.registry import Registry
from scoring.scorer import Scorer


@dataclass(frozen=True)
class ServedModel:
    scorer: Scorer
    thresholds: Mapping[str, float]

    def judge(
        self,
        texts: Sequence[str],
        features: Sequence[Features | None] | None = None,
        *,
        evidence: bool = True,
    ) -> Judgement:
        return self.scorer.judge(texts, features, thresholds=self.thresholds, evidence=evidence)


def local_bundle(model: str | Path) -> Bundle | None:
    """The bundle that a folder or the word `starter` names; None for what may be a version."""
    if model == "starter":
        return Bundle.load(STARTER)
    if isinstance(model, Path) or Path(model).exists() or not model.isalnum():
        return Bundle.load(Path(model))
    return None


def load_model(settings: Settings, model: str | Path | None = None) -> ServedModel:
    """With no name: the registry's live model where Redis is configured, else the starter."""
    if model is None and settings.redis is None:
        model = "starter"
    if model is not None and (bundle := local_bundle(model)):
        return ServedModel(Scorer(bundle), bundle.card.thresholds)
    if settings.redis is None:
        raise UpstanderError(
            f"There is no folder {model}; if it is a published version, set UPSTANDER_REDIS."
        )
    registry = Registry.open(settings)
    version = str(model or registry.live())
    bundle = registry.fetch(version)
    published = registry.state().models.get(version, bundle.card)
    return ServedModel(Scorer(bundle), published.thresholds)
