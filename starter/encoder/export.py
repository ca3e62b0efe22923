"""The trained encoder as the arrays of a bundle."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from starter.encoder.network import EXITS, EncoderNetwork, four_bit, vocabulary
from upstander.scoring.bundles.layout import LARGEST_LEVEL, PIECES, PREFIX

_LINEAR = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "mix": "attention.output.dense",
    "up": "intermediate.dense",
    "down": "output.dense",
}
_NORMS = {"attention": "attention.output.LayerNorm", "output": "output.LayerNorm"}


@torch.no_grad()
def encoder_arrays(network: EncoderNetwork) -> dict[str, NDArray[Any]]:
    words, embeddings = vocabulary(), network.body.embeddings
    levels, steps = four_bit(words.vectors)
    high, low = levels.to(torch.uint8).chunk(2, dim=1)
    tensors = {
        "log_probabilities": torch.tensor(words.log_probabilities),
        "piece_levels": high << 4 | low,
        "piece_steps": steps,
        "positions": embeddings.position_embeddings.weight
        + embeddings.token_type_embeddings.weight[0],
        "gain": embeddings.LayerNorm.weight,
        "shift": embeddings.LayerNorm.bias,
    }
    for number, layer in enumerate(network.body.encoder.layer):
        tensors |= {f"layer{number}.{name}": tensor for name, tensor in _layer(layer).items()}
    for depth, head in zip(EXITS, network.exits, strict=True):
        tensors |= {f"exit{depth}.weights": head.weight.T, f"exit{depth}.bias": head.bias}
    pieces = np.frombuffer("\n".join(words.pieces).encode(), np.uint8)
    return {PREFIX + name: tensor.detach().numpy() for name, tensor in tensors.items()} | {
        PIECES: pieces
    }


def _layer(layer: nn.Module) -> dict[str, Tensor]:
    tensors = {}
    for name, path in _LINEAR.items():
        linear = layer.get_submodule(path)
        scales = linear.weight.abs().amax(dim=1) / LARGEST_LEVEL
        tensors[f"{name}_weights"] = (linear.weight.T / scales).round().to(torch.int8).contiguous()
        tensors |= {f"{name}_scales": scales, f"{name}_bias": linear.bias}
    for name, path in _NORMS.items():
        norm = layer.get_submodule(path)
        tensors |= {f"{name}_gain": norm.weight, f"{name}_shift": norm.bias}
    return tensors
