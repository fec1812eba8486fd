"""`InferenceSession`, over an `armnn.Session`."""

import os
import shutil
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np

import armnn
from armnn.graph import Array
from armnn_adapters.onnxruntime import errors
from armnn_adapters.onnxruntime._environment import CPU_PROVIDER, Providers, backends_for
from armnn_adapters.onnxruntime._model import ModelMetadata, NodeArg, describe_port
from armnn_adapters.onnxruntime._options import RunOptions, SessionOptions
from armnn_adapters.onnxruntime._values import IOBinding, OrtValue, require_names

_ERRORS: dict[type[Exception], type[Exception]] = {
    armnn.InvalidArgumentError: errors.InvalidArgument,
    armnn.ModelFormatError: errors.InvalidProtobuf,
    armnn.BackendError: errors.RuntimeException,
}


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **hints: Any,
    ) -> None:
        if isinstance(sess_options, list | tuple | str) and sess_options:
            raise TypeError(
                f"the second argument is SessionOptions; write providers={sess_options}"
            )
        self._options = sess_options or SessionOptions()
        if self._options.enable_profiling:
            warnings.warn("enable_profiling writes no file; use `armnn profile`", stacklevel=2)
        self._network = _read(path_or_bytes)
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        # Only a model that is loaded by its path has stored plans.
        self._load(self._model_path or self._network, backends_for(providers))
        if target := self._options.optimized_model_filepath:
            _save_copy(path_or_bytes, Path(target))
        self._scalars = [name for name, info in self._session.inputs.items() if info.shape == ()]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        names = self._chosen(output_names)
        return self._select(names, self._run(input_feed, run_options))

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        names = self._chosen(output_names)
        results = self._run(input_dict_ort_values, run_options)
        return [OrtValue(results[name]) for name in names]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """`callback` gets the results, `user_data`, and an error's message or an empty one."""
        names = self._chosen(output_names)

        def report(future: Future[dict[str, Array]]) -> None:
            if error := future.exception():
                callback([], user_data, str(error))
            else:
                callback(self._select(names, future.result()), user_data, "")

        self._session.run_async(self._inputs(input_feed, run_options)).add_done_callback(report)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._deliver(self._run(iobinding._inputs, run_options))

    def get_inputs(self) -> list[NodeArg]:
        return self._describe(self._session.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return self._describe(self._session.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._describe(self._session.optional_inputs)

    def get_modelmeta(self) -> ModelMetadata:
        custom = dict(self._session.metadata)
        return ModelMetadata(**self._network.header["model"], custom_metadata_map=custom)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, Any]]:
        return {CPU_PROVIDER: {}}

    def set_providers(
        self,
        providers: Providers = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        self._load(self._network, backends_for(providers))

    def enable_fallback(self) -> None:
        """Backends are chosen node by node, before a run."""

    def disable_fallback(self) -> None:
        """Backends are chosen node by node, before a run."""

    def end_profiling(self) -> str:
        """The name of the profile's file, of which there is none."""
        return ""

    def _load(self, model: str | armnn.Network, backends: list[str] | None) -> None:
        threads = self._options.intra_op_num_threads
        try:
            self._session = armnn.load(model, backends, threads=threads if threads > 0 else None)
        except armnn.ArmnnError as error:
            raise _translated(error) from error

    def _run(self, feed: Mapping[str, Any], options: RunOptions | None) -> dict[str, Array]:
        inputs = self._inputs(feed, options)
        try:
            return self._session.run(inputs)
        except armnn.ArmnnError as error:
            raise _translated(error) from error

    def _inputs(self, feed: Mapping[str, Any], options: RunOptions | None) -> dict[str, Any]:
        if options and options.terminate:
            raise errors.Fail("the run was not started, because RunOptions.terminate is set")
        if not hasattr(feed, "keys"):
            names, given = list(self._session.inputs), type(feed).__name__
            raise TypeError(f"the feed must be a dict with the keys {names}, not {given}")
        inputs = dict(feed)
        if missing := [name for name in self._session.inputs if name not in inputs]:
            raise ValueError(f"the inputs {missing} are missing from the feed, {list(inputs)}")
        for name in self._scalars:  # ONNX Runtime does not check a scalar's shape.
            if np.shape(inputs[name]) == (1,):
                inputs[name] = np.asarray(inputs[name]).reshape(())
        return inputs

    def _chosen(self, names: Sequence[str] | None) -> list[str]:
        if names and isinstance(names, str):
            raise TypeError(f"the output names must be a list; write [{names!r}]")
        chosen = list(names or self._session.outputs)
        require_names(chosen, self._session.outputs, "output")
        return chosen

    def _select(self, names: Sequence[str], results: dict[str, Any]) -> list[Any]:
        for name, labels in self._network.header["class_labels"].items():  # Those of a ZipMap.
            rows = np.atleast_2d(results[name]).tolist()
            results[name] = [dict(zip(labels, row, strict=True)) for row in rows]
        return [results[name] for name in names]

    def _describe(self, ports: Mapping[str, armnn.TensorInfo]) -> list[NodeArg]:
        header, sizes = self._network.header, self._options._sizes
        return [describe_port(name, info, header, sizes) for name, info in ports.items()]


def _read(source: str | bytes | os.PathLike[str]) -> armnn.Network:
    if not isinstance(source, str | bytes | os.PathLike):
        raise TypeError(f"a model is a path or bytes, not {type(source).__name__}")
    if not isinstance(source, bytes) and not Path(source).exists():
        raise errors.NoSuchFile(f"there is no file {os.fspath(source)!r}; check the path")
    try:
        network = armnn.read_model(source)
    except armnn.ArmnnError as error:
        raise _translated(error) from error
    if network.header.get("format") != "ONNX":
        raise errors.InvalidProtobuf(f"{network.source} is not an ONNX model; use armnn.load")
    return network


def _save_copy(source: str | bytes | os.PathLike[str], target: Path) -> None:
    """armnn optimises at each load, so the model itself serves a program that caches one."""
    try:
        if isinstance(source, bytes):
            target.write_bytes(source)
        elif not (target.exists() and target.samefile(source)):
            shutil.copyfile(source, target)
    except OSError as error:
        raise errors.Fail(f"cannot write optimized_model_filepath: {error}") from error


def _translated(error: armnn.ArmnnError) -> Exception:
    kinds = (theirs for ours, theirs in _ERRORS.items() if isinstance(error, ours))
    return next(kinds, errors.Fail)(str(error))
