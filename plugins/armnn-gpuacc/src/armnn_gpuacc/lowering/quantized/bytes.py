"""Layers of 8 bits on the kernels of kernels/gemm, with the epilogues in kernels/quantized."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import attrs
import numpy as np
from numpy.typing import ArrayLike

from armnn import fixed_point, ops
from armnn.fixed_point import Requantization, scale_of
from armnn.graph import Array, Node, Tensor
from armnn.sizes import round_up
from armnn_gpuacc.launch import Target, constant, packed, read_source, storage_type
from armnn_gpuacc.lowering.epilogue import Epilogue
from armnn_gpuacc.lowering.products.gemm import Batch, Columns, Product, Rows
from armnn_gpuacc.lowering.products.nodes import check_window
from armnn_gpuacc.lowering.products.tile import Arithmetic
from armnn_gpuacc.lowering.products.window import FilterWindow
from armnn_gpuacc.lowering.quantized.constants import (
    HEADER,
    narrow_zero_point,
    require_narrow,
    rescale_function,
    rescale_rows,
    rescales,
)

_LARGEST_TERM = 255 * 255


@attrs.frozen
class ByteProduct:
    """A convolution or a fully connected layer, up to its sums."""

    x: Tensor
    weights: Tensor
    window: FilterWindow
    groups: int = 1

    @classmethod
    def of(cls, node: Node) -> ByteProduct:
        x, weights = node.inputs[:2]
        if not isinstance(node.op, ops.Conv2d):
            return cls(x, weights, FilterWindow.of_matrix(math.prod(x.shape[:-1]), x.shape[-1]))
        window = FilterWindow.of(node.op, x.shape, weights.shape, node.output.shape)
        return cls(x, weights, window, node.op.groups)

    @staticmethod
    def suits(x: Tensor, weights: Tensor, largest_bias: int = 0) -> bool:
        """Whether the operands are bytes, and no total can overflow an int."""
        is_bytes = x.dtype.itemsize == weights.dtype.itemsize == 1
        largest = math.prod(weights.shape[1:]) * _LARGEST_TERM + largest_bias
        return is_bytes and weights.is_constant and largest < 2**31

    def to_floats(self, range_: Tensor, bias: Tensor, output: Tensor, target: Target) -> Product:
        """`range_` has the scale and the zero point that the input has in this run."""
        scales = self._per_output(fixed_point.quantization_of(self.weights).scales)
        sums = self._packed("sums", self._weight_sums)
        arguments = (sums, range_, constant(scales, np.float32), bias)
        epilogue = Epilogue(read_source("quantized/to_floats.h"), arguments)
        return self._product(epilogue, 0, output, target)

    def to_bytes(
        self, layer: Node, requantization: Requantization, target: Target, addition: Node | None
    ) -> Product:
        """`addition`, if there is one, has the layer's result as an input."""
        bias, rescale = layer.inputs[2], requantization.rescale
        zero = narrow_zero_point(self.x) - (0 if target.ptx else _excess(self.x))

        def offsets(weights: Array, biases: Array) -> Array:
            return np.asarray(biases - zero * self._weight_sums(weights)).astype(np.int32)

        function = rescale.rounding is not ops.Rounding.FLOAT and rescale_function(rescale)
        if function:
            factors = constant(np.broadcast_to(rescale_rows(rescale), (bias.size, 4)), np.int64)
        else:
            with np.errstate(over="ignore"):
                factors = constant(self._per_output(rescale.factor), np.float32)
        epilogue = Epilogue(
            "\n".join(map(read_source, (HEADER, "quantized/to_bytes.h"))),
            (self._packed(f"offsets from {zero}", offsets, bias), factors),
            _range(requantization),
            {"RESCALE": function},
        )
        if addition:
            epilogue = _then_adding(epilogue, layer.output, addition)
        on_floats = not epilogue.defines["ADDS_INTEGERS" if addition else "RESCALE"]
        bounds = ("sum_low", "sum_high") if addition else ("low", "high")
        if target.ptx and on_floats and [epilogue.sizes[name] for name in bounds] == [0, 255]:
            epilogue = attrs.evolve(epilogue, defines={**epilogue.defines, "RECTIFIED": True})
        return self._product(epilogue, zero, (addition or layer).output, target)

    def _product(self, epilogue: Epilogue, zero: int, output: Tensor, target: Target) -> Product:
        require_narrow(self.weights)
        check_window(self.window)
        outputs, channels = self.weights.shape[0], self.weights.shape[-1]
        depth = round_up(self.weights.size // outputs, Arithmetic.BYTES.chunk)

        def signed_rows(values: Array) -> Array:
            rows = (values.reshape(outputs, -1) ^ _excess(self.weights)).view(np.int8)
            return np.pad(rows, ((0, 0), (0, depth - rows.shape[1])))

        count, zeros = outputs // self.groups, self._zeros - _excess(self.weights)
        matrix = packed("signed rows", (outputs, depth), np.int8, signed_rows, self.weights)
        columns = Columns(matrix, count, depth, batch=Batch(self.groups, count * depth))
        rows = Rows(self.x, self.window, channels, Batch(self.groups, channels))
        defines = {
            "ASYMMETRIC": bool(zeros.any()),
            "Piece": "uchar" if channels % 4 or self.window.planar else "uint",
            "KHRONOS_DOT": "cl_khr_integer_dot_product" in target.extensions,
            "ARM_DOT": "cl_arm_integer_dot_product_int8" in target.extensions,
        }
        padding = np.full(4, zero).astype(np.uint8).view(np.int32).item()
        whole = Epilogue(
            f"{read_source('quantized/bytes.h')}\n{epilogue.source}",
            (*([constant(zeros, np.int32)] if zeros.any() else []), *epilogue.arguments),
            {**epilogue.sizes, "padding": padding},
            {**epilogue.defines, **defines},
        )
        return Product(rows, columns, output, whole, self.groups)

    @property
    def _zeros(self) -> Array:
        return self._per_output(fixed_point.quantization_of(self.weights).zero_points)

    def _per_output(self, values: ArrayLike) -> Array:
        return np.broadcast_to(values, self.weights.shape[0])

    def _weight_sums(self, values: Array) -> Array:
        rows = values.reshape(len(values), -1)
        return np.asarray(rows.sum(1, np.int64) - rows.shape[1] * self._zeros)

    def _packed(self, name: str, pack: Callable[..., Array], *others: Tensor) -> Tensor:
        """An int for each output, from the weights and other constants."""
        layout, shape = f"{name} less {self._zeros.tolist()}", self.weights.shape[:1]
        return packed(layout, shape, np.int32, pack, self.weights, *others)


def can_follow(addition: Node) -> bool:
    """Whether the layer that makes one of a node's inputs can do the node's work too."""
    op, tensors = addition.op, (*addition.inputs, addition.output)
    if not isinstance(op, ops.Binary) or op.kind is not ops.BinaryKind.ADD:
        return False
    return len(set(addition.inputs)) == 2 and all(
        x.shape == addition.output.shape and x.dtype.itemsize == 1 and has_usual_scale(x)
        for x in tensors
    )


def has_usual_scale(tensor: Tensor) -> bool:
    """Just one, with which no step of a division by its reciprocal under- or overflows."""
    if not tensor.quantization or tensor.quantization.per_channel:
        return False
    return bool(2.0**-40 < tensor.quantization.scale < 2.0**40)


def _then_adding(layer: Epilogue, own: Tensor, addition: Node) -> Epilogue:
    op, output = addition.op, addition.output
    assert isinstance(op, ops.Binary)
    (residual,) = (x for x in addition.inputs if x is not own)
    zero_point, on_reals = narrow_zero_point(output), op.rounding is ops.Rounding.FLOAT
    arguments: tuple[Tensor, ...] = (residual,)
    numbers: Mapping[str, int | float]
    if on_reals:
        low, high = fixed_point.quantize(op.clamp, output, op.rounding).tolist()
        numbers = {
            "own_scale": scale_of(own),
            "residual_scale": scale_of(residual),
            "sum_scale": scale_of(output),
            "reciprocal": float(np.float32(1) / np.float32(scale_of(output))),
        }
    else:
        steps = fixed_point.addition(attrs.evolve(addition, inputs=(own, residual)))
        low, high, numbers = steps.output.low, steps.output.high, {"widening": 2**steps.left_shift}
        arguments += (rescales(steps.first, steps.second, steps.output.rescale),)
    sizes = {
        **layer.sizes,
        **numbers,
        "residual_zero": narrow_zero_point(residual),
        "zero_point": zero_point,
        "sum_low": low - zero_point,
        "sum_high": high - zero_point,
    }
    defines = {**layer.defines, "RESIDUAL": storage_type(residual), "ADDS_INTEGERS": not on_reals}
    return Epilogue(layer.source, (*layer.arguments, *arguments), sizes, defines)


def _range(requantization: Requantization) -> dict[str, int]:
    zero = requantization.zero_point
    return {
        "zero_point": zero,
        "low": requantization.low - zero,
        "high": requantization.high - zero,
    }


def _excess(tensor: Tensor) -> int:
    """How much less a byte counts once it is flipped to be signed."""
    return 128 if tensor.dtype == np.uint8 else 0
