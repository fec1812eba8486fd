"""What a layer is lowered with."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias, TypeVar

import armnn
from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn.network import Expansion
from pyarmnn import _enums as enums
from pyarmnn._errors import require_type
from pyarmnn._tensor_info import TensorInfo
from pyarmnn._tensors import ConstTensor

# Takes a `Context`, the layer's settings and then its inputs.
Lowering: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]
_Choice = TypeVar("_Choice")


class Context(Expansion):
    """Layers compute on real numbers, as Arm NN's reference does.

    The optimiser turns each dequantise, compute and quantise into one integer operator.
    """

    stored_inputs: Sequence[Tensor] = ()  # Of the current layer, before dequantisation.
    declared: Sequence[TensorInfo | None] = ()  # Its outputs, as far as the program set them.

    def weights(self, tensor: ConstTensor | None, role: str = "weights") -> Tensor:
        refuse_if(tensor is None, f"it needs its {role}")
        require_type(tensor, ConstTensor, f"the {role}")
        assert tensor
        return self.real(self.constant(tensor._array, quantization=tensor.GetInfo()._quantization))

    def bias(self, tensor: ConstTensor | None, weights: ConstTensor | None) -> Tensor:
        bias = self.weights(tensor, "biases")
        return self.scaled_bias(bias, weights.GetInfo()._quantization if weights else None)

    def scaled_bias(self, bias: Tensor, weights: armnn.Quantization | None) -> Tensor:
        """An integer bias is on the scale of the products of input and weights."""
        bias = self.reshape(bias, [-1])
        x = self.stored_inputs[0].quantization
        if bias.dtype.kind == "f" or not x or not weights:
            return bias
        return self.apply(ops.Dequantize(armnn.Quantization(x.scale * weights.scale)), bias)

    def from_layout(self, x: Tensor, layout: int) -> Tensor:
        """An image of this layout, with its channels last."""
        refuse_if(x.rank < 4, f"{x} has too few dimensions for an image")
        return self.channels_last(x) if is_channels_first(layout) else x

    def to_layout(self, x: Tensor, layout: int) -> Tensor:
        """Undo `from_layout`."""
        return self.channels_first(x) if is_channels_first(layout) else x


def is_channels_first(layout: int) -> bool:
    return layout in (enums.DataLayout_NCHW, enums.DataLayout_NCDHW)


def choose(options: Mapping[int, _Choice] | Sequence[_Choice], number: int) -> _Choice:
    """What a member of an enumeration stands for."""
    table = options if isinstance(options, Mapping) else dict(enumerate(options))
    refuse_if(number not in table, f"{number!r} is not a member of its enumeration")
    return table[number]
