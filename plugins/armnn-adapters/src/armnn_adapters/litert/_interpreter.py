"""`Interpreter` and its signature runners, with a session for each subgraph that is run."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

import armnn
from armnn.graph import Array
from armnn_adapters.litert._subgraph import Details, SubgraphRunner

_NO_DELEGATES = "armnn runs no delegates; leave it out, and choose backends with ARMNN_BACKENDS"


class OpResolverType(Enum):
    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def load_delegate(library: str, options: Mapping[str, Any] | None = None) -> NoReturn:
    """Programs take a `ValueError` to mean that the accelerator is missing, and go on without."""
    raise ValueError(f"Failed to load delegate from {library}: {_NO_DELEGATES}")


class Interpreter:
    """As in LiteRT, a wrong argument raises `ValueError`, and a failure to run `RuntimeError`."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Any] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
    ) -> None:
        source = model_path or model_content
        if not source or (model_path and model_content):
            raise ValueError("give either model_path or model_content")
        if experimental_delegates:
            raise ValueError(f"experimental_delegates is not supported: {_NO_DELEGATES}")
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
            raise ValueError(f"num_threads must be a whole number from 1 up, got {num_threads!r}")
        self._source, self._threads = source, num_threads or 1
        self._keeps_all = experimental_preserve_all_tensors
        self._main = self._read(signature=None)
        self._signatures: dict[str, dict[str, Any]] = self._main.header["signatures"]
        self._subgraphs = {0: self._main}
        self._resources: dict[str, Array] = {}  # The variables that signatures share.
        self._last_session: armnn.Session | None = None

    def allocate_tensors(self) -> None:
        self._allocate(self._main)

    def resize_tensor_input(
        self, input_index: int, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        self._main.resize(input_index, tensor_size, strict=strict)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        self._main.write(tensor_index, value)

    def invoke(self) -> None:
        if self._main.session is None:
            raise RuntimeError("the model is not ready; call allocate_tensors() first")
        self._invoke(self._main, self._main.session)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        return self._subgraph(subgraph_index).view(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        return lambda: self._main.view(tensor_index)

    def reset_all_variables(self) -> None:
        self._main.reset_layers()

    def get_input_details(self) -> list[Details]:
        return [self._main.details(index) for index in self._main.header["inputs"].values()]

    def get_output_details(self) -> list[Details]:
        return [self._main.details(index) for index in self._main.header["outputs"].values()]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        subgraph = self._subgraph(subgraph_index)
        return [subgraph.details(index) for index in sorted(subgraph.tensors)]

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {side: sorted(signature[side]) for side in ("inputs", "outputs")}
            for key, signature in self._signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        if not self._signatures:
            raise ValueError("the model has no signatures; use set_tensor and invoke")
        if signature_key is None and len(self._signatures) == 1:
            (signature_key,) = self._signatures
        if signature_key not in self._signatures:
            known = ", ".join(map(repr, self._signatures))
            if signature_key is None:
                raise ValueError(f"name one of the model's signatures: {known}")
            raise ValueError(f"the model has no signature {signature_key!r}; it has {known}")
        return SignatureRunner(self, signature_key)

    def _subgraph(self, index: int) -> SubgraphRunner:
        if index not in self._subgraphs:
            keys = [key for key, each in self._signatures.items() if each["subgraph"] == index]
            if not keys:
                raise ValueError(f"subgraph {index} is neither the first nor a signature's")
            self._subgraphs[index] = self._read(keys[0])
        return self._subgraphs[index]

    def _read(self, signature: str | None) -> SubgraphRunner:
        try:
            with warnings.catch_warnings():  # Here signatures do see each other's variables.
                warnings.filterwarnings("ignore", "this signature only reads")
                network = armnn.read_model(self._source, signature=signature)
        except armnn.ArmnnError as error:
            raise ValueError(str(error)) from error
        if network.header.get("format") != "TFLite":
            raise ValueError(f"{network.source} is not a TFLite model; use armnn.load")
        return SubgraphRunner(network, self._threads, keeps_all=self._keeps_all)

    def _allocate(self, subgraph: SubgraphRunner) -> armnn.Session:
        try:
            return subgraph.allocate()
        except armnn.ArmnnError as error:
            raise RuntimeError(str(error)) from error

    def _invoke(self, subgraph: SubgraphRunner, session: armnn.Session) -> None:
        try:
            if self._last_session and self._last_session is not session:
                self._resources |= self._last_session.state
                session.update_state(self._resources)
            self._last_session = session
            subgraph.run(session)
        except armnn.ArmnnError as error:
            raise RuntimeError(str(error)) from error


class SignatureRunner:
    def __init__(self, interpreter: Interpreter, signature_key: str) -> None:
        signature = interpreter._signatures[signature_key]
        self._interpreter = interpreter
        self._subgraph = interpreter._subgraph(signature["subgraph"])
        self._inputs: dict[str, int] = dict(sorted(signature["inputs"].items()))
        self._outputs: dict[str, int] = dict(sorted(signature["outputs"].items()))

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, Array]:
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the signature takes {list(self._inputs)}, got {list(inputs)}")
        for name, index in self._inputs.items():
            self._subgraph.resize(index, np.shape(inputs[name]), strict=False)
        session = self._interpreter._allocate(self._subgraph)
        for name, index in self._inputs.items():
            self._subgraph.write(index, inputs[name])
        self._interpreter._invoke(self._subgraph, session)
        return {name: self._subgraph.view(index).copy() for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(index) for name, index in self._outputs.items()}
