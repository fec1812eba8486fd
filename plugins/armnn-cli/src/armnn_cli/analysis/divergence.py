"""Two sessions' results, model by model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from armnn import Quantization
from armnn.graph import Array
from armnn_cli.analysis.pairing import LoadedModel, layer_results, pair, pair_ports
from armnn_cli.quantization import to_real

_FLOAT_TOLERANCE = 1e-4
_NOISE = 1e-6  # A smaller difference never counts, however small the values are.
# In a soundly quantised MobileNetV2, no hidden layer raises the RMS error by more than 0.06.
_JUMP = 0.1


@dataclass(frozen=True)
class Difference:
    name: str
    op: str
    backend: str
    absolute: float  # The largest difference, in real units.
    relative: float  # The same, over the reference's largest magnitude.
    diverges: bool
    rms: float  # The root mean square of the differences, over that of the reference.


@dataclass(frozen=True)
class Comparison:
    layers: list[Difference]
    unmatched: int  # Results that the reference never holds, as it fuses or lays them out.
    outputs: list[Difference]

    @property
    def first_divergence(self) -> Difference | None:
        return next((each for each in self.layers + self.outputs if each.diverges), None)

    @property
    def first_jump(self) -> Difference | None:
        """The first layer that adds more error than rounding does, which builds up slowly."""
        inherited = 0.0
        for layer in self.layers:
            magnifies = layer.op == "Softmax"  # The error in its input, with none of its own.
            if layer.diverges and not magnifies and layer.rms > inherited + _JUMP:
                return layer
            inherited = max(inherited, layer.rms)
        return None


class _Values(NamedTuple):
    array: Array
    quantization: Quantization | None


def compare_sessions(
    subject: LoadedModel, reference: LoadedModel, tolerance: float | None
) -> Comparison:
    """Without a tolerance, floats get the runtime's own and integers must be equal."""
    our_outputs, their_outputs = _outputs(subject), _outputs(reference)
    outputs = []
    for name, their_name in pair_ports(our_outputs, their_outputs):
        figures = _measure(our_outputs[name], their_outputs[their_name], tolerance)
        outputs.append(Difference(name, "output", "", *figures))
    found = layer_results(subject)
    layers = []
    for ours, theirs in pair(found, layer_results(reference)):
        figures = _measure(
            _Values(ours.array, ours.tensor.quantization),
            _Values(theirs.array, theirs.tensor.quantization),
            tolerance,
        )
        layers.append(Difference(ours.event.name, ours.event.op, ours.event.backend, *figures))
    return Comparison(layers, len(found) - len(layers), outputs)


def _outputs(model: LoadedModel) -> dict[str, _Values]:
    """From an ordinary run, which backends may carry out otherwise than one layer at a time."""
    model.session.reset_state()
    arrays, infos = model.session.run(model.inputs), model.session.outputs
    return {name: _Values(array, infos[name].quantization) for name, array in arrays.items()}


def _measure(
    ours: _Values, theirs: _Values, tolerance: float | None
) -> tuple[float, float, bool, float]:
    if ours.array.shape != theirs.array.shape:
        return np.inf, np.inf, True, np.inf
    found, expected = to_real(*ours), to_real(*theirs)
    same = (found == expected) | (np.isnan(found) & np.isnan(expected))
    gaps = np.abs(found[~same] - expected[~same])
    absolute = np.inf if np.isnan(gaps).any() else float(gaps.max(initial=0))
    finite = expected[np.isfinite(expected)]
    largest = float(np.abs(finite).max(initial=0))
    magnitude = max(float(np.linalg.norm(finite)), _NOISE)
    rms = float(np.linalg.norm(gaps)) / magnitude if absolute < np.inf else np.inf
    if tolerance is not None:
        allowed = tolerance * largest + _NOISE
    else:
        allowed = _FLOAT_TOLERANCE * largest + _NOISE if theirs.array.dtype.kind == "f" else 0
    return absolute, absolute / max(largest, _NOISE), absolute > allowed, rms
