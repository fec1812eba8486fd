"""What a model keeps between runs: variable tensors, and resource variables."""

import copy
import warnings
from collections.abc import Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING

import attrs
import numpy as np

from armnn.errors import InvalidArgumentError, UnsupportedError
from armnn.graph import Array, Tensor, refuse_if
from armnn.network import Network
from armnn_tflite._format.flatbuffer import Table

if TYPE_CHECKING:
    from armnn_tflite._subgraph import Subgraph

RESOURCE_OPERATORS = frozenset({"VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE"})


class Role(Enum):
    MAIN = auto()  # It owns the variables.
    CALLEE = auto()  # Its caller passes the variables in, and takes their new values back.
    INITIALIZER = auto()


class State:
    """Follows each variable through a subgraph, so that its operators need no side effects."""

    def __init__(self, subgraph: "Subgraph", role: Role) -> None:
        self._subgraph, self._role = subgraph, role
        self._tensors: dict[int, Tensor] = {}  # By tensor index, the network's variables.
        self._handles: dict[int, str] = {}  # By tensor index, the resource that it names.
        self._initial: dict[str, Tensor] | None = None
        self._first: dict[str, Tensor] = {}  # What a resource holds as the subgraph starts.
        self.latest: dict[str, Tensor] = {}

    def variable_tensor(self, index: int, declared: Tensor) -> Tensor:
        self._tensors[index] = self._variable(declared, self._zeros(declared), name="")
        return self._tensors[index]

    def apply(self, kind: str, operator: Table) -> None:
        """Carry out one of the `RESOURCE_OPERATORS`."""
        subgraph, inputs, outputs = self._subgraph, operator.inputs, operator.outputs
        options = subgraph.model.operator_options(operator)
        match kind, inputs, outputs:
            case "VAR_HANDLE", (), (handle,):
                self._handles[handle] = f"{options.container}/{options.name}".removeprefix("/")
            case "READ_VARIABLE", (handle,), (target,):
                resource = self._resource(handle)
                subgraph.values[target] = self.read(resource, subgraph.declared(target))
            case "ASSIGN_VARIABLE", (handle, source), ():
                self.latest[self._resource(handle)] = subgraph.read(source)
            case "CALL_ONCE", (), ():
                is_repeated = self._role is not Role.MAIN or self._initial is not None
                refuse_if(is_repeated, "it can only happen once, in the main subgraph")
                initializer = subgraph.model.subgraph(options.subgraph, Role.INITIALIZER)
                initializer.build()
                self._initial = initializer.state.latest
            case _:
                raise InvalidArgumentError("it has the wrong number of inputs or outputs")

    def read(self, resource: str, declared: Tensor) -> Tensor:
        if resource not in self.latest:
            self.latest[resource] = self._first[resource] = self._start(resource, declared)
        return self.latest[resource]

    def commit(self) -> None:
        """Make what each variable holds at the end of a run its value in the next."""
        if self._role is not Role.MAIN:
            return
        if self._subgraph.model.shares_variables:
            self._warn_of_borrowed()
            # Another signature may read what is only written.
            unread = {key: x for key, x in self.latest.items() if key not in self._first}
            self._first |= {key: self._start(key, x) for key, x in unread.items()}
        updates = {variable: self._subgraph.values[i] for i, variable in self._tensors.items()}
        updates |= {variable: self.latest[resource] for resource, variable in self._first.items()}
        for variable, update in updates.items():
            self._subgraph.network.assign(variable, update)

    def with_resources(self, resources: dict[str, Tensor], *, returns: bool) -> Network:
        """A callee's network, with further inputs for `resources`, and outputs if it `returns`."""
        network = copy.copy(self._subgraph.network)
        network.inputs, network.outputs = dict(network.inputs), dict(network.outputs)
        for resource, declared in resources.items():
            name = f"variable {resource}"
            first = self._first.get(resource) or _placeholder(declared)
            network.inputs[name] = first
            last = self.latest.get(resource, first)
            if returns:
                network.outputs[name] = last
            elif last is not first:
                raise UnsupportedError("a loop's condition cannot change a variable")
        return network

    def _warn_of_borrowed(self) -> None:
        """A variable that this signature only reads is set by another, in another session."""
        if borrowed := [key for key, first in self._first.items() if self.latest[key] is first]:
            warnings.warn(
                f"this signature only reads {borrowed[0]!r}, and will not see what others store in "
                "it; call session.update_state(other.state), or use armnn_adapters' Interpreter",
                stacklevel=2,
            )

    def _resource(self, handle: int) -> str:
        if handle not in self._handles:
            raise UnsupportedError("its variable must come from a VAR_HANDLE in the same subgraph")
        return self._handles[handle]

    def _start(self, resource: str, declared: Tensor) -> Tensor:
        if self._role is Role.CALLEE:
            return _placeholder(declared)
        initial = (self._initial or {}).get(resource)
        if not (initial.is_constant if initial else declared.is_static):
            raise UnsupportedError("its variable must start as a constant")
        value = initial.value if initial else self._zeros(declared)
        return self._variable(declared, value, name=resource)

    def _variable(self, declared: Tensor, value: Array, *, name: str) -> Tensor:
        if self._role is not Role.MAIN:
            raise UnsupportedError("only the main subgraph can have a layer with state")
        return self._subgraph.network.variable(value, declared.quantization, name=name)

    def _zeros(self, declared: Tensor) -> Array:
        self._subgraph.network.limits.check("tensor_bytes", declared.nbytes, str(declared))
        zero = declared.quantization.zero_point if declared.quantization else 0
        return np.full(declared.shape, zero, declared.dtype)


def resources_of(callees: Sequence[State]) -> dict[str, Tensor]:
    """Each resource that these subgraphs touch, with a tensor that shows its type."""
    resources = {key: x for state in callees for key, x in state.latest.items()}
    return {key: _placeholder(x) for key, x in resources.items()}


def _placeholder(like: Tensor) -> Tensor:
    return attrs.evolve(like, constant=None)
