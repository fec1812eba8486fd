"""Saving a network, with its unknown sizes wherever its operators allow."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from armnn._load.optimized import reshaped
from armnn._load.options import Settings
from armnn._saved import container
from armnn._saved.description import Describer, Json
from armnn._saved.lowering import ShapeNeededError, lower
from armnn._saved.values import encode
from armnn.errors import InvalidArgumentError, LimitError, UnsupportedError
from armnn.graph import UNKNOWN, Evaluator, Tensor, refuse_if
from armnn.network import Network
from armnn.plugin import Registry

# Single, small, odd, even and huge. Each trial starts one further on, and so does each axis.
_TRIAL_SIZES = (1, 64, 97, 2, 224, 331, 3, 65_537)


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
    describer, evaluator = Describer(), Registry().evaluator
    try:
        try:
            graph = describer.graph(lower(network, arguments, network.limits, evaluator))
        except ShapeNeededError as error:
            if all(tensor.is_static for tensor in arguments):
                raise UnsupportedError(f"{error}, which differ from run to run") from error
            graph = _describe_for_any_size(network, arguments, describer, evaluator)
    except UnsupportedError as error:
        raise UnsupportedError(
            f"cannot save the network: {error}; ship the model's own file instead"
        ) from error
    description = {
        "inputs": list(network.inputs),
        "outputs": list(network.outputs),
        "variables": [describer.number(variable.initial) for variable in network.variables],
        "graph": graph,
        "constants": [
            {"shape": encode(each.shape), "dtype": encode(each.dtype)}
            for each in describer.constants
        ],
    }
    container.write(Path(path), description, describer.constants)


def _describe_for_any_size(
    network: Network, arguments: Sequence[Tensor], describer: Describer, evaluator: Evaluator
) -> Json:
    """A reader expands its operators only for known sizes. So try several, and see if they tell."""
    graphs = []
    for trial in range(len(_TRIAL_SIZES) * all(tensor.has_rank for tensor in arguments)):
        with suppress(InvalidArgumentError, LimitError):  # The model cannot take these sizes.
            stand_ins = [_stand_in(tensor, trial) for tensor in arguments]
            graphs.append(describer.graph(lower(network, stand_ins, network.limits, evaluator)))
    if len(graphs) > 1 and not describer.has_refusals:  # Such a branch may suit an untried size.
        with suppress(ValueError):
            return dict(_common(graphs))
    unknown = {
        name: tensor.info.shape and [size or "?" for size in tensor.info.shape]
        for name, tensor in zip(network.inputs, arguments, strict=False)
        if not tensor.is_static
    }
    example = str(unknown).replace("'?'", "?").replace(": None", ": [...]")
    raise InvalidArgumentError(
        "this network's operators depend on the sizes of its inputs, so it can be saved only for "
        f"fixed ones; pass input_shapes={example}"
    )


def _stand_in(tensor: Tensor, trial: int) -> Tensor:
    sizes = (
        _TRIAL_SIZES[(trial + axis) % len(_TRIAL_SIZES)] if size is UNKNOWN else size
        for axis, size in enumerate(tensor.shape)
    )
    return tensor.like(tuple(sizes))


def _common(versions: Sequence[Any]) -> Any:
    """One description for all of these. Raises `ValueError` if they differ in more than sizes."""
    first = versions[0]
    if all(each == first for each in versions):
        return first
    if all(isinstance(each, list) for each in versions):
        return [_common(items) for items in zip(*versions, strict=True)]
    if not all(isinstance(each, dict) and each.keys() == first.keys() for each in versions):
        raise ValueError
    common: Json = {}
    if all(each.get("op") == "Reshape" for each in versions):
        shape = _open_shape([each["attributes"]["shape"] for each in versions], -1)
        if shape.count(-1) > 1:
            raise ValueError
        common["attributes"] = {"shape": shape}
    elif first.keys() == {"shape", "dtype", "quantization"}:
        common["shape"] = _open_shape([each["shape"] or [] for each in versions], None)
    return common | {
        key: _common([each[key] for each in versions]) for key in first if key not in common
    }


def _open_shape(shapes: Sequence[list[int]], unknown: int | None) -> list[int | None]:
    return [sizes[0] if len(set(sizes)) == 1 else unknown for sizes in zip(*shapes, strict=True)]
