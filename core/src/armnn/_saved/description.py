"""A network of core operators as JSON."""

from typing import Any

from armnn._saved.refusal import Refusal
from armnn._saved.values import OPERATORS, encode
from armnn.errors import UnsupportedError
from armnn.graph import Constant, Node, Tensor
from armnn.network import ControlFlow, Loop, Network

Json = dict[str, Any]


class Describer:
    """Gathers the constants of a graph and its subgraphs, each once."""

    def __init__(self) -> None:
        self._constants: dict[str, tuple[int, Constant]] = {}
        self.has_refusals = False

    @property
    def constants(self) -> list[Constant]:
        return [constant for _, constant in self._constants.values()]

    def number(self, constant: Constant) -> int:
        return self._constants.setdefault(constant.key, (len(self._constants), constant))[0]

    def graph(self, network: Network) -> Json:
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
                {"name": node.name, "inputs": list(map(refer, node.inputs)), **self._work(node)}
                for node in network.nodes
            ],
            "results": list(map(refer, network.results)),
        }

    def _work(self, node: Node) -> Json:
        op, name = node.op, type(node.op).__name__
        if isinstance(op, Refusal):
            self.has_refusals = True
            outputs = [_declare(tensor) for tensor in node.outputs]
            return {"op": name, "attributes": encode(op), "outputs": outputs}
        if isinstance(op, ControlFlow):
            return {
                "op": name,
                "attributes": {"carried": op.carried} if isinstance(op, Loop) else {},
                "subgraphs": [self.graph(each) for each in op.subgraphs],
                "outputs": [_declare(tensor) for tensor in node.outputs],
            }
        if OPERATORS.get(name) is not type(op):
            raise UnsupportedError(f"{node} is a plugin's own operator")
        quantization = encode(node.outputs[0].quantization)
        return {"op": name, "attributes": encode(op), "quantization": quantization}


def _declare(tensor: Tensor) -> Json:
    info = tensor.info
    return {name: encode(getattr(info, name)) for name in ("shape", "dtype", "quantization")}
