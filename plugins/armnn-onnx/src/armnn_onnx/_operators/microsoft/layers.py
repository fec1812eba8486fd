"""Convolutions, products and pools that ONNX Runtime's optimiser has fused or rearranged."""

from collections.abc import Sequence
from typing import Any

from armnn.graph import Tensor
from armnn_onnx._operators.context import Context, choose
from armnn_onnx._operators.convolution import conv
from armnn_onnx._operators.linear import gemm
from armnn_onnx._operators.pooling import max_pool
from armnn_onnx._operators.quantization import quantized_conv
from armnn_onnx._operators.registry import TRANSLATORS, translates

# The activations that it fuses, with their attributes in the order of `activation_params`.
_ACTIVATIONS: dict[str, tuple[str, ...]] = {
    "Clip": ("min", "max"),
    "Elu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "HardSwish": (),
    "LeakyRelu": ("alpha",),
    "Relu": (),
    "Selu": ("alpha", "gamma"),
    "Sigmoid": (),
    "Softplus": (),
    "Softsign": (),
    "Tanh": (),
    "ThresholdedRelu": ("alpha",),
}


@translates("com.microsoft::FusedConv")
def fused_conv(
    net: Context,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    addend: Tensor | None = None,
    *,
    activation: str = "",
    activation_params: Sequence[float] = (),
    **geometry: Any,
) -> Tensor:
    y = conv(net, x, weights, bias, **geometry)
    y = net.add(y, addend) if addend else y
    if not activation:
        return y
    names = choose("activation", activation, _ACTIVATIONS)
    return _activate(net, y, activation, dict(zip(names, activation_params, strict=False)))


@translates("com.microsoft::FusedGemm")
def fused_gemm(
    net: Context,
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    activation: str,
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    **attributes: Any,
) -> Tensor:
    given = {"alpha": activation_alpha, "beta": activation_beta, "gamma": activation_gamma}
    names = choose("activation", activation, _ACTIVATIONS)
    parameters = {name: given[name] for name in names if given.get(name) is not None}
    return _activate(net, gemm(net, a, b, c, **attributes), activation, parameters)


def _activate(net: Context, x: Tensor, activation: str, parameters: dict[str, Any]) -> Tensor:
    result = TRANSLATORS[activation](net, x, **parameters)
    assert isinstance(result, Tensor)
    return result


@translates("com.microsoft::QLinearConv")
def quantized_conv_in_any_layout(
    net: Context, x: Tensor, *others: Tensor, channels_last: int = 0, **geometry: Any
) -> Tensor:
    y = quantized_conv(net, net.channels_first(x) if channels_last else x, *others, **geometry)
    return net.channels_last(y) if channels_last else y


@translates("com.microsoft::NhwcMaxPool")
def max_pool_channels_last(net: Context, x: Tensor, **geometry: Any) -> Tensor:
    return net.channels_last(max_pool(net, net.channels_first(x), **geometry)[0])
