"""Choosing the next token from its logits."""

import math
from numbers import Integral, Real

import numpy as np

from armnn import BackendError
from armnn.graph import Array, refuse_if


class Sampler:
    """Temperature applies first, then `top_k`, then `top_p`."""

    def __init__(
        self, temperature: float, top_k: int | None, top_p: float, seed: int | None
    ) -> None:
        usable = isinstance(temperature, Real) and 0 <= temperature < math.inf
        refuse_if(not usable, f"temperature must be 0 or more, not {temperature!r}")
        usable = isinstance(top_p, Real) and 0 < top_p <= 1
        refuse_if(not usable, f"top_p must be above 0 and at most 1, not {top_p!r}")
        require_count("top_k", top_k or 0)
        require_count("seed", seed or 0)
        self._temperature, self._top_k, self._top_p = temperature, top_k, top_p
        self._random = np.random.default_rng(seed)

    def __call__(self, logits: Array) -> int:
        best = int(logits.argmax())
        if not math.isfinite(logits[best]):
            raise BackendError(
                f"the model's logits are {logits[best]}; its weights are damaged, or it "
                "overflows in half precision and must run without fp16"
            )
        if self._temperature == 0:
            return best
        tokens = np.arange(len(logits))
        if self._top_k and self._top_k < len(logits):
            tokens = np.sort(np.argpartition(logits, -self._top_k)[-self._top_k :])
        with np.errstate(over="ignore"):
            weights = np.exp((logits[tokens].astype(np.float64) - logits[best]) / self._temperature)
        if self._top_p < 1:
            tokens, weights = _nucleus(tokens, weights, self._top_p)
        totals = weights.cumsum()
        return int(tokens[totals.searchsorted(self._random.random() * totals[-1], "right")])


def require_count(name: str, value: object) -> None:
    usable = isinstance(value, Integral) and int(value) >= 0
    refuse_if(not usable, f"{name} must be an integer of 0 or more, not {value!r}")


def _nucleus(tokens: Array, weights: Array, share: float) -> tuple[Array, Array]:
    """The fewest of the likeliest tokens that hold this share of the weight."""
    total = weights.sum()
    # The tokens under this bound hold less than `1 - share` between them, so they are left out
    # without being sorted.
    (likely,) = np.nonzero(weights >= (1 - share) * total / len(weights))
    order = likely[np.argsort(-weights[likely], kind="stable")]
    kept = order[: weights[order].cumsum().searchsorted(share * total) + 1]
    return tokens[kept], weights[kept]
