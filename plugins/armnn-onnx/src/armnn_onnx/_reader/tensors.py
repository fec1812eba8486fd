"""Stored tensors, wherever their bytes are, and the types that a graph declares."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from armnn.errors import ModelFormatError, UnsupportedError
from armnn.graph import Array, Constant, Limits, Tensor
from armnn.reader import ModelFile
from armnn_onnx._dtypes import NARROW_TYPES, Nibbles, numpy_dtype

_LFS_POINTER = b"version https://git-lfs"


class TensorStore:
    """Makes constants that stay in the model's file, or in the external files beside it."""

    def __init__(self, file: ModelFile, limits: Limits) -> None:
        self._model = file
        self._limits = limits
        self._external: dict[Path, ModelFile] = {}

    @property
    def external_files(self) -> list[Path]:
        return list(self._external)

    def dense(self, proto: onnx.TensorProto) -> Constant:
        """The tensor, widened if its type is a narrow one."""
        shape = tuple(proto.dims)
        narrow = proto.data_type in NARROW_TYPES
        dtype = NARROW_TYPES[proto.data_type] if narrow else numpy_dtype(proto.data_type)
        self._check_size(proto.name, shape, dtype.itemsize)
        if proto.raw_data:  # Tools that bring weights inline can leave their old location behind.
            proto.data_location = onnx.TensorProto.DEFAULT
        if proto.data_location != onnx.TensorProto.EXTERNAL:
            return _kind(proto.data_type).of(_decode(proto).astype(dtype, copy=False))
        entries = {entry.key: entry.value for entry in proto.external_data}
        file = self._open(entries.get("location", ""))
        offset = int(entries.get("offset", 0))
        length = int(entries.get("length", file.size - offset))
        if narrow:
            return _widened(file.constant(offset, (length,), np.uint8), shape, proto.data_type)
        size = math.prod(shape) * dtype.itemsize
        if "length" in entries and length != size:
            raise _misfit(proto)
        return file.constant(offset, shape, dtype)

    def sparse(self, proto: onnx.SparseTensorProto) -> Constant:
        shape, name = tuple(proto.dims), proto.values.name
        dtype = numpy_dtype(proto.values.data_type)
        self._check_size(name, shape, dtype.itemsize)
        array, indices = np.zeros(shape, dtype), self.dense(proto.indices).read()
        places = np.unravel_index(indices, shape) if indices.ndim == 1 else tuple(indices.T)
        array[places] = self.dense(proto.values).read()
        return Constant.of(array)

    def _check_size(self, name: str, shape: tuple[int, ...], itemsize: int) -> None:
        if min(shape, default=0) < 0:
            raise ModelFormatError(f"tensor {name!r} has the shape {shape}; the model is damaged")
        self._limits.check("tensor_bytes", math.prod(shape) * itemsize, f"tensor {name!r}")

    def _open(self, location: str) -> ModelFile:
        if not location:
            return self._model
        if self._model.path is None:
            raise ModelFormatError(
                f"the model keeps its weights in {location!r}, which cannot be found from bytes; "
                "load the model by its path"
            )
        model = self._model.path
        path = (model.parent / location).resolve()
        if not any(path.is_relative_to(home) for home in _homes(model, Path(location))):
            raise ModelFormatError(
                f"{model} asks for weights from {location!r}, which is outside its folder; "
                "keep external data beside the model"
            )
        if not path.exists():
            raise ModelFormatError(
                f"{model} keeps its weights in {location!r}, which is missing; "
                "copy that file into the model's folder"
            )
        if path not in self._external:
            file = self._model.open_external(model.parent / location)  # A link may be changed.
            if file.data[: len(_LFS_POINTER)] == _LFS_POINTER:
                raise ModelFormatError(f"{path} is a Git LFS pointer; fetch it with `git lfs pull`")
            file.finish_parsing()
            self._external[path] = file
        return self._external[path]


def _homes(model: Path, location: Path) -> Iterator[Path]:
    """The folders in which a model's data may really lie, once links are followed."""
    folder = model.parent.resolve()
    yield folder
    yield model.resolve().parent
    if not location.is_absolute() and ".." not in location.parts:
        # Hugging Face's cache links a snapshot's files to its own blobs, or to shared ones.
        for repository in (each.parent for each in folder.parents if each.name == "snapshots"):
            yield (repository / "blobs").resolve()
            yield (repository.parent / "blobs").resolve()


def _decode(proto: onnx.TensorProto) -> Array:
    try:
        return numpy_helper.to_array(proto)
    except ValueError as error:
        raise _misfit(proto) from error


def _misfit(proto: onnx.TensorProto) -> ModelFormatError:
    return ModelFormatError(
        f"the data of tensor {proto.name!r} does not fill its shape {tuple(proto.dims)}; "
        "the model is damaged"
    )


def _kind(element_type: int) -> type[Constant]:
    return Nibbles if element_type in (onnx.TensorProto.INT4, onnx.TensorProto.UINT4) else Constant


def _widened(packed: Constant, shape: tuple[int, ...], element_type: int) -> Constant:
    def unpack(raw: Array) -> Array:
        return _decode(onnx.TensorProto(dims=shape, data_type=element_type, raw_data=raw.tobytes()))

    dtype = NARROW_TYPES[element_type]
    return _kind(element_type).derived(f"widen {element_type}", shape, dtype, unpack, packed)


def declared_tensor(info: onnx.ValueInfoProto) -> Tensor:
    """A graph's input or output, as far as the file describes it."""
    is_optional = info.type.HasField("optional_type")  # It must be given all the same.
    value_type = info.type.optional_type.elem_type if is_optional else info.type
    kind = value_type.WhichOneof("value")
    if kind not in ("tensor_type", None):
        raise UnsupportedError(
            f"{info.name!r} is of {kind.replace('_', ' ')}, and only tensors are supported; "
            "export the model with tensors as its inputs and outputs"
        )
    declared = value_type.tensor_type
    if not declared.elem_type:
        return undeclared_tensor(info.name)
    shape = tuple(
        size.dim_value if size.HasField("dim_value") and size.dim_value >= 0 else size.dim_param
        for size in declared.shape.dim
    )
    try:
        dtype = numpy_dtype(declared.elem_type)
    except UnsupportedError as error:
        raise UnsupportedError(f"{info.name!r}: {error}") from None
    return Tensor.declared(shape if declared.HasField("shape") else None, dtype, name=info.name)


def undeclared_tensor(name: str = "") -> Tensor:
    """A tensor whose shape and type only its node's expansion will tell."""
    return Tensor((), np.float32, name=name, has_rank=False)
