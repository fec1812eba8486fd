"""armnn run"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from armnn.graph import Array, refuse_if
from armnn_cli.analysis.detections import Detection, detect, is_detector
from armnn_cli.files.arrays import as_npz
from armnn_cli.files.destination import check_destinations
from armnn_cli.files.images import encode_image, image_format
from armnn_cli.files.labels import Labels, Prediction
from armnn_cli.inputs import InputOptions, LabelsOption, first_photo, read_inputs
from armnn_cli.model import ModelOptions
from armnn_cli.reports.picture import Drawing, Painter
from armnn_cli.summary import describe_placement, nodes_by_backend, plans_made
from armnn_cli.terminal import JsonFlag, format_shape, show, show_json, show_table, tell

_MOST_VALUES_SHOWN = 16


def run(
    model: ModelOptions,
    inputs: InputOptions,
    labels: LabelsOption = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="OUT.npz|OUT.png",
            help="Save the outputs, keyed by name, or draw them as a picture.",
        ),
    ] = None,
    draw: Annotated[
        Drawing, Option(help="Whether a picture shows the output itself, or a mask over the input.")
    ] = Drawing.AUTO,
    min_score: Annotated[
        float, Option(metavar="S", help="Leave out the boxes of a detector that score less.")
    ] = 0.5,
    as_json: JsonFlag = False,
) -> None:
    """Run a model once.

    \b
    armnn run mobilenet.tflite --input cat.jpg --mean 127.5 --std 127.5 --labels labels.txt
    armnn run encoder.onnx --input ids.npy mask.npy --output embedding.npz
    armnn run detector.tflite --input street.jpg --from-metadata --output boxes.png
    """
    check_destinations([output], [*model.files, labels, *inputs.paths])
    picture = output if output and image_format(output) else None
    refuse_if(draw is not Drawing.AUTO and not picture, "--draw needs --output OUT.png")
    with model.load() as session:
        classes = Labels.find(labels, session.metadata if inputs.from_metadata else {})
        preparation = inputs.preparation(session)
        arrays = read_inputs(inputs.sources, session.inputs, preparation)
        results = session.run(arrays)
        placement, plans = nodes_by_backend(session.placement), plans_made(session)
        wants_boxes = (classes or picture) and draw is Drawing.AUTO and is_detector(session)
        detections = detect(session, arrays, classes, min_score) if wants_boxes else None
    if picture:
        painter = Painter(
            first_photo(inputs.sources, session.inputs, preparation.framing), preparation
        )
        if detections is None:
            image, description = painter.output(results, session.outputs, draw)
        else:
            image, description = painter.boxes(detections)
        picture.write_bytes(encode_image(image, picture))
        tell(f"{picture} shows {description}")
    elif output:
        output.write_bytes(as_npz(results))
        if output.suffix.lower() not in ("", ".npz"):
            tell(
                f"warning: {output} is in NumPy's .npz format, despite its name; --json gives text"
            )
    if detections == []:
        tell(f"no box scores {min_score:g} or more; lower --min-score, on a scale of 0 to 1")
    wants_top = detections is None and not picture
    rankings = classes.best(results, session.outputs) if classes and wants_top else []
    if as_json:
        outputs = {name: _as_json(array) for name, array in results.items()}
        top = [[prediction._asdict() for prediction in ranking] for ranking in rankings]
        report: dict[str, object] = {"outputs": outputs, "top": top, "placement": placement}
        report["plans"] = plans
        if detections is not None:
            report["detections"] = [detection._asdict() for detection in detections]
        show_json(report)
        return
    _show(results, rankings if detections is None else [detections])
    show(f"Ran {describe_placement(placement)}.")


def _show(
    results: Mapping[str, Array], rankings: Sequence[Sequence[Prediction | Detection]]
) -> None:
    for ranking in rankings:
        rows = ((f"{each.score:.4f}", each.class_index, each.label) for each in ranking)
        show_table([">score", ">class", "label"], rows)
        show()
    if not rankings:
        for name, array in results.items():
            show(f"{name}  {array.dtype}{format_shape(array.shape)}  {_summary(array)}")


def _as_json(array: Array) -> dict[str, Any]:
    return {"dtype": str(array.dtype), "shape": array.shape, "values": array.tolist()}


def _summary(array: Array) -> str:
    if array.size <= _MOST_VALUES_SHOWN:
        return " ".join(map(str, array.ravel()))
    with np.errstate(invalid="ignore"):
        mean = array.mean(dtype=np.float64)
    return f"min {array.min()!s}  mean {mean:.6g}  max {array.max()!s} at {array.argmax()}"
