"""The model behind an optimised network. With stored plans, its file may never need reading."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from armnn._fork import ForkSafeLock
from armnn.errors import InvalidArgumentError
from armnn.graph import Constant, Graph, Limits, Tensor, TensorInfo, refuse_if
from armnn.reader import ModelFile

if TYPE_CHECKING:
    from armnn.network import Network


class Model:
    """`file` is given if the network follows from it and the `signature` alone."""

    def __init__(
        self,
        read: Callable[[], "Network"],
        source: str,
        limits: Limits,
        file: ModelFile | None = None,
        signature: str | None = None,
    ) -> None:
        self.source, self.limits, self.file, self.signature = source, limits, file, signature
        self._read, self._lock = read, ForkSafeLock()
        self._network: Network | None = None

    @classmethod
    def holding(cls, network: object, expected: str) -> Self:
        """Later changes to the network do not reach it."""
        from armnn.network import Network

        if not isinstance(network, Network):
            raise InvalidArgumentError(f"expected {expected}, not {type(network).__name__}")
        snapshot = network.snapshot()
        return cls(lambda: snapshot, network.source, network.limits)

    def network(self) -> "Network":
        with self._lock:
            self._network = self._network or self._read()
        return self._network

    def graph(self, arguments: Sequence[Tensor]) -> Graph:
        """The network's graph, with these tensors in place of its own arguments."""
        from armnn._plan.networks import graph_of

        graph = graph_of(self.network())
        given = dict(zip(graph.inputs, arguments, strict=True))
        nodes = tuple(node.substitute(given) for node in graph.nodes)
        return Graph(nodes, tuple(arguments), tuple(given.get(t, t) for t in graph.outputs))


class UnreadGraph(Graph):
    """The model is read when more than the inputs is first asked for."""

    def __init__(self, model: Model, inputs: Sequence[Tensor]) -> None:
        vars(self)["_model"] = model
        object.__setattr__(self, "inputs", tuple(inputs))

    def __getattr__(self, name: str) -> Any:
        graph = vars(self)["_model"].graph(self.inputs)
        object.__setattr__(self, "nodes", graph.nodes)
        object.__setattr__(self, "outputs", graph.outputs)
        return getattr(graph, name)


class Summary(NamedTuple):
    """All that a session needs of its network, but for the nodes."""

    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, TensorInfo]
    optional_inputs: Mapping[str, TensorInfo]
    variables: Mapping[Tensor, Constant]  # Each has its initial value.
    metadata: Mapping[str, str | bytes]
    # Arguments like those that a run will probably bring, for loading to prepare for.
    likely: Sequence[Tensor] | None = None

    @classmethod
    def of(cls, network: "Network") -> Self:
        refuse_if(not network.results, "the network has no outputs; mark one with Network.output")
        return cls(
            network.inputs,
            {name: tensor.info for name, tensor in network.outputs.items()},
            {name: tensor.info for name, tensor in network.optional_inputs.items()},
            {variable.tensor: variable.initial for variable in network.variables},
            network.metadata,
        )
