"""Saving a network, with its unknown sizes wherever its operators allow."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from armnn._load.optimized import reshaped
from armnn._load.options import Settings
from armnn._saved import container
from armnn._saved.cases import CaseFinder
from armnn._saved.description import Describer, Json
from armnn._saved.lowering import ShapeNeededError, lower
from armnn._saved.values import encode
from armnn.errors import InvalidArgumentError, UnsupportedError
from armnn.graph import UNKNOWN, Tensor, refuse_if
from armnn.network import Network
from armnn.plugin import Registry


def save_network(
    network: Network,
    path: str | os.PathLike[str],
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
) -> None:
    """Write a data file that `load` opens with no model reader or custom operator installed."""
    refuse_if(not isinstance(network, Network), "expected a Network, such as read_model gives")
    refuse_if(not isinstance(path, str | os.PathLike), f"expected a path, got {path!r}")
    refuse_if(not network.outputs, "the network has no outputs; mark one with Network.output")
    inputs = reshaped(network.inputs, Settings.of({"input_shapes": input_shapes}).input_shapes)
    arguments = [*inputs.values(), *network.arguments[len(inputs) :]]
    describer = Describer()
    try:
        graphs = _describe_graphs(network, arguments, describer)
    except UnsupportedError as error:
        raise UnsupportedError(
            f"cannot save the network: {error}; ship the model's own file instead"
        ) from error
    description = {
        "inputs": list(network.inputs),
        "outputs": list(network.outputs),
        "dimension_names": [
            t.dimension_names for t in (*inputs.values(), *network.outputs.values())
        ],
        "metadata": {
            name: value if isinstance(value, str) else {"hex": value.hex()}
            for name, value in network.metadata.items()
        },
        "variables": [describer.number(variable.initial) for variable in network.variables],
        **graphs,
        "constants": [
            {"shape": encode(each.shape), "dtype": encode(each.dtype)}
            for each in describer.constants
        ],
    }
    version = 2 if "cases" in graphs else 1  # The oldest that can hold it.
    container.write(Path(path), version, description, describer.constants)


def _describe_graphs(network: Network, arguments: Sequence[Tensor], describer: Describer) -> Json:
    """One graph for all sizes if no node asks for them, and otherwise graphs with guards."""
    evaluator = Registry().evaluator
    try:
        return {"graph": describer.graph(lower(network, arguments, network.limits, evaluator))}
    except ShapeNeededError as error:
        if all(tensor.is_static for tensor in arguments):
            raise UnsupportedError(f"{error}, which differ from run to run") from error
    try:
        refuse_if(not all(tensor.has_rank for tensor in arguments), "an input has no set rank")
        return CaseFinder(network, arguments, evaluator).describe(describer)
    except InvalidArgumentError as error:
        unknown = ", ".join(
            f"{name!r}: [{_spelt_out(tensor)}]"
            for name, tensor in zip(network.inputs, arguments, strict=False)
            if not tensor.is_static
        )
        raise InvalidArgumentError(
            f"this network can be saved only for fixed sizes, since {error}; "
            f"pass input_shapes={{{unknown}}}"
        ) from error


def _spelt_out(tensor: Tensor) -> str:
    sizes = ("?" if size is UNKNOWN else str(size) for size in tensor.shape)
    return ", ".join(sizes) if tensor.has_rank else "..."
