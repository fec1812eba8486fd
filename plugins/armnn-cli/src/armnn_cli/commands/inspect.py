"""armnn inspect"""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from armnn import OptimizedNetwork, Placement, Quantization, TensorInfo
from armnn.graph import Tensor
from armnn_cli.analysis.flops import count_flops
from armnn_cli.files.destination import check_destinations
from armnn_cli.inputs import InputOptions
from armnn_cli.model import ModelOptions
from armnn_cli.reports.dot import as_dot
from armnn_cli.summary import (
    describe_placement,
    named_shape,
    nodes_by_backend,
    plans_made,
    show_plans,
)
from armnn_cli.terminal import (
    JsonFlag,
    format_bytes,
    format_shape,
    short_name,
    show,
    show_json,
    show_table,
)


def inspect(
    model: ModelOptions,
    inputs: InputOptions,
    dot: Annotated[
        Path | None, Option(metavar="FILE", help="Write the placed graph for Graphviz.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a model's inputs, outputs, operations and weights, and where each node runs and why.

    Nothing runs, unless --input is given: that also shows the nodes that depend on the data, such
    as those in branches and loops.

    \b
    armnn inspect mobilenet.tflite --backends GpuAcc,CpuRef --dot graph.dot
    armnn inspect encoder.onnx --shape 1,128
    """
    check_destinations([dot], [*model.files, *inputs.paths])
    if inputs.files:
        with model.load() as session:
            session.run(inputs.read_or_invent(session))
            placement, plans = session.placement, plans_made(session)
    else:
        placement, plans = list(model.optimized.open_placement()), []
    report = _describe(model.optimized, placement) | {"plans": plans}
    if dot:
        dot.write_text(as_dot(placement), encoding="utf-8")
    if as_json:
        show_json(report)
        return
    _show(report)
    ports = model.optimized.inputs.values()
    if inputs.files:
        show_plans(plans, indent=12)
    elif not placement:
        show("No node is known until the model has data, which may pick a branch. Give --input.")
    elif any(info.shape is None or None in info.shape for info in ports):
        show("The work is for a batch of 1, and other open sizes of 64 where those fit. Choose")
        show("your own with --shape, or with --input, which also shows nodes that depend on data.")


def _describe(network: OptimizedNetwork, placement: Sequence[Placement]) -> dict[str, Any]:
    constants = {t for entry in placement for t in entry.node.inputs if t.is_constant}
    by_type: Counter[str] = Counter()
    for tensor in constants:
        by_type[str(tensor.dtype)] += tensor.size
    return {
        "inputs": {name: _port(info) for name, info in network.inputs.items()},
        "outputs": {name: _port(info) for name, info in network.outputs.items()},
        "operations": dict(Counter(entry.op for entry in placement).most_common()),
        "flops": sum(count_flops(entry.node) for entry in placement),
        "weights": {
            "count": by_type.total(),
            "bytes": sum(tensor.nbytes for tensor in constants),
            "count_by_dtype": dict(by_type.most_common()),
        },
        "placement": nodes_by_backend(placement),
        "nodes": list(map(_node, placement)),
    }


def _port(info: TensorInfo) -> dict[str, Any]:
    quantization = info.quantization and _quantization(info.quantization)
    port = {"dtype": str(info.dtype), "shape": info.shape, "quantization": quantization}
    return port | ({"named_shape": named_shape(info)} if info.dimension_names else {})


def _quantization(given: Quantization) -> dict[str, Any]:
    return {"scales": given.scales, "zero_points": given.zero_points, "axis": given.axis}


def _tensor(tensor: Tensor) -> dict[str, Any]:
    return {"name": tensor.name, "constant": tensor.is_constant} | _port(tensor.info)


def _node(entry: Placement) -> dict[str, Any]:
    outputs = list(map(_tensor, entry.node.outputs))
    for output, shape in zip(outputs, entry.open_shapes, strict=False):
        output["named_shape"] = shape
    return {
        "name": entry.name,
        "op": entry.op,
        "backend": entry.backend,
        "reason": entry.reason,
        "flops": count_flops(entry.node),
        "inputs": list(map(_tensor, entry.node.inputs)),
        "outputs": outputs,
    }


def _show(report: Mapping[str, Any]) -> None:
    nodes, weights = report["nodes"], report["weights"]
    rows = (
        (index, node["backend"], node["op"], _type(node["outputs"][0]), short_name(node["name"]))
        for index, node in enumerate(nodes)
    )
    show_table([">node", "backend", "operator", "output", "name"], rows)
    show()
    if declined := Counter((n["op"], n["backend"], n["reason"]) for n in nodes if n["reason"]):
        fallbacks = ((count, *cause) for cause, count in declined.items())
        show_table([">nodes", "operator", "fell back to", "because"], fallbacks, cut=False)
        show()
    ports = (
        (side, _type(port), _scale(port["quantization"]), name)
        for side in ("input", "output")
        for name, port in report[f"{side}s"].items()
    )
    show_table(["port", "type", "quantisation", "name"], ports, cut=False)
    show()
    show(f"operations  {_counts(report['operations'])}")
    show(f"weights     {format_bytes(weights['bytes'])}: {_counts(weights['count_by_dtype'])}")
    show(f"work        {report['flops'] / 1e6:,.1f} MFLOP")
    show(f"placed      {describe_placement(report['placement'])}")


def _type(port: Mapping[str, Any]) -> str:
    return f"{port['dtype']}{format_shape(port.get('named_shape', port['shape']))}"


def _scale(quantization: Mapping[str, Any] | None) -> str:
    if quantization is None:
        return "none"
    if len(scales := quantization["scales"]) > 1:
        return f"{len(scales)} scales along axis {quantization['axis']}"
    return f"scale {scales[0]:.9g}, zero point {quantization['zero_points'][0]}"


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"
