"""armnn run"""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from armnn.graph import Array
from armnn_cli.files.arrays import as_npz
from armnn_cli.files.destination import check_destinations
from armnn_cli.files.labels import Labels
from armnn_cli.inputs import Inputs, LabelsOption, read_inputs
from armnn_cli.model import Model
from armnn_cli.summary import describe_placement, nodes_by_backend
from armnn_cli.terminal import JsonFlag, format_shape, show, show_json, show_table

_MOST_VALUES_SHOWN = 16


def run(
    model: Model,
    inputs: Inputs,
    labels: LabelsOption = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT.npz", help="Save the outputs, keyed by name."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a model once.

    \b
    armnn run mobilenet.tflite --input cat.jpg --mean 127.5 --std 127.5 --labels labels.txt
    armnn run encoder.onnx --input ids.npy mask.npy --output embedding.npz
    """
    check_destinations([output], [model.path, labels, *inputs.paths])
    classes = Labels(labels) if labels else None
    with model.load() as session:
        results = session.run(read_inputs(inputs.sources, session.inputs, inputs.scaling))
        placement = nodes_by_backend(session)
    if output:
        output.write_bytes(as_npz(results))
    rankings = classes.best(results, session.outputs) if classes else []
    if as_json:
        outputs = {name: _as_json(array) for name, array in results.items()}
        top = [[prediction._asdict() for prediction in ranking] for ranking in rankings]
        show_json({"outputs": outputs, "top": top, "placement": placement})
        return
    for ranking in rankings:
        rows = ((f"{score:.4f}", index, label) for index, label, score in ranking)
        show_table([">score", ">class", "label"], rows)
        show()
    if not rankings:
        for name, array in results.items():
            show(f"{name}  {array.dtype}{format_shape(array.shape)}  {_summary(array)}")
    show(f"Ran {describe_placement(placement)}.")


def _as_json(array: Array) -> dict[str, Any]:
    return {"dtype": str(array.dtype), "shape": array.shape, "values": array.tolist()}


def _summary(array: Array) -> str:
    if array.size <= _MOST_VALUES_SHOWN:
        return " ".join(map(str, array.ravel()))
    with np.errstate(invalid="ignore"):
        mean = array.mean(dtype=np.float64)
    return f"min {array.min()!s}  mean {mean:.6g}  max {array.max()!s} at {array.argmax()}"
