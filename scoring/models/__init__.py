"""Models, which give posts their scores and leave the deciding to the thresholds."""

from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.models.adapted import Adapted, Correction
from upstander.scoring.models.cascade import Cascade
from upstander.scoring.models.model import Model
from upstander.scoring.models.term_model import TermModel


def build_model(bundle: Bundle) -> Model:
    """The kind of model that the bundle's card describes."""
    if (adaptation := bundle.card.adaptation) and (base := bundle.base):
        return Adapted(build_model(base), Correction(bundle, adaptation))
    cascade = bundle.card.cascade
    return Cascade(bundle, cascade) if cascade else TermModel(bundle)
