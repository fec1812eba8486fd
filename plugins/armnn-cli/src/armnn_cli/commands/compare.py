"""armnn compare"""

import dataclasses
from collections.abc import Mapping
from typing import Annotated

import typer
from typer import Option

from armnn import Session
from armnn.graph import Array, refuse_if
from armnn_cli.analysis.divergence import Comparison, Difference, compare_sessions
from armnn_cli.analysis.pairing import LoadedModel, pair_ports
from armnn_cli.inputs import InputOptions
from armnn_cli.model import ModelOptions
from armnn_cli.quantization import from_real, to_real
from armnn_cli.terminal import JsonFlag, short_name, show, show_json, show_table

_LOOSE_TOLERANCE = 0.02


def compare(
    model: ModelOptions,
    inputs: InputOptions,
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
    expects_noise = bool(against_model) and tolerance is None
    if tolerance is None and (model.fp16 or model.fast_math or against_model):
        tolerance = _LOOSE_TOLERANCE
    baseline = dataclasses.replace(
        model.at_full_precision(), source=against_model or model.source, backends=against
    )
    with model.load() as subject, baseline.load() as reference:
        arrays = inputs.read_or_invent(subject)
        comparison = compare_sessions(
            LoadedModel(model.network, subject, arrays),
            LoadedModel(baseline.network, reference, _translate(arrays, subject, reference)),
            tolerance,
        )
    jump = comparison.first_jump if expects_noise else None
    first = jump or comparison.first_divergence
    if as_json:
        verdict = {"first_divergence": first and dataclasses.asdict(first)}
        show_json(verdict | dataclasses.asdict(comparison))
    else:
        _show(comparison)
        if jump:
            show(f"The error first jumps at {_place(jump)}, to an RMS of {jump.rms:.0%}.")
        elif first:
            show(f"First to diverge (*): {_place(first)}, by {first.relative:.1e}.")
            if expects_noise:
                show("The error jumps at no layer, but builds up, as rounding does.")
        else:
            show("Nothing diverges.")
    if first and check:
        raise typer.Exit(1)


def _translate(arrays: Mapping[str, Array], ours: Session, theirs: Session) -> dict[str, Array]:
    """The same real numbers, for a reference whose inputs may be named or quantised otherwise."""
    differ = (len(ours.inputs), len(ours.outputs)) != (len(theirs.inputs), len(theirs.outputs))
    refuse_if(differ, "the two models must have the same number of inputs, and of outputs")
    translated = {}
    for our_name, name in pair_ports(ours.inputs, theirs.inputs):
        array, old, new = arrays[our_name], ours.inputs[our_name], theirs.inputs[name]
        is_same = (old.dtype, old.quantization) == (new.dtype, new.quantization)
        translated[name] = array if is_same else from_real(to_real(array, old.quantization), new)
    return translated


def _show(comparison: Comparison) -> None:
    header = ["", ">difference", ">relative", ">RMS", "backend", "operator", "name"]
    show_table(header, map(_row, comparison.layers + comparison.outputs))
    show()
    compared, unmatched = len(comparison.layers), comparison.unmatched
    show(f"Layer results: {compared} compared, {unmatched} without a counterpart.")


def _row(each: Difference) -> tuple[str, ...]:
    figures = f"{each.absolute:.3g}", f"{each.relative:.1e}", f"{each.rms:.1e}"
    return "*" if each.diverges else "", *figures, each.backend, each.op, short_name(each.name)


def _place(layer: Difference) -> str:
    where = f" on {layer.backend}" if layer.backend else ""
    return f"{layer.op} '{short_name(layer.name)}'{where}"
