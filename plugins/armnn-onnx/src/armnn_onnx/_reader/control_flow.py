"""If, Loop and Scan. What a subgraph uses of the graphs around it becomes further inputs."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from onnx import helper

from armnn.errors import ModelFormatError, UnsupportedError
from armnn.graph import Node, Tensor, positive_axis, refuse_if
from armnn.network import Call, If, Loop, Network
from armnn_onnx._operators import IDIOM_DOMAIN, Context, Translated
from armnn_onnx._reader.tensors import undeclared_tensor

if TYPE_CHECKING:
    from armnn_onnx._reader.graph import Scope


def _if(
    scope: "Scope",
    name: str,
    outputs: int,
    condition: Tensor,
    *,
    then_branch: onnx.GraphProto,
    else_branch: onnx.GraphProto,
) -> list[Tensor]:
    first, first_captures = scope.subgraph(then_branch)
    second, second_captures = scope.subgraph(else_branch)
    captured = list(dict.fromkeys(first_captures + second_captures))
    for branch in (first, second):
        add_captures(branch, name, 0, outputs, captured)
    return scope.add(If(first, second), [condition, *captured], outputs, name)


def _loop(
    scope: "Scope",
    name: str,
    outputs: int,
    most_trips: Tensor | None,
    go_on: Tensor | None,
    *carried: Tensor,
    body: onnx.GraphProto,
) -> list[Tensor]:
    network, captured = scope.subgraph(body)
    add_captures(network, name, 2 + len(carried), 1 + outputs, captured)
    if go_on is None:
        go_on = scope.network.constant(True)
        if most_trips is not None:  # A plain counted loop ignores its body's condition.
            network.outputs[next(iter(network.outputs))] = go_on
    most_trips = most_trips or scope.network.constant(np.iinfo(np.int64).max)
    inputs = [most_trips, go_on, *carried, *captured]
    return scope.add(Loop(network, len(carried)), inputs, outputs, name)


def _scan(
    scope: "Scope",
    name: str,
    outputs: int,
    *inputs: Tensor,
    body: onnx.GraphProto,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> list[Tensor]:
    """A counted loop whose body first takes the next element of each scanned input."""
    states = len(inputs) - num_scan_inputs
    if not 0 <= states < len(inputs) or states > outputs:
        raise ModelFormatError(f"Scan {name!r} cannot scan {num_scan_inputs} of its inputs")
    step, captured = scope.subgraph(body)
    add_captures(step, name, len(inputs), outputs, captured)
    to_front = functools.partial(_to_front, scan_input_axes, scan_input_directions)
    from_front = functools.partial(_from_front, scan_output_axes, scan_output_directions)

    def add(
        translator: Callable[..., list[Tensor]], x: Sequence[Tensor], count: int
    ) -> list[Tensor]:
        return scope.add(Translated.of("Scan", translator, len(x), count), x, count, name)

    length, *sequences = add(to_front, inputs[states:], 1 + num_scan_inputs)
    arguments = [length, scope.network.constant(True), *inputs[:states], *sequences, *captured]
    loop = Loop(_scan_body(step, states, num_scan_inputs, name), states)
    results = scope.add(loop, arguments, outputs, name)
    stacks = results[states:]
    return [*results[:states], *(add(from_front, stacks, len(stacks)) if stacks else ())]


def _to_front(
    axes: Sequence[int], directions: Sequence[int], net: Context, *sequences: Tensor
) -> list[Tensor]:
    layouts = _layouts(sequences, axes, directions)
    moved = [net.flip(net.move_axis(x, axis, 0), 0, back) for x, axis, back in layouts]
    length = moved[0].shape[0]
    refuse_if(any(x.shape[0] != length for x in moved), "the scanned inputs differ in length")
    return [net.scalar(length), *moved]


def _from_front(
    axes: Sequence[int], directions: Sequence[int], net: Context, *stacks: Tensor
) -> list[Tensor]:
    layouts = _layouts(stacks, axes, directions)
    return [net.move_axis(net.flip(x, 0, back), 0, axis) for x, axis, back in layouts]


def _batched_scan(
    scope: "Scope",
    name: str,
    outputs: int,
    lengths: Tensor | None,
    *inputs: Tensor,
    body: onnx.GraphProto,
    num_scan_inputs: int,
    directions: Sequence[int] = (),
) -> list[Tensor]:
    """Opset 8's form, as a scan over the batch whose body scans one item."""
    if lengths:
        raise UnsupportedError("its sequence_lens are not supported; use opset 9 or later")
    sources = [f"{name}/item {index}" for index in range(len(inputs))]
    targets = [f"{name}/result {index}" for index in range(outputs)]
    inner = helper.make_node(
        "Scan",
        sources,
        targets,
        domain=IDIOM_DOMAIN,
        body=body,
        num_scan_inputs=num_scan_inputs,
        scan_input_directions=directions or None,
    )
    port = helper.make_empty_tensor_value_info
    one_item = helper.make_graph([inner], name, list(map(port, sources)), list(map(port, targets)))
    return _scan(scope, name, outputs, *inputs, body=one_item, num_scan_inputs=len(inputs))


def _scan_of_any_opset(scope: "Scope", *arguments: Any, **attributes: Any) -> list[Tensor]:
    read: Callable[..., list[Tensor]] = _batched_scan if scope.opsets[""] < 9 else _scan
    return read(scope, *arguments, **attributes)


def _element(net: Context, sequence: Tensor, index: Tensor) -> Tensor:
    return net.gather(sequence, index, 0)


def _scan_body(step: Network, states: int, scanned: int, name: str) -> Network:
    """A loop's body that calls `step` on one element of each scanned input."""
    body = Network(limits=step.limits)
    trip, go_on, *arguments = (body.input(str(i), None) for i in range(2 + len(step.inputs)))
    element = Translated.of("Scan", _element, 2, 1)
    for index in range(states, states + scanned):
        node = Node(element, (arguments[index], trip), (undeclared_tensor(),), name)
        (arguments[index],) = body.append(node)
    declared = tuple(result.like() for result in step.results)
    results = body.append(Node(Call(step), tuple(arguments), declared, name))
    body.outputs = {str(index): result for index, result in enumerate((go_on, *results))}
    return body


def _layouts(
    tensors: Sequence[Tensor], axes: Sequence[int], directions: Sequence[int]
) -> list[tuple[Tensor, int, bool]]:
    zeros = [0] * len(tensors)
    layouts = zip(tensors, axes or zeros, directions or zeros, strict=True)
    return [(x, positive_axis(axis, x.rank), bool(backwards)) for x, axis, backwards in layouts]


def add_captures(
    network: Network, name: str, inputs: int, outputs: int, captured: Sequence[Tensor]
) -> None:
    """Check a subgraph's signature, and add what it captures to its inputs."""
    if (len(network.inputs), len(network.outputs)) != (inputs, outputs):
        raise ModelFormatError(
            f"the subgraph of {name!r} must have {inputs} inputs and {outputs} outputs; "
            "the model is damaged"
        )
    tensors = (*network.inputs.values(), *captured)
    network.inputs = {f"{tensor.name}:{index}": tensor for index, tensor in enumerate(tensors)}


CONTROL_FLOW: dict[str, Callable[..., list[Tensor]]] = {
    "If": _if,
    "Loop": _loop,
    "Scan": _scan_of_any_opset,
    f"{IDIOM_DOMAIN}::Scan": _scan,
}
