"""Gathers a library's kernels, constants and C sources in a folder, and has them built."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from armnn.backend import Library, LibraryPort
from armnn.errors import LimitError
from armnn_cpuacc.jit import cache
from armnn_cpuacc.jit.kernel import Code
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.library import features, toolchain
from armnn_cpuacc.library.description import describe
from armnn_cpuacc.library.source import string
from armnn_cpuacc.native import pool, runner
from armnn_cpuacc.native.relocation import Constants

_RUNNERS = {
    "RUN_ALONE": pool.RUN_ALONE,
    "RUN_TOGETHER": pool.RUN_TOGETHER,
    "UPDATE_TABLES": pool.UPDATE,
    "WORK": pool.WORK,
    "DISMISS": pool.DISMISS,
}
_MOST_BYTES = 2**31 - 2**26  # Code reaches its data by offsets of 32 bits.
_NAME_SYMBOL = "armnn_library_name"  # By this, `load_compiled` finds the other symbols.


def write(library: Library, binary: Path, header: Path) -> None:
    folder, tools = binary.parent, toolchain.in_use.get()
    plans = (plan for each in library.plans.values() for plan in each)
    images = [plan.linked[0] for plan in plans]
    used = (code for image in images for code in image.codes.values())
    codes = list(dict.fromkeys([*_RUNNERS.values(), *used]))
    objects = cache.object_files(codes, target())
    for symbol, data in objects.values():
        (folder / f"{symbol}.o").write_bytes(data)
    with (folder / "constants.bin").open("wb") as file:
        constants = Constants(file)
        description = describe(library, constants, codes)
        constants.finish()
        if file.tell() > _MOST_BYTES:
            raise LimitError(
                f"the packed weights are past the {_MOST_BYTES:,} bytes that a library can hold; "
                "quantise the model, or run it with armnn.load"
            )

    interface = _template("model.h", library.name)
    functions = re.findall(r"^\w.*?(\w+)\(.*\);$", interface, re.MULTILINE)
    header.write_text(interface.replace(" * SUMMARY\n", _summary(library, tools.target_name)))
    symbols = [objects[code][0] for code in codes]
    is_shared = binary.suffix != ".a"
    parts = [
        *_definitions(library, tools.target_name, codes),
        _template("prelude.h", library.name),
        "#pragma GCC visibility push(default)",
        interface,
        f"const char {_NAME_SYMBOL}[] = {string(library.name)};" if is_shared else "",
        "#pragma GCC visibility pop",
        _template("description.h", library.name),
        *(f"extern kernel {symbol};" for symbol in dict.fromkeys(symbols)),
        f"static kernel *const kernels[] = {{{', '.join(symbols)}}};",
        f"static const struct description description = {_prefixed(description, library.name)};",
        *(_template(name, library.name) for name in ("cpu.c", "pool.c", "session.c")),
    ]
    (folder / "library.c").write_text("\n".join(parts))
    names = [f"{symbol}.o" for symbol in dict.fromkeys(symbols)]
    tools.build("library.c", names, [*functions, _NAME_SYMBOL], binary)


def _template(file: str, name: str) -> str:
    return _prefixed((files(__package__) / "c" / file).read_text(), name)


def _prefixed(source: str, name: str) -> str:
    """Put the library's name for `model` in each identifier. Strings stay as they are."""
    prefixes = {"model_": f"{name}_", "MODEL_": f"{name.upper()}_"}
    pattern = r'"[^"\n]*"|\bmodel_|\bMODEL_'
    return re.sub(pattern, lambda found: prefixes.get(found[0], found[0]), source)


def _definitions(library: Library, target_name: str, codes: Sequence[Code]) -> Iterator[str]:
    cpu = target()
    checks = (f"{{{', '.join(map(str, check))}}}" for check in features.checks(cpu))
    macros: Mapping[str, object] = {
        "INPUTS": len(library.inputs),
        "OUTPUTS": len(library.outputs),
        "VARIABLES": len(library.variables),
        "DIMENSIONS": len(library.ties),
        "TARGET": string(f"{target_name} ({', '.join(cpu.features)})"),
        "FEATURES": f"{{{', '.join(checks)}}}",
        "REGISTER_STATE": features.register_state(cpu),
        "USES_AMX": int(cpu.has("amx-int8")),
        "POOL_FIELDS": ", ".join(runner.PoolParameters._fields),
        "POOL_ASLEEP": runner.ASLEEP,
        **{name: f"kernels[{codes.index(code)}]" for name, code in _RUNNERS.items()},
    }
    return (f"#define {name} {value}" for name, value in macros.items())


def _summary(library: Library, target_name: str) -> str:
    """The part of the header's first comment that is about this model."""
    lines = [
        f"Target: {target_name}, which needs {', '.join(target().features)}.",
        f"Threads: up to {max(library.plans)}.",
        f"State: {'kept from run to run' if library.variables else 'none'}.",
        "",
    ]
    ranges = [(port, axis) for port in library.inputs for axis in range(len(port.ranges))]
    for kind, ports in (("Input", library.inputs), ("Output", library.outputs)):
        lines += [f"{kind} {number}: {_signature(port)}" for number, port in enumerate(ports)]
    for position, tie in enumerate(library.ties):
        if tie != position:
            (port, axis), (first, first_axis) = ranges[position], ranges[tie]
            lines.append(
                f"Axis {axis} of {string(port.name)} must equal "
                f"axis {first_axis} of {string(first.name)}."
            )
    return "".join(f" * {line}".rstrip() + "\n" for line in lines)


def _signature(port: LibraryPort) -> str:
    text = f"{string(port.name)}, {port.info.dtype}[{', '.join(map(_span, port.ranges))}]"
    quantization = port.info.quantization
    if quantization is None:
        return text
    if quantization.per_channel:
        return f"{text}, quantised along axis {quantization.axis}"
    return f"{text}, scale {quantization.scale:.9g}, zero point {quantization.zero_point}"


def _span(sizes: range) -> str:
    if len(sizes) == 1:
        return str(sizes.start)
    return f"{sizes.start}..{sizes[-1]}" + (f":{sizes.step}" if sizes.step > 1 else "")
