"""A session's inputs: read from files, or made up when only the time matters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, TypeAlias

import numpy as np
from typer import Option

from armnn import InvalidArgumentError, TensorInfo
from armnn.graph import Array, refuse_if
from armnn_cli.files import numbers
from armnn_cli.files.arrays import conform, read_arrays
from armnn_cli.files.images import Scaling, read_image
from armnn_cli.terminal import format_shape

Infos: TypeAlias = Mapping[str, TensorInfo]
LabelsOption: TypeAlias = Annotated[
    Path | None,
    Option(metavar="FILE", help="Class names, one on each line, for the top five scores."),
]

_NUMPY_STARTS = (b"\x93NUMPY", b"PK")
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


@dataclass(frozen=True)
class Pixels:
    """The options for images."""

    mean: Annotated[
        list[str] | None,
        Option(metavar="M[,M,M]", help="Taken from each pixel (0 to 255), or from each channel."),
    ] = None
    std: Annotated[
        list[str] | None,
        Option(
            metavar="S[,S,S]",
            help="Then divides it. Below 1, both are for pixels from 0 to 1, as in torchvision.",
        ),
    ] = None

    @cached_property
    def scaling(self) -> Scaling | None:
        if not self.mean and not self.std:
            return None
        mean, std = _floats("--mean", self.mean or ["0"]), _floats("--std", self.std or ["1"])
        refuse_if(min(std) <= 0, "--std must be above 0")
        unit = 255 if max(std) < 1 and max(mean) <= 1 else 1
        return Scaling([each * unit for each in mean], [each * unit for each in std])


@dataclass(frozen=True)
class Inputs(Pixels):
    """The options that give one run its inputs."""

    files: Annotated[
        list[str] | None,
        Option(
            "--input",
            "-i",
            metavar="[NAME=]FILE...",
            help="An .npz keyed by input name, or an image, .npy or text file for each input.",
        ),
    ] = None

    @property
    def sources(self) -> list[tuple[str, Path]]:
        """Each file, after the name of its input if one was given."""
        parts = ((text, *text.partition("=")) for text in self.files or ())
        return [
            (name, Path(file)) if file and not Path(text).exists() else ("", Path(text))
            for text, name, _, file in parts
        ]

    @property
    def paths(self) -> list[Path]:
        return [path for _, path in self.sources]

    def read_or_invent(self, infos: Infos) -> dict[str, Array]:
        if self.files:
            return read_inputs(self.sources, infos, self.scaling)
        random = np.random.default_rng(0)
        return {name: _invent(name, info, random) for name, info in infos.items()}


def read_inputs(
    sources: Sequence[tuple[str, Path]], infos: Infos, scaling: Scaling | None
) -> dict[str, Array]:
    """Files that name no input go to those that are left, in the model's order."""
    arrays: dict[str, Array] = {}
    unnamed: list[tuple[Path, Array | None]] = []

    def assign(name: str, path: Path, array: Array | None) -> None:
        refuse_if(name not in infos, f"{path} is for the input {name!r}, but {_expected(infos)}")
        refuse_if(name in arrays, f"the input {name!r} is given twice, the second time in {path}")
        if array is not None:
            arrays[name] = conform(array, infos[name], f"{path}, for the input {name!r},")
        elif path.suffix.lower() in numbers.SUFFIXES:
            arrays[name] = numbers.read_numbers(path, infos[name])
        else:
            arrays[name] = read_image(path, infos[name], scaling)

    for given, path in sources:
        for key, array in _contents(path):
            if name := given or key:
                assign(name, path, array)
            else:
                unnamed.append((path, array))
    left = [name for name in infos if name not in arrays]
    if len(unnamed) > len(left):
        raise InvalidArgumentError(
            f"no input is left for {unnamed[len(left)][0]}: {_expected(infos)}; "
            "to run many files, use `armnn batch`"
        )
    for name, (path, array) in zip(left, unnamed, strict=False):
        assign(name, path, array)
    if missing := ", ".join(repr(name) for name in infos if name not in arrays):
        raise InvalidArgumentError(
            f"nothing is given for {missing}: {_expected(infos)}; "
            "give a file for each after --input, or one .npz with them all"
        )
    return arrays


def _contents(path: Path) -> list[tuple[str, Array | None]]:
    """A file's arrays, by name. An image or a text is None until its input is known."""
    with path.open("rb") as file:
        start = file.read(8)
    refuse_if(not start, f"{path} is empty")
    if start.startswith(_PICKLE_STARTS):
        raise InvalidArgumentError(f"{path} is a pickle, which can run code; use numpy.save")
    if not start.startswith(_NUMPY_STARTS):
        return [("", None)]
    loaded = read_arrays(path)
    if not isinstance(loaded, dict):
        return [("", loaded)]
    if any(name.endswith(".pkl") for name in loaded):
        raise InvalidArgumentError(f"{path} is a PyTorch pickle; save its tensors with numpy.save")
    is_positional = list(loaded) == [f"arr_{index}" for index in range(len(loaded))]
    return [("" if is_positional else name, array) for name, array in loaded.items()]


def _expected(infos: Infos) -> str:
    each = (f"{name!r} {info.dtype}{format_shape(info.shape)}" for name, info in infos.items())
    return f"the model takes {', '.join(each) or 'no inputs'}"


def _floats(flag: str, texts: Sequence[str]) -> list[float]:
    try:
        values = [float(word) for word in " ".join(texts).strip("[]()").replace(",", " ").split()]
    except ValueError:
        values = []
    wrong = not values or not all(map(math.isfinite, values))
    refuse_if(wrong, f"{flag} takes a number, or one for each channel; got {' '.join(texts)!r}")
    return values


def _invent(name: str, info: TensorInfo, random: np.random.Generator) -> Array:
    if info.shape is None or None in info.shape[1:]:
        raise InvalidArgumentError(
            f"the input {name!r} has open sizes, {format_shape(info.shape)}; "
            f"give them with --shape {name}=SIZES, or give real data with --input"
        )
    shape = tuple(1 if size is None else size for size in info.shape)
    if info.dtype.kind == "f":
        return np.asarray(random.random(shape, np.float32), info.dtype)
    if info.quantization or info.dtype == np.uint8:
        limits = np.iinfo(info.dtype)
        return random.integers(limits.min, limits.max, shape, info.dtype, endpoint=True)
    return np.ones(shape, info.dtype)  # Valid as an index, a mask, a size and a divisor.
