"""Finding the model that a user names, with the thresholds that are in force for it."""

from pathlib import Path

from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.bundles.starters import CARDS, load_starter
from upstander.scoring.classifier import Classifier
from upstander.scoring.registry.store import Registry


def local_bundle(model: str | Path) -> Bundle | None:
    """The bundle that a folder or a starter's name names; None for what may be a version."""
    if isinstance(model, str) and model in CARDS:
        return load_starter(model)
    if isinstance(model, Path) or Path(model).exists() or not model.isalnum():
        return Bundle.load(Path(model))
    return None


def ensure_published(registry: Registry, model: str) -> str:
    """Publish the named model if the registry lacks it, and return its version."""
    bundle = local_bundle(model) or registry.fetch(model)
    if bundle.version not in registry.state().models:
        registry.publish(bundle)
    return bundle.version


def load_model(settings: Settings, model: str | Path | None = None) -> Classifier:
    """With no name: the registry's live model where Redis is configured, else the starter."""
    if model is None and settings.redis is None:
        model = "starter"
    if model is not None and (bundle := local_bundle(model)):
        return Classifier(bundle)
    if settings.redis is None:
        raise UpstanderError(
            f"There is no folder {model}; if it is a published version, set UPSTANDER_REDIS."
        )
    registry = Registry.open(settings)
    version = str(model or registry.live())
    bundle = registry.fetch(version)
    published = registry.state().models.get(version, bundle.card)
    return Classifier(bundle, published.thresholds)
