"""The values of --shape."""

import re
from collections.abc import Iterable, Sequence

import armnn
from armnn.graph import refuse_if

_SIZES = re.compile(r"(\d{1,18})(?:\.\.(\d{1,18})(?::(\d{1,18}))?)?")


def parse_shapes(
    texts: Iterable[str], network: armnn.Network, *, takes_ranges: bool
) -> dict[str, list[range]]:
    """By an input's name, the sizes that each of its axes may have."""
    inputs = {name: tensor.info for name, tensor in network.inputs.items()}
    shapes: dict[str, list[range]] = {}
    for text in texts:
        name, _, sizes = text.rpartition("=")
        tight = re.sub(r"\s*(\.\.|:)\s*", r"\1", sizes.strip("[](), "))
        shape = [_sizes(word, text, takes_ranges) for word in re.split(r"\s*[,x]\s*|\s+", tight)]
        if name:
            shapes[name] = shape
            continue
        takers = [n for n, info in inputs.items() if len(inputs) == 1 or _completes(shape, info)]
        refuse_if(not takers, f"--shape {text} completes no input; name one, as NAME={text}")
        shapes = dict.fromkeys(takers, shape) | shapes
    return shapes


def _sizes(word: str, text: str, takes_ranges: bool) -> range:
    found = _SIZES.fullmatch(word)
    if not found or (found[2] and not takes_ranges):
        ranges = ", and ranges such as 1,1..512 or 1,32..640:32" if takes_ranges else ""
        raise armnn.InvalidArgumentError(
            f"--shape takes sizes such as 1,128 or NAME=1,128{ranges}; got {text!r}"
        )
    least, most, step = int(found[1]), int(found[2] or found[1]), int(found[3] or 1)
    refuse_if(most < least, f"in --shape {text}, the least size must come first")
    refuse_if(
        not step or (most - least) % step,
        f"in --shape {text}, steps of {step} do not lead from {least} to {most}",
    )
    return range(least, most + 1, step)


def _completes(shape: Sequence[range], info: armnn.TensorInfo) -> bool:
    """Whether the input has unknown sizes, which `shape` can fill in."""
    if info.shape is None:
        return True
    if None not in info.shape or len(shape) != len(info.shape):
        return False
    pairs = zip(shape, info.shape, strict=True)
    return all(size is None or sizes == range(size, size + 1) for sizes, size in pairs)
