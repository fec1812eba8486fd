"""armnn profile"""

import dataclasses
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import attrs
from typer import Option

from armnn_cli.analysis.timing import LayerTime, Profile, measure
from armnn_cli.files.destination import check_destinations
from armnn_cli.inputs import InputOptions
from armnn_cli.model import ModelOptions
from armnn_cli.reports.page import as_page
from armnn_cli.reports.trace import as_trace
from armnn_cli.summary import describe_memory, plans_made, show_plans
from armnn_cli.terminal import JsonFlag, format_shape, short_name, show, show_json, show_table

_FIGURES = [">ms", ">share", ">GFLOP/s"]


def profile(
    model: ModelOptions,
    inputs: InputOptions,
    runs: Annotated[int, Option(min=1, metavar="N", help="Take medians of this many runs.")] = 10,
    trace: Annotated[
        Path | None, Option(metavar="FILE", help="Write a trace for ui.perfetto.dev.")
    ] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write a page with the times and the memory plan.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Time each layer; on a device, by its own clock. Without --input, the data is random.

    \b
    armnn profile mobilenet.tflite --threads 1 --html profile.html --trace trace.json
    """
    check_destinations([trace, html], [*model.files, *inputs.paths])
    with model.load() as session:
        result = measure(session, inputs.read_or_invent(session), runs)
        plans = plans_made(session)
    if trace:
        trace.write_text(as_trace(result, model.path.name), encoding="utf-8")
    if html:
        html.write_text(as_page(result, model.path.name), encoding="utf-8")
    if as_json:
        blocks = [attrs.asdict(block) for block in result.blocks]
        show_json(dataclasses.asdict(result) | {"blocks": blocks, "plans": plans})
    else:
        _show(result)
        show_plans(plans, indent=8)


def _show(result: Profile) -> None:
    rows = (
        (step, *_figures([layer]), layer.backend, *_identity(layer))
        for step, layer in enumerate(result.layers)
    )
    show_table([">step", *_FIGURES, "backend", "operator", "output", "name"], rows)
    show()
    kinds: defaultdict[tuple[str, str], list[LayerTime]] = defaultdict(list)
    for layer in result.layers:
        kinds[layer.backend, layer.op].append(layer)
    ranked = sorted(kinds.items(), key=lambda kind: -sum(layer.ms for layer in kind[1]))
    totals = ((len(layers), *_figures(layers), *kind) for kind, layers in ranked)
    show_table([">layers", *_FIGURES, "backend", "operator"], totals)
    show()
    show(f"time    {result.run_ms:.3f} ms a run; the layers add up to {result.layers_ms:.3f} ms")
    show(f"memory  {describe_memory(result.memory)}")


def _identity(layer: LayerTime) -> tuple[str, str, str]:
    return short_name(layer.op), format_shape(layer.shape), short_name(layer.name)


def _figures(layers: list[LayerTime]) -> tuple[str, str, str]:
    ms, flops = sum(layer.ms for layer in layers), sum(layer.flops for layer in layers)
    rate = f"{flops / ms / 1e6:.1f}" if flops and ms else ""
    return f"{ms:.3f}", f"{sum(layer.share for layer in layers):.1%}", rate
