"""What a lowering is given: a node, and views of its tensors, weights and scratch memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from armnn.backend import PlanContext
from armnn.graph import Array, Node, Shape, Tensor
from armnn.sizes import is_open, round_up, structure
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.copy import fill
from armnn_cpuacc.kernels.formula import FLOAT, Epilogue, Operand, Spread
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.window import repeated
from armnn_cpuacc.lowering.formulas import Input, spread_of, translate
from armnn_cpuacc.native.fault import Fault
from armnn_cpuacc.native.program import CACHE_LINE, Address, PerThread
from armnn_cpuacc.operators import WithEpilogue, members


class Layer:
    """For a `WithEpilogue` node, `node`, `op` and `inputs` are those of its first member."""

    def __init__(self, node: Node, context: PlanContext, threads: int) -> None:
        self.context, self.threads, self.outputs = context, threads, node.outputs
        self.node, *self._tail = members(node) if isinstance(node.op, WithEpilogue) else [node]
        self.op: Any = self.node.op
        self.inputs = self.node.inputs
        self.faults: list[Fault] = []
        self.prelude: list[Call] = []  # Calls that prepare scratch memory, before the others.
        self._paddings: dict[Hashable, View] = {}

    def member(self, node: Node) -> Layer:
        """Return the layer for one of a group's nodes."""
        layer = Layer(node, self.context, self.threads)
        layer.faults, layer.prelude = self.faults, self.prelude
        return layer

    @property
    def result(self) -> View:
        return self.view(self.outputs[0])

    def view(self, tensor: Input) -> View:
        """Return where a tensor lies. A constant is kept in memory as it is."""
        if isinstance(tensor, np.ndarray):
            return View.dense(Address(tensor), tensor.shape, tensor.itemsize)
        handle, itemsize = self.context.handle(tensor), tensor.dtype.itemsize
        address = Address(handle.root, handle.view.offset)
        if tensor.is_constant or handle.view.is_dense:
            return View.dense(address, tensor.shape, itemsize)
        strides = tuple(stride * itemsize for stride in handle.view.strides)
        # An axis of size 1 may have any stride, so all are restated from that of the rows.
        row_stride = View(address, tensor.shape, strides).row_stride
        rows = View.dense(address, tensor.shape[:-1], row_stride)
        return View(rows.address, tensor.shape, (*rows.strides, itemsize), itemsize)

    def address(self, tensor: Tensor) -> Address:
        handle = self.context.handle(tensor)
        return Address(handle.root, handle.view.offset)

    def packed(self, layout: Hashable, pack: Callable[..., Array], *sources: Tensor) -> Address:
        """Return where `pack(*values of sources)` lies. `layout` names all else that decides it."""
        return Address(self.context.packed((layout, target().isa), pack, *sources))

    def scratch(self, shape: Sequence[int], itemsize: int = FLOAT) -> View:
        """Return memory for the length of this node's run. It starts as garbage."""
        handle = self.context.scratch((itemsize * math.prod(shape),))
        return View.dense(Address(handle), shape, itemsize)

    def scratch_per_thread(self, shape: Sequence[int], itemsize: int = FLOAT) -> View:
        """As `scratch`, for the trips of `for_each`: each thread sees memory of its own."""
        size = round_up(itemsize * math.prod(shape), CACHE_LINE)
        start = self.scratch((self.threads, size), 1).address
        return View.dense(Address(PerThread(start, size)), shape, itemsize)

    def padding(self, size: int, byte: int = 0) -> Address:
        """Return where at least `size` copies of a byte lie, for a kernel to read as padding."""
        if not is_open(size):
            return Address(repeated(size, byte))
        key = structure(size), byte
        if key not in self._paddings:
            self._paddings[key] = self.scratch((size,), 1)
            self.prelude += fill(self._paddings[key], np.array(byte, np.uint8))
        return self._paddings[key].address

    def fault(self, message: str, sizes: Shape = ()) -> Array:
        """Return the words of a new `Fault`, which is checked after each run."""
        self.faults.append(Fault(str(self.node), message, sizes, np.zeros(2, np.int64)))
        return self.faults[-1].words

    def epilogue(self) -> Epilogue:
        """Return what is left to do to a float result: its clamp, and the fused nodes."""
        formula, inputs = translate(self._tail, head=self.node)
        operands = []
        for source in inputs[1:]:
            view, spread = self.view(source), spread_of(source.shape, self.outputs[0].shape)
            # Only a pad of the last axis can have been fused with fewer columns.
            spread = spread or Spread.FIRST_COLUMNS
            stride = 0 if spread in (Spread.SCALAR, Spread.BY_COLUMN) else view.row_stride
            operands.append(Operand(view.address, spread, stride, (1, *view.shape)[-1]))
        return Epilogue(formula, tuple(operands), self.node.outputs[0].dtype.name)
