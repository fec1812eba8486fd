"""A network of core operators as JSON."""

from collections.abc import Sequence
from typing import Any

from armnn._saved.formulas import FormulaWriter
from armnn._saved.macros import Refusal
from armnn._saved.values import OPERATORS, encode
from armnn.errors import UnsupportedError
from armnn.graph import Constant, Node, Tensor
from armnn.network import ControlFlow, Loop, Network
from armnn.sizes import open_sizes_in
from armnn.sizes._polynomial import Symbol

Json = dict[str, Any]


class Describer:
    """Gathers the constants of a graph and its subgraphs, each once."""

    def __init__(self) -> None:
        self._constants: dict[str, tuple[int, Constant]] = {}

    @property
    def constants(self) -> list[Constant]:
        return [constant for _, constant in self._constants.values()]

    def number(self, constant: Constant) -> int:
        return self._constants.setdefault(constant.key, (len(self._constants), constant))[0]

    def graph(self, network: Network, symbols: Sequence[Symbol] = ()) -> Json:
        """Values are numbered as they appear: the arguments, then each node's outputs."""
        made = (tensor for node in network.nodes for tensor in node.outputs)
        numbers = {tensor: index for index, tensor in enumerate((*network.arguments, *made))}

        def refer(tensor: Tensor) -> int | Json:
            if tensor in numbers or not tensor.constant:
                return numbers[tensor]
            quantization = encode(tensor.quantization)
            return {"constant": self.number(tensor.constant), "quantization": quantization}

        return {
            "arguments": [_declare(tensor) for tensor in network.arguments],
            "nodes": [
                {
                    "name": node.name,
                    "inputs": list(map(refer, node.inputs)),
                    **self._operation(node, symbols),
                }
                for node in network.nodes
            ],
            "results": list(map(refer, network.results)),
        }

    def _operation(self, node: Node, symbols: Sequence[Symbol]) -> Json:
        op, name = node.op, type(node.op).__name__
        outputs = [_declare(tensor) for tensor in node.outputs]
        if isinstance(op, Refusal):
            return {"op": name, "attributes": encode(op), "outputs": outputs}
        if isinstance(op, ControlFlow):
            return {
                "op": name,
                "attributes": {"carried": op.carried} if isinstance(op, Loop) else {},
                "subgraphs": [self.graph(each, symbols) for each in op.subgraphs],
                "outputs": outputs,
            }
        if OPERATORS.get(name) is not type(op):
            raise UnsupportedError(f"{node} is a plugin's own operator")
        if not symbols:
            quantization = outputs[0]["quantization"]
            return {"op": name, "attributes": encode(op), "quantization": quantization}
        writer = FormulaWriter(symbols)
        attributes = encode(op, lambda size: {"formula": writer.number(size.expression)})
        formulas = {"formulas": writer.formulas} if list(open_sizes_in(op)) else {}
        return {"op": name, "attributes": attributes, "outputs": outputs, **formulas}


def _declare(tensor: Tensor) -> Json:
    info = tensor.info
    return {name: encode(getattr(info, name)) for name in ("shape", "dtype", "quantization")}
