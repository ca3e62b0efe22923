"""One layer of a BERT-style transformer, in 8-bit arithmetic on ONNX Runtime.

The graph is written here and a bundle gives only its numbers, so a bundle can name no file or
operator. A post's result does not depend on its batch: each row of activations is scaled by itself,
where ONNX Runtime's own quantising takes one scale for the batch.
"""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upstander.scoring.models.onnx_graph import Graph
from upstander.text.kernels.compiled import Floats

_CONSTANTS: dict[str, NDArray[Any]] = {
    "step": np.array(0.007874016, np.float32),
    "zero": np.array(128, np.uint8),
}
_PROJECTIONS = ("query", "key", "value")
_SLOWER_WHEN_FUSED = ["SkipLayerNormFusion", "BiasGeluFusion"]


class Layer:
    """Takes and gives pieces x width, for texts that follow one another with no padding.

    Only attention sees each text apart. The rest takes all pieces at once, which is faster.
    """

    def __init__(self, arrays: Mapping[str, NDArray[Any]], heads: int) -> None:
        constants = {**arrays, **_CONSTANTS}
        self._before, self._after = _projections(Graph(constants)), _rest(Graph(constants))
        self._attention = _attention(heads)

    def __call__(self, states: Floats, lengths: Sequence[int]) -> Floats:
        projections, parts, start = self._before(states), [], 0
        for length, texts in groupby(lengths):
            end = start + length * len(list(texts))
            own = (one[start:end].reshape(-1, length, one.shape[1]) for one in projections)
            parts.append(self._attention(*own)[0].reshape(end - start, -1))
            start = end
        return self._after(states, np.concatenate(parts))[0]


class _Session:
    def __init__(self, graph: Graph, given: Sequence[str], results: Sequence[str]) -> None:
        # Without this, ONNX Runtime reports to Microsoft from the moment that it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more workers scale better than more threads
        options.enable_cpu_mem_arena = False  # or each layer would keep its largest batch's memory
        self._given, self._results = given, results
        self._session = onnxruntime.InferenceSession(
            graph.serialised(given, results),
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=_SLOWER_WHEN_FUSED,
        )

    def __call__(self, *inputs: Floats) -> list[Floats]:
        return list(self._session.run(self._results, dict(zip(self._given, inputs, strict=True))))


def _projections(graph: Graph) -> _Session:
    return _Session(graph, ["states"], [_linear(graph, "states", name) for name in _PROJECTIONS])


@cache
def _attention(heads: int) -> _Session:
    """For texts of one length. It has no weights, so all layers share it."""
    graph = Graph({})
    attended = graph.node("com.microsoft.MultiHeadAttention", *_PROJECTIONS, num_heads=heads)
    return _Session(graph, _PROJECTIONS, [attended])


def _rest(graph: Graph) -> _Session:
    middle = _add_and_norm(graph, "states", _linear(graph, "attended", "mix"), "attention")
    active = graph.node("com.microsoft.Gelu", _linear(graph, middle, "up"))
    result = _add_and_norm(graph, middle, _linear(graph, active, "down"), "output")
    return _Session(graph, ["states", "attended"], [result])


def _linear(graph: Graph, inputs: str, name: str) -> str:
    node = graph.node
    largest = node("ReduceMax", node("Abs", inputs), axes=[-1])
    levels = node("QuantizeLinear", node("Div", inputs, largest), "step", "zero")
    weights, scales = f"{name}_weights", f"{name}_scales"
    sums = node("com.microsoft.MatMulIntegerToFloat", levels, weights, "step", scales, "zero")
    return node("Add", node("Mul", sums, largest), f"{name}_bias")


def _add_and_norm(graph: Graph, states: str, change: str, name: str) -> str:
    sums = graph.node("Add", states, change)
    return graph.node("LayerNormalization", sums, f"{name}_gain", f"{name}_shift", epsilon=1e-12)
