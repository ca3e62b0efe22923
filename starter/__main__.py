"""Rebuilds the starter model: `python -m starter`."""

import hashlib
import random

import numpy as np
import pandas as pd
import torch

from starter import card
from starter.calibration import calibrated, figures, reference
from starter.features import Features, choose_features
from starter.labels import CLASSES, OUTPUTS
from starter.lessons import lessons
from starter.meanings import meanings
from starter.network import Network, Settings, fit
from starter.targets import targets_for
from upstander.schemas.cleaning import Cleaning
from upstander.scoring.bundles.assembly import Dense, assemble
from upstander.scoring.bundles.bundle import STARTER, Bundle
from upstander.scoring.cleaning import clean
from upstander.scoring.features.blocks import matrix
from upstander.terminal import out

SEED = 0


def main() -> None:
    torch.set_num_threads(1)  # more threads add in another order, and give another model
    posts = lessons(random.Random(SEED))
    # A derived row repeats a post, and would let a rare word pass for a common one.
    features = choose_features(posts.text[~posts.derived & ~posts.held_out].tolist())
    bundle = finished(trained(posts[~posts.held_out], features), posts[posts.held_out])
    bundle.save(STARTER)
    out.print(f"Wrote the starter model {bundle.version} to {STARTER}.")


def trained(posts: pd.DataFrame, features: Features) -> Bundle:
    parts, known = torch.from_numpy(features.parts), torch.from_numpy(meanings(features.vocabulary))
    torch.manual_seed(SEED)
    network = Network(parts, known, len(OUTPUTS), Settings())
    fit(
        network, matrix(clean(posts.text.tolist(), Cleaning()), features.blocks), targets_for(posts)
    )
    (first, bias), *later = network.layers()
    return assemble(
        Dense([(first.astype(np.float16), bias), *later], "sigmoid+overall"),
        features.blocks,
        name="starter",
        classes=CLASSES,
        thresholds=card.THRESHOLDS,
        window=card.WINDOW,
        by_sentence=True,
        data_digest=hashlib.sha256(posts.to_csv().encode()).hexdigest(),
        seed=SEED,
        credits=card.CREDITS,
        notes=card.NOTES,
    )


def finished(bundle: Bundle, held_out: pd.DataFrame) -> Bundle:
    """Half of the held-out rows calibrate it, and the public rows of the other half measure it."""
    bundle, rest = calibrated(bundle, held_out[::2]), held_out[1::2]
    everyday = rest.text[rest.source.isin(["goemotions", "wiki-context"])].tolist()
    return bundle.with_card(
        validation=figures(bundle, rest[~rest.source.str.startswith("written")]),
        reference=reference(bundle, everyday),
    )


if __name__ == "__main__":
    main()
