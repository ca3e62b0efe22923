"""Writes a graph in ONNX's format."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

from numpy.typing import NDArray

_OPERATOR_SETS = [{"domain": "", "version": 17}, {"domain": "com.microsoft", "version": 1}]
_ELEMENTS = {"float32": 1, "uint8": 2, "int8": 3}
_ATTRIBUTES = {int: ("INT", "i"), float: ("FLOAT", "f"), list: ("INTS", "ints")}


@cache
def _messages() -> Any:
    """onnx's protobuf classes alone, because the rest of it takes 0.4 s to import."""
    package: Any = find_spec("onnx")
    spec: Any = PathFinder.find_spec("onnx.onnx_ml_pb2", package.submodule_search_locations)
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


class Graph:
    """Values go by name: a constant's, an input's, or the one that `node` returns."""

    def __init__(self, constants: Mapping[str, NDArray[Any]]) -> None:
        self._model = _messages().ModelProto(ir_version=8, opset_import=_OPERATOR_SETS)
        self._graph, self._unused = self._model.graph, dict(constants)

    def node(self, operator: str, *inputs: str, **attributes: float | list[int]) -> str:
        for name in inputs:
            if (array := self._unused.pop(name, None)) is not None:
                element = _ELEMENTS[array.dtype.name]
                self._graph.initializer.add(
                    name=name, dims=array.shape, data_type=element, raw_data=array.tobytes()
                )
        domain, _, name = operator.rpartition(".")
        output = f"{name}{len(self._graph.node)}"
        node = self._graph.node.add(op_type=name, domain=domain, input=inputs, output=[output])
        for key, value in attributes.items():
            kind, field = _ATTRIBUTES[type(value)]
            node.attribute.add(name=key, type=kind, **{field: value})
        return output

    def serialised(self, given: Sequence[str], results: Sequence[str]) -> bytes:
        """As a model from arrays of floats to others."""
        floats = {"tensor_type": {"elem_type": _ELEMENTS["float32"]}}
        for values, names in ((self._graph.input, given), (self._graph.output, results)):
            for name in names:
                values.add(name=name, type=floats)
        return bytes(self._model.SerializeToString())
