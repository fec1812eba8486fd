"""One subgraph of a model as LiteRT shows it: numbered tensors, of which inputs can be resized."""

import functools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

import armnn
from armnn.graph import Array, Shape, Tensor
from armnn_adapters._backends import preferred_backends

Details: TypeAlias = dict[str, Any]
_Shapes: TypeAlias = tuple[tuple[str, Shape], ...]  # By input name.

_MOST_SESSIONS = 4  # Each resize of a size that the file fixes needs a session of its own.


class SubgraphRunner:
    def __init__(self, network: armnn.Network, threads: int, *, keeps_all: bool) -> None:
        self.header = header = network.header
        self.tensors: dict[int, Tensor] = header["tensors"]
        self._input_names = {index: name for name, index in header["inputs"].items()}
        self._output_indices: dict[str, int] = dict(header["outputs"])
        if keeps_all:
            for index, tensor in self.tensors.items():
                if not tensor.is_constant and index not in self._input_names:
                    network.output(f"tensor {index}", tensor)
                    self._output_indices[f"tensor {index}"] = index
        self._shapes: dict[int, Shape] = {i: header["shapes"][i] for i in self._input_names}
        self._inputs: dict[int, Array] = {}
        self._outputs: dict[int, Array] = {}
        self._load = functools.lru_cache(_MOST_SESSIONS)(functools.partial(_load, network, threads))
        self._infer = functools.lru_cache(functools.partial(_infer, network))
        self.session: armnn.Session | None = None  # None until it is allocated for these shapes.

    def resize(self, index: int, sizes: ArrayLike, *, strict: bool) -> None:
        tensor = self._input(index)
        shape = tuple(np.asarray(sizes, np.int32).reshape(-1).tolist())
        if min(shape, default=0) < 0:
            raise ValueError(f"{tensor} cannot have the shape {list(shape)}")
        if strict and not _fits(shape, tensor):
            raise RuntimeError(
                f"a strict resize changes only open sizes, so {tensor} cannot be {shape}"
            )
        if shape != self._shapes[index]:
            self._shapes[index], self.session = shape, None

    def allocate(self) -> armnn.Session:
        if self.session is None:
            fixed = {i: x for i, x in self._shapes.items() if not _fits(x, self.tensors[i])}
            session = self._load(self._by_name(fixed))
            for index, shape in self._shapes.items():
                if index not in self._inputs or self._inputs[index].shape != shape:
                    self._inputs[index] = np.zeros(shape, self.tensors[index].dtype)
            self.session, self._outputs = session, {}
            self.reset_layers()
        return self.session

    def reset_layers(self) -> None:
        """Reset the state of layers such as LSTM. As in LiteRT, resource variables keep theirs."""
        if self.session:
            resources = self.session.state
            self.session.reset_state()
            self.session.update_state(resources)

    def run(self, session: armnn.Session) -> None:
        results = session.run({name: self._inputs[i] for i, name in self._input_names.items()})
        self._outputs = {index: results[name] for name, index in self._output_indices.items()}

    def write(self, index: int, value: ArrayLike) -> None:
        tensor, array = self._input(index), np.asarray(value)
        buffer = self.view(index)
        if array.dtype.type is not buffer.dtype.type or array.shape != buffer.shape:
            raise ValueError(
                f"input {index}, {tensor.name!r}, must be {buffer.dtype} of shape {buffer.shape}, "
                f"got {array.dtype} of shape {array.shape}; convert it, or call resize_tensor_input"
            )
        buffer[...] = array

    def view(self, index: int) -> Array:
        """The tensor's own memory."""
        tensor = self._tensor(index)
        if tensor.is_constant:
            return tensor.value
        if self.session is None:
            raise ValueError(f"tensor {index} has no memory yet; call allocate_tensors() first")
        if index in self._inputs:
            return self._inputs[index]
        if index in self._outputs:
            return self._outputs[index]
        if index in self._output_indices.values():
            return np.zeros(self._shape(index), tensor.dtype)
        raise ValueError(
            f"tensor {index} is neither an input nor an output; "
            "make the Interpreter with experimental_preserve_all_tensors=True"
        )

    def details(self, index: int) -> Details:
        tensor, shape = self._tensor(index), self._shape(index)
        signature = [-1 if size is None else size for size in tensor.info.shape or ()]
        quantization = tensor.quantization
        scales = quantization.scales if quantization else ()
        zero_points = quantization.zero_points if quantization else ()
        return {
            "name": tensor.name,
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(signature if -1 in signature else shape, np.int32),
            "dtype": tensor.dtype.type,
            "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(scales, np.float32),
                "zero_points": np.array(zero_points, np.int32),
                "quantized_dimension": (quantization and quantization.axis) or 0,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def _shape(self, index: int) -> Shape:
        """What the last run gave, or else what the next will, as far as that can be told."""
        if index in self._shapes:
            return self._shapes[index]
        if index in self._outputs:
            return self._outputs[index].shape
        tensor, stored = self.tensors[index], self.header["shapes"]
        is_resized = any(shape != stored[i] for i, shape in self._shapes.items())
        names = [name for name, each in self._output_indices.items() if each == index]
        if self.session and names and (is_resized or not tensor.has_rank):
            inferred = self._infer(self._by_name(self._shapes))[names[0]].shape
            if inferred is not None and None not in inferred:
                return tuple(size or 0 for size in inferred)
        return tuple(stored.get(index, [1 if n is None else n for n in tensor.info.shape or ()]))

    def _by_name(self, shapes: dict[int, Shape]) -> _Shapes:
        return tuple((self._input_names[index], shape) for index, shape in shapes.items())

    def _tensor(self, index: int) -> Tensor:
        _require_index(index)
        if index not in self.tensors:
            raise ValueError(f"there is no tensor {index}; take an index from get_input_details()")
        return self.tensors[index]

    def _input(self, index: int) -> Tensor:
        _require_index(index)
        if index not in self._input_names:
            raise ValueError(f"tensor {index} is not an input; those are {list(self._input_names)}")
        return self.tensors[index]


def _require_index(index: object) -> None:
    if isinstance(index, dict | list):
        given = type(index).__name__
        raise TypeError(f'a tensor is named by its index, as in details[0]["index"], not a {given}')


def _load(network: armnn.Network, threads: int, shapes: _Shapes) -> armnn.Session:
    return armnn.load(network, preferred_backends(), threads=threads, input_shapes=dict(shapes))


def _infer(network: armnn.Network, shapes: _Shapes) -> dict[str, armnn.TensorInfo]:
    return armnn.optimize(network, ["CpuRef"], armnn.Runtime(), input_shapes=dict(shapes)).outputs


def _fits(shape: Shape, tensor: Tensor) -> bool:
    declared = tensor.info.shape or ()
    pairs = zip(shape, declared, strict=False)
    return len(shape) == len(declared) and all(wanted in (None, size) for size, wanted in pairs)
