"""armnn compare"""

import dataclasses
from collections.abc import Mapping
from typing import Annotated

import typer
from typer import Option

from armnn import Session
from armnn.graph import Array, refuse_if
from armnn_cli.analysis.divergence import Comparison, Difference, Side, compare_sessions
from armnn_cli.inputs import Inputs
from armnn_cli.model import Model
from armnn_cli.quantization import from_real, to_real
from armnn_cli.terminal import JsonFlag, show, show_json, show_table

_LOOSE_TOLERANCE = 0.02


def compare(
    model: Model,
    inputs: Inputs,
    against: Annotated[
        str, Option(metavar="A,B", help="The backends of the reference, at full precision.")
    ] = "CpuRef",
    against_model: Annotated[
        str | None,
        Option(metavar="MODEL", help="Another file for the reference, such as the float original."),
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(
            min=0,
            metavar="T",
            help="The share of a tensor's largest value by which it may differ. Default: 0.0001 "
            "for floats and 0 for integers; 0.02 with --fp16, --fast-math or --against-model.",
        ),
    ] = None,
    check: Annotated[bool, Option("--check", help="Exit with 1 if anything diverges.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Compare two backends or precisions layer by layer, and name the first layer that diverges.

    \b
    armnn compare model.onnx --backends GpuAcc,CpuRef --against CpuRef
    armnn compare model.onnx --backends GpuAcc,CpuRef --fp16 --against GpuAcc,CpuRef
    armnn compare int8.tflite --against-model float.tflite --input cat.jpg
    """
    if tolerance is None and (model.fp16 or model.fast_math or against_model):
        tolerance = _LOOSE_TOLERANCE
    baseline = dataclasses.replace(
        model, source=against_model or model.source, backends=against, fp16=False, fast_math=False
    )
    with model.load() as subject, baseline.load() as reference:
        arrays = inputs.read_or_invent(subject.inputs)
        sides = Side(subject, arrays), Side(reference, _translate(arrays, subject, reference))
        comparison = compare_sessions(*sides, tolerance)
    first = next((each for each in comparison.layers + comparison.outputs if each.diverges), None)
    if as_json:
        verdict = {"first_divergence": first and dataclasses.asdict(first)}
        show_json(verdict | dataclasses.asdict(comparison))
    else:
        _show(comparison, first)
    if first and check:
        raise typer.Exit(1)


def _translate(arrays: Mapping[str, Array], ours: Session, theirs: Session) -> dict[str, Array]:
    """The same real numbers, for a reference whose inputs may be named or quantised otherwise."""
    differ = (len(ours.inputs), len(ours.outputs)) != (len(theirs.inputs), len(theirs.outputs))
    refuse_if(differ, "the two models must have the same number of inputs, and of outputs")
    translated = {}
    for (given, old), (name, new) in zip(ours.inputs.items(), theirs.inputs.items(), strict=True):
        array = arrays[given]
        is_same = (old.dtype, old.quantization) == (new.dtype, new.quantization)
        translated[name] = array if is_same else from_real(to_real(array, old.quantization), new)
    return translated


def _show(comparison: Comparison, first: Difference | None) -> None:
    rows = (
        ("*" * d.diverges, f"{d.absolute:.3g}", f"{d.relative:.1e}", d.backend, d.op, d.name)
        for d in comparison.layers + comparison.outputs
    )
    show_table(["", ">difference", ">relative", "backend", "operator", "name"], rows)
    show()
    counts = len(comparison.layers), comparison.unmatched
    show("Layer results: {} compared, {} without a counterpart.".format(*counts))
    if first is None:
        show("Nothing diverges.")
        return
    where = f" on {first.backend}" if first.backend else ""
    show(f"First to diverge (*): {first.op} '{first.name}'{where}, by {first.relative:.1e}.")
