"""Exit status: 0, 1 if a run is slower than the threshold, or 2 for a mistake."""

import math
import sys
import time
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import armnn
from armnn.graph import Array, refuse_if
from pyarmnn._execute_network import flags, tensor_files
from pyarmnn._model import fixed_shapes
from pyarmnn._printing import print_layers, write_dot
from pyarmnn._profiler import IProfiler

Arrays = Mapping[str, Array]


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return _Command(flags.parse(arguments)).run()
    except armnn.ArmnnError as error:
        print(f"ExecuteNetwork: {error}", file=sys.stderr)
        return 2


class _Command:
    def __init__(self, given: Namespace) -> None:
        self._given, self._profiler = given, IProfiler()
        self._network = network = armnn.read_model(given.model_path)
        self._inputs = _chosen(given.input_name, network.inputs, "input")
        self._outputs = _chosen(given.output_name, network.outputs, "output")
        _require_count(self._inputs, "-i", len(network.inputs))
        _require_count(given.input_tensor_shape, "-s", 0, len(self._inputs))
        _require_count(given.compare_output, "-C", 0, len(self._outputs))
        given_shapes = dict(zip(self._inputs, given.input_tensor_shape, strict=False))
        self._shapes = fixed_shapes(network) | given_shapes
        self._session = self._load(given.compute)
        self._feeds = list(self._read_feeds())
        self._runs = max(given.iterations, len(self._feeds))
        each_run = len(self._outputs) * self._runs
        _require_count(given.write_outputs_to_file, "-w", 0, len(self._outputs), each_run)
        model_files = [given.model_path, *network.header.get("external_files", ())]
        sources = [*model_files, *given.input_tensor_data, *given.compare_output]
        read = {Path(path).resolve() for path in sources}
        for path in given.write_outputs_to_file:
            refuse_if(Path(path).resolve() in read, f"-w would overwrite {path}, which is an input")

    def run(self) -> int:
        given, slowest = self._given, 0.0
        if given.visualize_optimized_model:
            dot = Path(given.model_path).with_suffix(".dot")
            write_dot(self._network, self._session.placement, dot)
        others = given.compare_output_with_backend
        other = self._load(others) if others else None
        for index, (results, milliseconds) in enumerate(self._timed_runs()):
            self._report(index, results)
            print(f"Info: Inference time: {milliseconds:.2f} ms")
            slowest = max(slowest, milliseconds)
            if other:
                feeds = self._feeds[index % len(self._feeds)]
                _compare(results, self._chosen_outputs(other.run(feeds)), ",".join(others))
        for name, path in zip(self._outputs, given.compare_output, strict=False):
            expected = tensor_files.read_numbers(path, results[name].size, name)
            _compare(results, {name: expected}, path)
        if given.event_based_profiling:
            print(self._profiler.as_json())
        if 0 < given.threshold_time < slowest:
            excess = f"a run took {slowest:.2f} ms, past the threshold of {given.threshold_time} ms"
            print(f"ExecuteNetwork: {excess}", file=sys.stderr)
            return 1
        return 0

    def _load(self, backends: list[str]) -> armnn.Session:
        given = self._given
        tuning = {"tuning_level": given.tuning_level, "tuning_file": given.tuning_path}
        tuning = {name: value for name, value in tuning.items() if value is not None}
        return armnn.load(
            self._network,
            backends,
            input_shapes=self._shapes,
            threads=given.number_of_threads or None,
            fp16=given.fp16_turbo_mode,
            fast_math=given.enable_fast_math,
            import_enabled=given.import_inputs_if_aligned,
            backend_options={"GpuAcc": tuning} if tuning else None,
        )

    def _read_feeds(self) -> Iterator[Arrays]:
        count, paths = len(self._inputs), self._given.input_tensor_data
        refuse_if(paths and (not count or len(paths) % count), f"-d needs sets of {count} files")
        if not paths:
            print("Warning: no input files were given, so the inputs are zeros", file=sys.stderr)
        for start in range(0, len(paths) or 1, count or 1):
            files = dict(zip(self._inputs, paths[start:], strict=False))
            yield {name: self._read(name, files.get(name)) for name in self._inputs}

    def _read(self, name: str, path: str | None) -> Array:
        info = self._session.inputs[name]
        array = armnn.aligned_empty([size or 0 for size in info.shape or ()], info.dtype)
        array.fill(0)
        if path:
            numbers = tensor_files.read_numbers(path, array.size, name)
            if self._given.quantize_input and info.quantization:
                numbers = tensor_files.quantized(numbers, info.dtype, info.quantization)
            array[...] = tensor_files.as_dtype(numbers, info.dtype, path).reshape(array.shape)
        return array

    def _timed_runs(self) -> Iterator[tuple[Arrays, float]]:
        if not (width := self._given.thread_pool_size):
            yield from map(self._timed_run, range(self._runs))
            return
        with ThreadPoolExecutor(width) as pool:
            for start in range(0, self._runs, width):
                yield from pool.map(self._timed_run, range(self._runs)[start : start + width])

    def _timed_run(self, index: int) -> tuple[Arrays, float]:
        given = self._given
        events: list[armnn.LayerEvent] = []
        watching = given.print_intermediate_layers or given.event_based_profiling
        feeds = self._feeds[index % len(self._feeds)]
        start = time.perf_counter()
        results = self._session.run(feeds, on_layer=events.append if watching else None)
        milliseconds = (time.perf_counter() - start) * 1e3
        if given.event_based_profiling:
            self._profiler._record(events)
        if given.print_intermediate_layers:
            print_layers(events)
        return self._chosen_outputs(results), milliseconds

    def _chosen_outputs(self, results: Arrays) -> Arrays:
        arrays = {name: results[name] for name in self._outputs}
        for name, array in arrays.items():
            quantization = self._session.outputs[name].quantization
            if self._given.dequantize_output and quantization:
                scale, zero_point = quantization.arrays(array.ndim)
                arrays[name] = (array - zero_point).astype(np.float32) * scale
        return arrays

    def _report(self, index: int, results: Arrays) -> None:
        paths = self._given.write_outputs_to_file
        for slot, (name, array) in enumerate(results.items(), index * len(results)):
            if paths:
                tensor_files.write(paths[slot % len(paths)], name, array)
            if not self._given.do_not_print_output:
                print(tensor_files.console_line(name, array))


def _chosen(names: list[str], ports: Mapping[str, Any], role: str) -> list[str]:
    for name in names:
        refuse_if(name not in ports, f"the model has no {role} {name!r}; it has {list(ports)}")
    return list(dict.fromkeys(names or ports))


def _require_count(items: Sequence[object], flag: str, *allowed: int) -> None:
    counts = " or ".join(map(str, sorted(set(filter(None, allowed)))))
    refuse_if(len(items) not in allowed, f"{flag} needs {counts} items, not {len(items)}")


def _compare(results: Arrays, others: Arrays, source: str) -> None:
    for name, other in others.items():
        ours = results[name].ravel()
        theirs = other.ravel().astype(ours.dtype if ours.dtype.kind == "f" else np.float64)
        error = math.sqrt(np.square(ours.astype(np.float64) - theirs).sum() / max(ours.size, 1))
        print(f"Info: RMS difference of {name!r} from {source}: {error:g}")
