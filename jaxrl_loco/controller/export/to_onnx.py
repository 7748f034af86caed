"""A `Program` as an ONNX model. Every tensor is a flat vector, but the inputs and outputs."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxrl_loco import __version__
from jaxrl_loco.controller.export.program import (
    FUNCTIONS,
    Block,
    Instruction,
    Lookup,
    Map,
    Operand,
    Product,
    Program,
    Reduce,
    Take,
)
from jaxrl_loco.errors import import_extra

_OPSET, _IR_VERSION = 17, 8  # Old enough for the runtimes that robots' computers come with.
_COMPARISONS = {"eq", "lt", "le", "gt", "ge"}
_REDUCTIONS = {"add": "ReduceSum", "mul": "ReduceProd", "max": "ReduceMax", "min": "ReduceMin"}
_FLOAT, _INT64, _BOOL = 1, 7, 9  # of TensorProto


def to_onnx(
    program: Program, shapes: Mapping[str, tuple[int, ...]], metadata: Mapping[str, Any]
) -> bytes:
    """Inputs and outputs have a leading batch axis of 1. `metadata` is stored as JSON."""
    onnx = import_extra("onnx", "export")
    graph = _Graph(onnx)
    for name, block in program.inputs.items():
        graph.names[block] = graph.reshape(name, -1)
    for instruction in program.instructions:
        graph.names[instruction.result] = graph.translate(instruction)
    for name, block in program.outputs.items():
        graph.nodes.append(onnx.helper.make_node("Identity", [graph.reshape(block, 1, -1)], [name]))

    declare = onnx.helper.make_tensor_value_info
    inputs = [declare(name, _FLOAT, (1, *shapes[name])) for name in program.inputs]
    outputs = [declare(name, _FLOAT, (1, block.size)) for name, block in program.outputs.items()]
    model = onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "controller", inputs, outputs, graph.constants),
        opset_imports=[onnx.helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="jaxrl_loco",
        producer_version=__version__,
    )
    onnx.helper.set_model_props(model, {key: json.dumps(x) for key, x in metadata.items()})
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()


class _Graph:
    def __init__(self, onnx: Any) -> None:
        self._onnx = onnx
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.names: dict[Block, str] = {}

    def translate(self, instruction: Instruction) -> str:
        match instruction:
            case Map(_, "where", [condition, *cases]):
                return self._node("Where", self._node("Cast", condition, to=_BOOL), *cases)
            case Map(_, function, operands):
                attributes = {"fmod": 1} if function == "rem" else {}
                result = self._node(FUNCTIONS[function].onnx, *operands, **attributes)
                return self._node("Cast", result, to=_FLOAT) if function in _COMPARISONS else result
            case Take(_, addresses):
                spans = {block: np.arange(block.start, sum(block)) for block in self.names}
                used = {b: span for b, span in spans.items() if np.isin(span, addresses).any()}
                indices = np.searchsorted(np.concatenate(list(used.values())), addresses)
                return self._node("Gather", self._node("Concat", *used, axis=0), indices)
            case Lookup(_, table, indices):
                return self._node("Gather", table, self._node("Cast", indices, to=_INT64))
            case Reduce(result, function, matrix):
                rows = self.reshape(matrix, result.size, -1)
                if function == "add":  # In this opset, only this one takes its axes as an input.
                    return self._node("ReduceSum", rows, np.array([1], np.int64), keepdims=0)
                return self._node(_REDUCTIONS[function], rows, axes=[1], keepdims=0)
            case Product(_, left, right, (b, m, k, n)):
                factors = self.reshape(left, b, m, k), self.reshape(right, b, k, n)
                return self.reshape(self._node("MatMul", *factors), -1)
        raise AssertionError(instruction)

    def reshape(self, operand: Operand | str, *shape: int) -> str:
        return self._node("Reshape", operand, np.array(shape, np.int64))

    def _node(self, kind: str, *operands: Operand | str, **attributes: Any) -> str:
        inputs = list(map(self._name, operands))
        name = f"{kind.lower()}_{len(self.nodes)}"
        self.nodes.append(self._onnx.helper.make_node(kind, inputs, [name], **attributes))
        return name

    def _name(self, operand: Operand | str) -> str:
        if isinstance(operand, np.ndarray):
            name = f"constant_{len(self.constants)}"
            self.constants.append(self._onnx.numpy_helper.from_array(operand, name))
            return name
        return operand if isinstance(operand, str) else self.names[operand]
