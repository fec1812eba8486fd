"""A session's inputs: read from files, or made up when only the time matters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeAlias

import numpy as np
from typer import Option

from armnn import InvalidArgumentError, Session, TensorInfo
from armnn.graph import Array, refuse_if
from armnn_cli.files import numbers
from armnn_cli.files.arrays import conform, read_arrays
from armnn_cli.files.framing import Framing
from armnn_cli.files.images import Photo, Preparation, read_image, read_photo
from armnn_cli.pixels import PixelOptions
from armnn_cli.terminal import format_shape

Infos: TypeAlias = Mapping[str, TensorInfo]
Sources: TypeAlias = Sequence[tuple[str, Path]]
LabelsOption: TypeAlias = Annotated[
    Path | None,
    Option(metavar="FILE", help="Class names, one on each line, for the top five scores."),
]

_NUMPY_STARTS = (b"\x93NUMPY", b"PK")
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


@dataclass(frozen=True)
class InputOptions(PixelOptions):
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
        sources = []
        for text in self.files or ():
            name, _, file = text.partition("=")
            is_named = file and not Path(text).exists()  # A file's own name may have a "=".
            sources.append((name, Path(file)) if is_named else ("", Path(text)))
        return sources

    @property
    def paths(self) -> list[Path]:
        return [path for _, path in self.sources]

    def read_or_invent(self, session: Session) -> dict[str, Array]:
        preparation = self.preparation(session)
        if self.files:
            return read_inputs(self.sources, session.inputs, preparation)
        _require_sizes(session.inputs)
        random = np.random.default_rng(0)
        return {name: _invent(info, random) for name, info in session.inputs.items()}


def read_inputs(sources: Sources, infos: Infos, preparation: Preparation) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    for name, (path, array) in _assign(sources, infos).items():
        if array is not None:
            arrays[name] = conform(array, infos[name], f"{path}, for the input {name!r},")
        elif path.suffix.lower() in numbers.SUFFIXES:
            arrays[name] = numbers.read_numbers(path, infos[name])
        else:
            arrays[name] = read_image(path, infos[name], preparation)
    return arrays


def first_photo(sources: Sources, infos: Infos, framing: Framing) -> Photo | None:
    for name, (path, array) in _assign(sources, infos).items():
        if array is None and path.suffix.lower() not in numbers.SUFFIXES:
            return read_photo(path, infos[name], framing)
    return None


def _assign(sources: Sources, infos: Infos) -> dict[str, tuple[Path, Array | None]]:
    """Each input's file. Files that name no input go to those that are left, in their order."""
    files: dict[str, tuple[Path, Array | None]] = {}
    unnamed: list[tuple[Path, Array | None]] = []
    for given, path in sources:
        for key, array in _contents(path):
            if not (name := given or key):
                unnamed.append((path, array))
            elif name not in infos:
                raise InvalidArgumentError(
                    f"{path} is for the input {name!r}, but {_expected(infos)}"
                )
            elif name in files:
                raise InvalidArgumentError(
                    f"the input {name!r} is given twice, the second time in {path}"
                )
            else:
                files[name] = path, array
    left = [name for name in infos if name not in files]
    if len(unnamed) > len(left):
        raise InvalidArgumentError(
            f"no input is left for {unnamed[len(left)][0]}: {_expected(infos)}; "
            "to run many files, use `armnn batch`"
        )
    files.update(zip(left, unnamed, strict=False))
    if missing := ", ".join(repr(name) for name in infos if name not in files):
        raise InvalidArgumentError(
            f"nothing is given for {missing}: {_expected(infos)}; "
            "give a file for each after --input, or one .npz with them all"
        )
    return files


def _contents(path: Path) -> list[tuple[str, Array | None]]:
    """A file's arrays, by name. An image or a text is None until its input is known."""
    refuse_if(path.is_dir(), f"{path} is a folder; name a file, or run it with `armnn batch`")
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


def _require_sizes(infos: Infos) -> None:
    """Only a batch size can be made up."""
    names = [name for name, info in infos.items() if info.shape is None or None in info.shape[1:]]
    if names:
        shapes = ", ".join(f"{name!r} {format_shape(infos[name].shape)}" for name in names)
        flags = " ".join(f"{name}=SIZES" for name in names)
        raise InvalidArgumentError(
            f"sizes are open in {shapes}; give them with --shape {flags}, "
            "or give real data with --input"
        )


def _invent(info: TensorInfo, random: np.random.Generator) -> Array:
    shape = tuple(1 if size is None else size for size in info.shape or ())
    if info.dtype.kind == "f":
        return np.asarray(random.random(shape, np.float32), info.dtype)
    if info.quantization or info.dtype == np.uint8:
        limits = np.iinfo(info.dtype)
        return random.integers(limits.min, limits.max, shape, info.dtype, endpoint=True)
    return np.ones(shape, info.dtype)  # Valid as an index, a mask, a size and a divisor.
