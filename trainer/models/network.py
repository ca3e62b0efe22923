"""The MLPs, in torch. Their input stays sparse."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Adam

from upstander.scoring.bundles.bundle import Dense
from upstander.trainer.dataset import RowIndices
from upstander.trainer.jobs import ProgressCallback
from upstander.trainer.models.interface import FittedEstimator, Probabilities, TrainingSet, link
from upstander.trainer.models.network_settings import NetworkSettings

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
        later = [(step.weight.T, step.bias) for step in self.rest if isinstance(step, nn.Linear)]
        layers = [(self.weight, self.bias), *later]
        return [(weight.detach().numpy(), bias.detach().numpy()) for weight, bias in layers]


def fit_network(
    settings: NetworkSettings, training_set: TrainingSet, seed: int, progress: ProgressCallback
) -> FittedEstimator:
    with _reproducibly(seed):
        network = _Mlp(training_set.matrix.shape[1], training_set.outputs, settings)
        training = _Training(network, settings, training_set, np.random.default_rng(seed))
        training.first_stage(progress)
        training.second_stage(progress)

    def probabilities(matrix: csr_matrix) -> Probabilities:
        return link(network.logits(matrix).double().numpy(), training_set.output)

    return FittedEstimator(probabilities, Dense(network.layers(), training_set.output))


@dataclass(frozen=True)
class _Training:
    network: _Mlp
    settings: NetworkSettings
    data: TrainingSet
    random: np.random.Generator

    def first_stage(self, progress: ProgressCallback) -> None:
        """Fit every layer to a subset in which the classes are equally common."""
        settings, strata = self.settings, self.data.strata
        members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
        # One rare class among several must not shrink the others' share to a handful of rows.
        size = settings.subset or median_low(map(len, members))
        subset = np.hstack([np.resize(self.random.permutation(rows), size) for rows in members])
        optimiser = self._adam(settings.first_learning_rate)
        for epoch in range(settings.first_epochs):
            progress("Fitting a balanced subset", epoch, settings.first_epochs)
            self._epoch(optimiser, self.random.permutation(subset), np.ones(len(strata)))

    def second_stage(self, progress: ProgressCallback) -> None:
        """Fit the layers that are not frozen to all rows, and keep the best epoch."""
        network, settings = self.network, self.settings
        network.requires_grad_(not settings.freeze)
        network.rest[-1].requires_grad_(True)
        optimiser = self._adam(settings.learning_rate)
        weights = self.data.row_weights(balanced=settings.class_weights)
        best, best_epoch, kept = None, 0, network.state_dict()
        for epoch in range(settings.epochs):
            progress("Fitting all rows", epoch, settings.epochs)
            self._epoch(optimiser, self.random.permutation(len(weights)), weights)
            score = self._validation_score()
            if best is None or score > best:
                best, best_epoch, kept = score, epoch, deepcopy(network.state_dict())
            elif epoch - best_epoch == settings.patience:
                break
        network.load_state_dict(kept)

    def _adam(self, rate: float) -> Adam:
        free = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        return Adam(free, rate, weight_decay=self.settings.weight_decay, fused=True)

    def _epoch(self, optimiser: Adam, order: RowIndices, weights: NDArray[np.float64]) -> None:
        self.network.train()
        batch = min(self.settings.batch, max(len(order) // _MIN_STEPS, 1))
        for start in range(0, len(order), batch):
            rows = order[start : start + batch]
            losses = _losses(self.network(self.data.matrix[rows]), self.data, rows)
            optimiser.zero_grad()
            torch.autograd.backward((losses * torch.from_numpy(weights[rows])).mean())
            optimiser.step()

    def _validation_score(self) -> tuple[int, float]:
        """The true positives if `keep_best` is recall, then the negated loss. Higher is better."""
        held = self.data.validation or self.data
        logits = self.network.logits(held.matrix)
        flagged = link(logits.double().numpy(), held.output)[:, : held.truth.shape[1]] >= 0.5
        recalled = int((flagged & held.truth).sum()) if self.settings.keep_best == "recall" else 0
        return recalled, -float(_losses(logits, held, slice(None)).mean())


def _losses(logits: Tensor, data: TrainingSet, rows: RowIndices | slice) -> Tensor:
    if data.output == "softmax":
        return functional.cross_entropy(logits, torch.tensor(data.strata[rows]), reduction="none")
    truth = torch.tensor(data.truth[rows], dtype=torch.float32)
    return functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean(dim=1)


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
