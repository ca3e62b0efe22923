"""One layer of a BERT-style transformer, in 8-bit arithmetic on ONNX Runtime.

The graph is written here and a bundle gives only its numbers, so a bundle can name no file or
operator. A post's result does not depend on its batch: each row of activations is scaled by itself,
where ONNX Runtime's own quantising takes one scale for the batch.
"""

import os
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from upstander.scoring.kernels.compiled import Floats

_GRAPH = """
<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1, "own": 1]>
layer (float[posts, pieces, width] states) => (float[posts, pieces, width] result) {
    queries = own.Linear(states, query_weights, query_scales, query_bias)
    keys = own.Linear(states, key_weights, key_scales, key_bias)
    values = own.Linear(states, value_weights, value_scales, value_bias)
    attended = com.microsoft.MultiHeadAttention<num_heads = %d>(queries, keys, values)
    mixed = own.Linear(attended, mix_weights, mix_scales, mix_bias)
    middle = own.AddAndNorm(states, mixed, attention_gain, attention_shift)
    wide = own.Linear(middle, up_weights, up_scales, up_bias)
    active = com.microsoft.Gelu(wide)
    narrow = own.Linear(active, down_weights, down_scales, down_bias)
    result = own.AddAndNorm(middle, narrow, output_gain, output_shift)
}

<domain: "own", opset_import: ["": 17, "com.microsoft": 1]>
Linear (inputs, weights, scales, bias) => (outputs) {
    step = Constant<value = float {0.007874016}>()
    zero = Constant<value = uint8 {128}>()
    sizes = Abs(inputs)
    largest = ReduceMax<axes = [-1]>(sizes)
    shares = Div(inputs, largest)
    levels = QuantizeLinear(shares, step, zero)
    sums = com.microsoft.MatMulIntegerToFloat(levels, weights, step, scales, zero)
    scaled = Mul(sums, largest)
    outputs = Add(scaled, bias)
}

<domain: "own", opset_import: ["": 17]>
AddAndNorm (states, change, gain, shift) => (outputs) {
    sums = Add(states, change)
    outputs = LayerNormalization<epsilon = 1e-12>(sums, gain, shift)
}
"""
_SLOWER_WHEN_FUSED = ["SkipLayerNormFusion", "BiasGeluFusion"]


class Layer:
    """Takes and gives posts x pieces x width. Posts in one call have the same length."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], heads: int) -> None:
        # Without this, ONNX Runtime reports to Microsoft from the moment that it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnx
        import onnxruntime

        model = onnx.parser.parse_model(_GRAPH % heads)
        for name, array in arrays.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more workers scale better than more threads
        options.enable_cpu_mem_arena = False  # or each layer would keep its largest batch's memory
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=_SLOWER_WHEN_FUSED,
        )

    def __call__(self, states: Floats) -> Floats:
        result: Floats = self._session.run(None, {"states": states})[0]
        return result
