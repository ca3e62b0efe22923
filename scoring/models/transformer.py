"""One layer of a BERT-style transformer, in 8-bit arithmetic on ONNX Runtime.

The graph is written here and a bundle gives only its numbers, so a bundle can name no file or
operator. A post's result does not depend on its batch: each row of activations is scaled by itself,
where ONNX Runtime's own quantising takes one scale for the batch.
"""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upstander.scoring.kernels.compiled import Floats
from upstander.scoring.models.onnx_graph import Graph

_CONSTANTS = {"step": np.array(0.007874016, np.float32), "zero": np.array(128, np.uint8)}
_SLOWER_WHEN_FUSED = ["SkipLayerNormFusion", "BiasGeluFusion"]


class Layer:
    """Takes and gives posts x pieces x width. Posts in one call have the same length."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], heads: int) -> None:
        # Without this, ONNX Runtime reports to Microsoft from the moment that it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more workers scale better than more threads
        options.enable_cpu_mem_arena = False  # or each layer would keep its largest batch's memory
        self._session = onnxruntime.InferenceSession(
            _layer(arrays, heads),
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=_SLOWER_WHEN_FUSED,
        )

    def __call__(self, states: Floats) -> Floats:
        result: Floats = self._session.run(None, {"states": states})[0]
        return result


def _layer(arrays: Mapping[str, NDArray[Any]], heads: int) -> bytes:
    graph = Graph({**arrays, **_CONSTANTS})
    node = graph.node

    def linear(inputs: str, name: str) -> str:
        largest = node("ReduceMax", node("Abs", inputs), axes=[-1])
        levels = node("QuantizeLinear", node("Div", inputs, largest), "step", "zero")
        weights, scales = f"{name}_weights", f"{name}_scales"
        sums = node("com.microsoft.MatMulIntegerToFloat", levels, weights, "step", scales, "zero")
        return node("Add", node("Mul", sums, largest), f"{name}_bias")

    def add_and_norm(states: str, change: str, name: str) -> str:
        sums = node("Add", states, change)
        return node("LayerNormalization", sums, f"{name}_gain", f"{name}_shift", epsilon=1e-12)

    projections = [linear("states", name) for name in ("query", "key", "value")]
    attended = node("com.microsoft.MultiHeadAttention", *projections, num_heads=heads)
    middle = add_and_norm("states", linear(attended, "mix"), "attention")
    active = node("com.microsoft.Gelu", linear(middle, "up"))
    result = add_and_norm(middle, linear(active, "down"), "output")
    return graph.serialised("states", result, ("posts", "pieces", "width"))
