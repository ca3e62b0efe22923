"""The models that ship in the package. They share a folder, and the first stage's arrays."""

from pathlib import Path

from upstander.scoring.bundles.bundle import CARD, Bundle

FOLDER = Path(__file__).parents[1] / "starter"
CARDS = {"starter": CARD, "starter-fast": "fast.json"}


def load_starter(name: str = "starter") -> Bundle:
    return Bundle.load(FOLDER, CARDS[name])
