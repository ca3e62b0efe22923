"""Fine-tunes the encoder in rounds, and keeps a checkpoint after each."""

import random
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from rich.progress import track
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from starter import CACHE, SEED
from starter.data.rows import all_rows
from starter.encoder.network import EncoderNetwork, vocabulary
from starter.encoder.outputs import encoder_inputs
from starter.labels import targets_and_weights
from upstander.scoring.models.encoder import Tokenizer
from upstander.terminal import err

CHECKPOINT = CACHE / "encoder.pt"
ROUNDS = 11
RATE, EXIT_RATE = 8e-5, 1e-3
# Pieces. Longer rows are left out whatever their label, or length would become a sign of it.
LONGEST = 92
_PIECES_OF_A_BATCH, _BATCHES_OF_A_STEP = 640, 3
_EXIT_WEIGHTS = torch.tensor([0.6, 0.4, 1.0])
# How many rows of each source a round draws. A small source comes round several times.
ROWS_OF_A_ROUND = {
    "jigsaw": 1300, "wiki-context": 350, "civil": 900, "civil sentences": 600, "davidson": 400,
    "dynahate": 900, "measuring-hate-speech": 800, "hatexplain": 300, "implicit-hate": 450,
    "hatemoji": 250, "madlibs": 80, "edos": 500, "reddit-misogyny": 150, "convabuse": 250,
    "goemotions": 1400, "toxichat": 270, "paradetox": 600, "dialect": 60, "distress": 120,
    "multi-jigsaw2020-val": 600, "pt-toldbr": 1200, "de-germeval2018": 650, "de-gahd": 350,
    "fr-mlma": 200, "ar-mlma": 200, "ar-mpold": 330, "pl-poleval2019": 330, "zh-cold": 450,
    "ko-beep": 660, "ko-curse": 460, "ja-inspection": 40, "multi-tatoeba": 1100, "multi-ntrex": 250,
    "templates": 2000, "written": 7000, "listed words": 2000, "buried": 2600, "chat": 1300,
    "identities": 300, "reports": 130, "typos": 120, "fragments": 200,
}  # fmt: skip


def trained_encoder() -> EncoderNetwork:
    torch.manual_seed(SEED)
    network = EncoderNetwork()
    groups = [{"params": network.body.parameters()}, {"params": network.exits.parameters()}]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    done = 0
    if CHECKPOINT.exists():
        done, weights, state = torch.load(CHECKPOINT, weights_only=True)
        network.load_state_dict(weights)
        optimiser.load_state_dict(state)
    for number in range(done, ROUNDS):
        _train_round(network, optimiser, number)
        part = CHECKPOINT.with_suffix(".part")
        torch.save((number + 1, network.state_dict(), optimiser.state_dict()), part)
        part.replace(CHECKPOINT)
    return network


def _train_round(network: EncoderNetwork, optimiser: torch.optim.Optimizer, number: int) -> None:
    rows = _rows_of_round(number)
    tokenizer = Tokenizer(vocabulary().pieces, vocabulary().log_probabilities)
    pieces = list(map(tokenizer.ids, encoder_inputs(rows)))
    lengths = np.array([len(post) for post in pieces])
    targets, weights = map(torch.from_numpy, targets_and_weights(rows))
    batches = list(_batches(np.flatnonzero(lengths <= LONGEST), lengths))
    random.Random(number).shuffle(batches)

    starts = range(0, len(batches), _BATCHES_OF_A_STEP)
    for start in track(starts, f"Encoder, round {number + 1} of {ROUNDS}", console=err):
        progress = (number + start / len(batches)) / ROUNDS
        for group, rate in zip(optimiser.param_groups, (RATE, EXIT_RATE), strict=True):
            group["lr"] = rate * min(progress / 0.02 + 0.01, 1, (1 - progress) / 0.6)
        step = batches[start : start + _BATCHES_OF_A_STEP]
        with torch.autocast("cpu", torch.bfloat16):
            logits = [network([pieces[row] for row in batch]) for batch in step]
        chosen = np.concatenate(step)
        _loss(torch.cat(logits, dim=1), targets[chosen], weights[chosen]).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()


def _rows_of_round(number: int) -> pd.DataFrame:
    rows = all_rows().query("not held_out").sample(frac=1, random_state=SEED)
    sources = dict(iter(rows.groupby("source")))
    parts = (
        sources[name].iloc[np.arange(number * count, (number + 1) * count) % len(sources[name])]
        for name, count in ROWS_OF_A_ROUND.items()
    )
    return pd.concat(parts, ignore_index=True).sample(frac=1, random_state=number)


def _batches(rows: np.ndarray, lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Rows of like length go together, so that little is padding."""
    rows = rows[np.argsort(-lengths[rows], kind="stable")]
    while len(rows):
        batch, rows = np.split(rows, [_PIECES_OF_A_BATCH // lengths[rows[0]]])
        yield batch


def _loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The early exits learn half from the labels, and half from the last exit."""
    early = (targets + logits[-1].detach().sigmoid()) / 2
    wanted = torch.stack([early] * (len(logits) - 1) + [targets])
    errors = binary_cross_entropy_with_logits(logits, wanted, weights, reduction="none")
    return errors.sum(dim=(1, 2)) @ _EXIT_WEIGHTS / 200
