"""Two sessions' results, side by side."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from armnn import LayerEvent, Quantization, Session
from armnn.graph import Array, Tensor
from armnn_cli.quantization import to_real

_FLOAT_TOLERANCE = 1e-4
_NOISE = 1e-6  # A smaller difference never counts, however small the values are.


@dataclass(frozen=True)
class Difference:
    name: str
    op: str
    backend: str
    absolute: float  # The largest difference, in real units.
    relative: float  # The same, over the reference's largest magnitude.
    diverges: bool


@dataclass(frozen=True)
class Comparison:
    layers: list[Difference]
    unmatched: int  # Results that the reference never holds, as it fuses or lays them out.
    outputs: list[Difference]


class Side(NamedTuple):
    session: Session
    inputs: Mapping[str, Array]


class _Result(NamedTuple):
    array: Array
    quantization: Quantization | None


def compare_sessions(subject: Side, reference: Side, tolerance: float | None) -> Comparison:
    """Without a tolerance, floats get the runtime's own and integers must be equal."""
    outputs = [
        Difference(name, "output", "", *_measure(ours, theirs, tolerance))
        for (name, ours), theirs in zip(
            _outputs(subject).items(), _outputs(reference).values(), strict=True
        )
    ]
    expected: defaultdict[Hashable, list[_Result]] = defaultdict(list)
    for key, _, result in _layer_results(reference):
        expected[key].append(result)
    found = _layer_results(subject)
    counts = Counter(key for key, _, _ in found)
    # A key that comes up several times, as in a loop, pairs off only if it does on both sides.
    pending = {key: iter(each) for key, each in expected.items() if len(each) == counts[key]}
    layers = [
        Difference(event.name, event.op, event.backend, *_measure(ours, next(theirs), tolerance))
        for key, event, ours in found
        if (theirs := pending.get(key))
    ]
    return Comparison(layers, len(found) - len(layers), outputs)


def _outputs(side: Side) -> dict[str, _Result]:
    """From an ordinary run, which backends may carry out otherwise than one layer at a time."""
    side.session.reset_state()
    arrays, infos = side.session.run(side.inputs), side.session.outputs
    return {name: _Result(array, infos[name].quantization) for name, array in arrays.items()}


def _layer_results(side: Side) -> list[tuple[Hashable, LayerEvent, _Result]]:
    """Fusion changes the nodes but keeps their results, so each is known by the node as placed."""
    events: list[LayerEvent] = []
    side.session.reset_state()
    side.session.run(side.inputs, on_layer=events.append)
    placed = {tensor: entry for entry in side.session.placement for tensor in entry.node.outputs}

    def key(tensor: Tensor, event: LayerEvent) -> Hashable:
        maker = placed.get(tensor, event)
        return tensor.name or (maker.name, maker.op), tensor.shape

    return [
        (key(tensor, event), event, _Result(array, tensor.quantization))
        for event in events
        if event.op != "Transfer"
        for tensor, array in zip(event.node.outputs, event.outputs, strict=True)
    ]


def _measure(ours: _Result, theirs: _Result, tolerance: float | None) -> tuple[float, float, bool]:
    if ours.array.shape != theirs.array.shape:
        return np.inf, np.inf, True
    found, expected = to_real(*ours), to_real(*theirs)
    same = (found == expected) | (np.isnan(found) & np.isnan(expected))
    gaps = np.abs(found[~same] - expected[~same])
    absolute = np.inf if np.isnan(gaps).any() else float(gaps.max(initial=0))
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    if tolerance is not None:
        allowed = tolerance * largest + _NOISE
    else:
        allowed = _FLOAT_TOLERANCE * largest + _NOISE if theirs.array.dtype.kind == "f" else 0
    return absolute, absolute / max(largest, _NOISE), absolute > allowed
