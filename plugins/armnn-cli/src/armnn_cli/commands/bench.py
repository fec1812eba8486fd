"""armnn bench"""

import time
from collections.abc import Callable
from typing import Annotated

import numpy as np
from typer import Option

from armnn_cli.inputs import InputOptions
from armnn_cli.model import ModelOptions
from armnn_cli.summary import (
    describe_memory,
    describe_placement,
    memory_totals,
    nodes_by_backend,
    plans_made,
    show_plans,
)
from armnn_cli.terminal import JsonFlag, format_shape, show, show_json

_WARM_UP_RUNS = 3
_LEAST_RUNS = 5


def bench(
    model: ModelOptions,
    inputs: InputOptions,
    seconds: Annotated[float, Option(min=0, metavar="S", help="How long to measure for.")] = 2,
    runs: Annotated[
        int | None, Option(min=1, metavar="N", help="Measure this many runs instead.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Time a model, from arrays in to arrays out. Without --input, the data is random.

    \b
    armnn bench mobilenet.tflite --threads 1
    armnn bench encoder.onnx --shape 1,128
    """
    model.path.stat()  # Downloads the file if need be, which is no part of the load time.
    start = time.perf_counter()
    with model.load() as session:
        load_ms = (time.perf_counter() - start) * 1e3
        arrays = inputs.read_or_invent(session)
        first_ms, *_ = [_time(lambda: session.run(arrays)) for _ in range(_WARM_UP_RUNS)]
        times: list[float] = []
        end = time.perf_counter() + (0 if runs else seconds)
        while len(times) < (runs or _LEAST_RUNS) or time.perf_counter() < end:
            times.append(_time(lambda: session.run(arrays)))
        placement, memory = nodes_by_backend(session.placement), memory_totals(session)
        plans = plans_made(session)
    least, median, slow, most = np.percentile(times, [0, 50, 90, 100]).tolist()
    if as_json:
        show_json(
            {
                "inputs": {name: array.shape for name, array in arrays.items()},
                "load_ms": load_ms,
                "first_run_ms": first_ms,
                "runs": len(times),
                "min_ms": least,
                "median_ms": median,
                "p90_ms": slow,
                "max_ms": most,
                "placement": placement,
                "memory": memory,
                "plans": plans,
            }
        )
        return
    shapes = ", ".join(f"{name} {format_shape(array.shape)}" for name, array in arrays.items())
    show(f"median   {median:.3f} ms over {len(times)} runs")
    show(f"spread   min {least:.3f} ms, 90% under {slow:.3f} ms, max {most:.3f} ms")
    show(f"start    load {load_ms:.0f} ms, first run {first_ms:.1f} ms")
    show(f"inputs   {shapes}")
    show(f"placed   {describe_placement(placement)}")
    show(f"memory   {describe_memory(memory)}")
    show_plans(plans, indent=9)


def _time(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3
