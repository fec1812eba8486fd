"""Arm NN's flags: those that work here, and why the others do not."""

import argparse
import re
import sys
from collections.abc import Container, Iterator, Sequence
from typing import Any, NoReturn

from armnn import InvalidArgumentError

_CACHED = "compiled kernels are always cached, in ARMNN_CACHE_DIR"
_REFUSED = {
    ("-A", "--compare-with-tflite"): "use --compare-output-with-backend CpuRef",
    ("-F", "--print-intermediate-layers-to-file"): "redirect the output of -p",
    ("-b", "--dynamic-backends-path"): "backends are installed as Python packages",
    ("-n", "--concurrent"): "use --thread-pool-size",
    ("--save-cached-network",): _CACHED,
    ("--cached-network-filepath",): _CACHED,
    ("--MLGOTuningFilePath",): "use --tuning-path",
    ("--bf16-turbo-mode",): "use --enable-fast-math",
    ("--parse-unsupported",): "no backend runs a stand-in; `armnn inspect` names the operators",
    ("--output-network-details", "--output-network-details-only"): "use `armnn inspect`",
}
# What they ask for always happens, or the model's file says it.
_NEEDLESS = {
    ("-f", "--model-format"): None,
    ("-y", "--input-type"): None,
    ("-z", "--output-type"): None,
    ("-R", "--reuse-buffers"): 0,
    ("--infer-output-shape",): 0,
    ("--allow-expanded-dims",): 0,
}


class _FlagParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidArgumentError(f"{message}; see ExecuteNetwork --help")


class _IgnoreOrRefuse(argparse.Action):
    """Refuses the flag if `const` gives a remedy, and otherwise does nothing."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        if self.const:
            raise InvalidArgumentError(f"{option_string} is not supported; {self.const}")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _FlagParser(
        "ExecuteNetwork", description="Run a model, with Arm NN's flags.", allow_abbrev=False
    )

    def listing(*names: str, **options: Any) -> None:
        parser.add_argument(*names, type=_items, action="extend", default=[], **options)

    switches: list[str] = []

    def switch(*names: str, help: str) -> None:
        switches.extend(names)
        parser.add_argument(*names, action="store_true", help=help)

    add = parser.add_argument
    add("-m", "--model-path", required=True, help="a TFLite, ONNX or saved network")
    listing("-c", "--compute", required=True, help="backends, in order of preference")
    listing("-i", "--input-name", help="the order of the inputs")
    listing("-o", "--output-name", help="the outputs to give, in order")
    listing("-d", "--input-tensor-data", help="a text file for each input, or several such sets")
    add("-s", "--input-tensor-shape", type=_shapes, default=[], help="such as 1,224,224,3:1,8")
    listing("-w", "--write-outputs-to-file", help="a file for each output, or each in each run")
    switch("-N", "--do-not-print-output", help="keep the values off the console")
    switch("-q", "--quantize-input", help="read real numbers for quantised inputs")
    switch("-l", "--dequantize-output", help="give real numbers for quantised outputs")
    add("-I", "--iterations", type=_count, default=1, help="how many runs")
    add("-r", "--threshold-time", type=float, default=0.0, help="fail past these milliseconds")
    add("-P", "--thread-pool-size", type=_count, default=0, help="how many runs at once")
    add("-T", "--tflite-executor", choices=["parser"])
    add("-x", "--subgraph-number", type=int, choices=[0])
    listing("-C", "--compare-output", help="files of outputs to compare with")
    listing("-B", "--compare-output-with-backend", help="backends to compare with")
    switch("-e", "--event-based-profiling", help="print each layer's time, as JSON")
    switch("-p", "--print-intermediate-layers", help="print each layer's outputs")
    switch("-v", "--visualize-optimized-model", help="write a .dot file beside the model")
    switch("--fp16-turbo-mode", help="store floats in half precision")
    switch("--enable-fast-math", help="allow faster, less exact methods")
    switch("--import-inputs-if-aligned", help="use the inputs in place")
    add("--number-of-threads", type=_count, default=0, help="0 is one for each CPU")
    add("--tuning-level", type=int, choices=range(4), help="of GpuAcc's tuner")
    add("--tuning-path", help="GpuAcc's tuning file")
    for names, count in _NEEDLESS.items():
        add(*names, action=_IgnoreOrRefuse, nargs=count, help="accepted, and not needed")
        if count == 0:
            switches.extend(names)
    for names, remedy in _REFUSED.items():
        add(*names, action=_IgnoreOrRefuse, nargs="?", const=remedy, help=argparse.SUPPRESS)
        switches.extend(names)
    given = sys.argv[1:] if arguments is None else arguments
    return parser.parse_args(list(_without_truth_values(given, switches)))


def _without_truth_values(arguments: Sequence[str], switches: Container[str]) -> Iterator[str]:
    """Arm NN's parser also takes `--switch=true` and `--switch=false`, in these spellings."""
    for argument in arguments:
        name, _, value = argument.partition("=")
        if name not in switches:
            yield argument
        elif re.fullmatch(r"[tT](rue)?|1", value):
            yield name
        elif not re.fullmatch(r"[fF](alse)?|0", value):
            yield argument


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _count(text: str) -> int:
    if not text.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _shapes(text: str) -> list[tuple[int, ...]]:
    return [tuple(map(_count, _items(shape))) for shape in text.split(":")]
