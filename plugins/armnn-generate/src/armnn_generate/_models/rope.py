"""The frequencies of rotary embedding, for each way to stretch a model's context that we have."""

import numpy as np

from armnn import UnsupportedError
from armnn.graph import Array
from armnn_generate._models.config import Config


def frequencies(config: Config, depth: int) -> Array:
    """Radians per position, for each feature of a head. In float32, as the model was trained."""
    rope = config.get("rope_scaling") or config.get("rope_parameters", {})
    if not isinstance(rope, dict):
        raise config.wrong("rope_scaling", rope, "an object")
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind not in ("default", "linear", "llama3"):
        raise UnsupportedError(
            f"{config.source} has the rope scaling {kind!r}, and only default, linear and llama3 "
            "are supported; export the model to ONNX"
        )

    def number(name: str, default: float | None = None) -> float:
        return config.number(name, rope.get(name, config.get(name, default)))

    if number("partial_rotary_factor", 1) != 1:
        raise UnsupportedError(f"{config.source} has a partial_rotary_factor; export it to ONNX")
    exponents = np.arange(0, depth, 2, dtype=np.float32) / depth
    plain = np.tile(1 / np.float32(number("rope_theta", 10_000)) ** exponents, 2)
    if kind == "default":
        return plain
    slowed = plain / number("factor")
    if kind == "linear":
        return slowed
    # Features that turn often within the first context keep their pace, and slow ones slow down.
    turns = plain * number("original_max_position_embeddings") / (2 * np.pi)
    kept = np.interp(turns, (number("low_freq_factor"), number("high_freq_factor")), (0, 1))
    return np.asarray(kept * plain + (1 - kept) * slowed, np.float32)
