"""The MLPs, in torch. Their input stays sparse."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from torch import Tensor, nn
from torch.nn import functional

from upstander.scoring.bundles.assembly import Dense
from upstander.trainer.models.interface import FittedEstimator, Probabilities, TrainingSet, link
from upstander.trainer.models.network_settings import NetworkSettings
from upstander.trainer.progress import ProgressCallback

_MIN_STEPS = 8  # in an epoch, so that a small file is not one batch


class _Mlp(nn.Module):
    def __init__(self, inputs: int, outputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        first = nn.Linear(inputs, settings.hidden[0])
        self.weight = nn.Parameter(first.weight.detach().T.contiguous())
        self.bias = first.bias
        self.rest = nn.Sequential()
        widths = pairwise((*settings.hidden, outputs))
        for dropout, (before, after) in zip(settings.dropouts, widths, strict=True):
            self.rest.extend([nn.ReLU(), nn.Dropout(dropout), nn.Linear(before, after)])

    def forward(self, matrix: csr_matrix) -> Tensor:
        sums = functional.embedding_bag(
            torch.tensor(matrix.indices, dtype=torch.int64),
            self.weight,
            torch.tensor(matrix.indptr[:-1], dtype=torch.int64),
            mode="sum",
            per_sample_weights=torch.tensor(matrix.data, dtype=torch.float32),
        )
        logits: Tensor = self.rest(sums + self.bias)
        return logits

    @torch.no_grad()
    def logits(self, matrix: csr_matrix) -> Tensor:
        return self.eval().forward(matrix)

    def layers(self) -> list[tuple[NDArray[np.float32], NDArray[np.float32]]]:
        later = [(each.weight.T, each.bias) for each in self.rest if isinstance(each, nn.Linear)]
        layers = [(self.weight, self.bias), *later]
        return [(weight.detach().numpy(), bias.detach().numpy()) for weight, bias in layers]


def fit_network(
    settings: NetworkSettings, training_set: TrainingSet, seed: int, progress: ProgressCallback
) -> FittedEstimator:
    random = np.random.default_rng(seed)
    with _reproducibly(seed):
        network = _Mlp(training_set.matrix.shape[1], training_set.outputs, settings)
        _first_stage(network, settings, training_set, random, progress)
        _second_stage(network, settings, training_set, random, progress)

    def probabilities(matrix: csr_matrix) -> Probabilities:
        return link(network.logits(matrix).double().numpy(), training_set.output)

    return FittedEstimator(probabilities, Dense(network.layers(), training_set.output))


def _first_stage(
    network: _Mlp,
    settings: NetworkSettings,
    training_set: TrainingSet,
    random: np.random.Generator,
    progress: ProgressCallback,
) -> None:
    members = [
        np.flatnonzero(training_set.strata == each) for each in np.unique(training_set.strata)
    ]
    # One rare class among several must not shrink the others' share to a handful of rows.
    sizes = sorted(map(len, members))
    size = settings.subset or sizes[(len(sizes) - 1) // 2]
    subset = np.concatenate([np.resize(random.permutation(rows), size) for rows in members])
    optimiser = _adam(network, settings.first_learning_rate, settings)
    weights = np.ones(len(training_set.strata))
    for epoch in range(settings.first_epochs):
        progress("Fitting a balanced subset", epoch, settings.first_epochs)
        _epoch(
            network, optimiser, training_set, random.permutation(subset), weights, settings.batch
        )


def _second_stage(
    network: _Mlp,
    settings: NetworkSettings,
    training_set: TrainingSet,
    random: np.random.Generator,
    progress: ProgressCallback,
) -> None:
    network.requires_grad_(not settings.freeze)
    network.rest[-1].requires_grad_(True)
    optimiser = _adam(network, settings.learning_rate, settings)
    weights = training_set.row_weights(balanced=settings.class_weights)

    best, best_epoch, kept = None, 0, network.state_dict()
    for epoch in range(settings.epochs):
        progress("Fitting all rows", epoch, settings.epochs)
        _epoch(
            network,
            optimiser,
            training_set,
            random.permutation(len(weights)),
            weights,
            settings.batch,
        )
        score = _validation_score(network, training_set.validation or training_set, settings)
        if best is None or score > best:
            best, best_epoch, kept = score, epoch, deepcopy(network.state_dict())
        elif epoch - best_epoch == settings.patience:
            break
    network.load_state_dict(kept)


def _adam(network: _Mlp, rate: float, settings: NetworkSettings) -> torch.optim.Adam:
    free = [parameter for parameter in network.parameters() if parameter.requires_grad]
    return torch.optim.Adam(free, rate, weight_decay=settings.weight_decay, fused=True)


def _epoch(
    network: _Mlp,
    optimiser: torch.optim.Adam,
    training_set: TrainingSet,
    order: NDArray[np.intp],
    weights: NDArray[np.float64],
    batch: int,
) -> None:
    network.train()
    batch = min(batch, max(len(order) // _MIN_STEPS, 1))
    for start in range(0, len(order), batch):
        rows = order[start : start + batch]
        losses = _losses(network(training_set.matrix[rows]), training_set, rows)
        optimiser.zero_grad()
        torch.autograd.backward((losses * torch.from_numpy(weights[rows])).mean())
        optimiser.step()


def _losses(logits: Tensor, training_set: TrainingSet, rows: NDArray[np.intp] | slice) -> Tensor:
    if training_set.output == "softmax":
        return functional.cross_entropy(
            logits, torch.tensor(training_set.strata[rows]), reduction="none"
        )
    truth = torch.tensor(training_set.truth[rows], dtype=torch.float32)
    return functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean(dim=1)


def _validation_score(
    network: _Mlp, validation: TrainingSet, settings: NetworkSettings
) -> tuple[int, float]:
    """Higher is better: the true positives if `keep_best` is recall, then the negated loss."""
    logits = network.logits(validation.matrix)
    true_positives = (
        link(logits.double().numpy(), validation.output)[:, : validation.truth.shape[1]] >= 0.5
    )
    recalled = (
        int((true_positives & validation.truth).sum()) if settings.keep_best == "recall" else 0
    )
    return recalled, -float(_losses(logits, validation, slice(None)).mean())


@contextmanager
def _reproducibly(seed: int) -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # sums over several threads would vary with the machine
    torch.set_flush_denormal(True)  # weight decay leaves tiny numbers, which are very slow
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
