"""NumPy's files. Nothing in them is ever unpickled."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from armnn import InvalidArgumentError, TensorInfo
from armnn.graph import Array, Shape
from armnn_cli.terminal import format_shape


def read_arrays(path: Path) -> Array | dict[str, Array]:
    """The array of an .npy file, or those of an .npz file by name."""
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return loaded
            return {name: np.asarray(loaded[name]) for name in loaded.files}
    except Exception as error:  # The zip, zlib and header parsers each have errors of their own.
        problem = "holds Python objects" if "pickle" in str(error) else f"is damaged ({error})"
        raise InvalidArgumentError(
            f"{path} {problem}; save plain numeric arrays with numpy.save or numpy.savez"
        ) from error


def conform(array: Array, info: TensorInfo, origin: str) -> Array:
    """Mend what saving does to an array: a lost batch axis, or a wider type of the same kind."""
    if not _fits(array.shape, info):
        if not _fits((1, *array.shape), info):
            raise InvalidArgumentError(
                f"{origin} has shape {format_shape(array.shape)}, "
                f"but the input takes {format_shape(info.shape)}"
            )
        array = array[None]
    if array.dtype == info.dtype:
        return array
    kinds = {array.dtype.kind, info.dtype.kind}
    if kinds == {"f"} or kinds <= set("biu"):
        with np.errstate(over="ignore"):
            converted = array.astype(info.dtype)
        same = np.isinf(converted) == np.isinf(array) if "f" in kinds else converted == array
        if np.all(same):
            return converted
    raise InvalidArgumentError(
        f"{origin} holds {array.dtype} values, which do not fit an input of {info.dtype}; "
        + remedy_for_type(info)
    )


def _fits(shape: Shape, info: TensorInfo) -> bool:
    """Whether an input takes arrays of this shape."""
    if info.shape is None:
        return True
    if len(shape) != len(info.shape):
        return False
    return all(wanted in (None, size) for size, wanted in zip(shape, info.shape, strict=True))


def remedy_for_type(info: TensorInfo) -> str:
    if info.quantization:
        return "quantise them with the scale and zero point that `armnn inspect` shows"
    return f"save them as {info.dtype}"


def as_npz(arrays: Mapping[str, Array]) -> bytes:
    """`numpy.savez` takes names as keywords, so it would fail on an output named "file"."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return buffer.getvalue()
