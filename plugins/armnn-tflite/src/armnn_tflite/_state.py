"""What a model keeps between runs: variable tensors, and resource variables."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from armnn.errors import UnsupportedError
from armnn.graph import Array, Tensor, refuse_if
from armnn_tflite._format.flatbuffer import Table

if TYPE_CHECKING:
    from armnn_tflite._subgraph import Subgraph

RESOURCE_OPERATORS = frozenset({"VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE"})


class State:
    """Follows each variable through a subgraph, so that its operators need no side effects."""

    def __init__(self, subgraph: "Subgraph") -> None:
        self._subgraph = subgraph
        self._tensors: dict[int, Tensor] = {}  # By tensor index, the network's variables.
        self._handles: dict[int, Hashable] = {}  # By tensor index, the resource that it names.
        self._resources: dict[Hashable, Tensor] = {}  # The network's variable for each resource.
        self._latest: dict[Hashable, Tensor] = {}
        self._initial: dict[Hashable, Tensor] = {}
        self._initializing = False

    def variable_tensor(self, index: int, declared: Tensor) -> Tensor:
        self._tensors[index] = self._variable(declared, self._zeros(declared))
        return self._tensors[index]

    def apply(self, kind: str, operator: Table) -> None:
        """Carry out one of the `RESOURCE_OPERATORS`."""
        subgraph, inputs, outputs = self._subgraph, operator.inputs, operator.outputs
        options = subgraph.model.operator_options(operator)
        match kind, inputs, outputs:
            case "VAR_HANDLE", (), (handle,):
                self._handles[handle] = (options.container, options.name)
            case "READ_VARIABLE", (handle,), (target,):
                subgraph.values[target] = self._read(self._resource(handle), target)
            case "ASSIGN_VARIABLE", (handle, source), ():
                self._latest[self._resource(handle)] = subgraph.read(source)
            case "CALL_ONCE", (), ():
                refuse_if(self._initializing or self._initial, "it can only happen once")
                initializer = subgraph.model.subgraph(options.subgraph)
                initializer.state._initializing = True
                initializer.build()
                self._initial = initializer.state._latest
            case _:
                refuse_if(True, "it has the wrong number of inputs or outputs")

    def commit(self) -> None:
        """Make what each variable holds at the end of a run its value in the next."""
        network = self._subgraph.network
        for index, variable in self._tensors.items():
            network.assign(variable, self._subgraph.values[index])
        for resource, variable in self._resources.items():
            network.assign(variable, self._latest[resource])

    @property
    def is_used(self) -> bool:
        return bool(self._tensors or self._latest)

    def _resource(self, handle: int) -> Hashable:
        if handle not in self._handles:
            raise UnsupportedError("its variable must come from a VAR_HANDLE in the same subgraph")
        return self._handles[handle]

    def _read(self, resource: Hashable, target: int) -> Tensor:
        if resource not in self._latest:
            declared, initial = self._subgraph.declared(target), self._initial.get(resource)
            if not (initial.is_constant if initial else declared.is_static):
                raise UnsupportedError("its variable must start as a constant")
            value = initial.value if initial else self._zeros(declared)
            self._latest[resource] = self._resources[resource] = self._variable(declared, value)
        return self._latest[resource]

    def _variable(self, declared: Tensor, value: Array) -> Tensor:
        return self._subgraph.network.variable(value, declared.quantization, name=declared.name)

    def _zeros(self, declared: Tensor) -> Array:
        self._subgraph.network.limits.check("tensor_bytes", declared.nbytes, str(declared))
        zero = declared.quantization.zero_point if declared.quantization else 0
        return np.full(declared.shape, zero, declared.dtype)
