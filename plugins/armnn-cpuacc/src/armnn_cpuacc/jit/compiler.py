"""Turns a kernel into an object file: Numba lowers it, and LLVM finishes it for the target."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import cgutils, codegen, compiler, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from armnn_cpuacc.jit import vector
from armnn_cpuacc.jit.bridge import StaticType, TableType, trace, traced_type
from armnn_cpuacc.jit.kernel import Code, staged_functions, subroutines
from armnn_cpuacc.jit.target import Target, targeting
from armnn_cpuacc.jit.value import emitting_to

# Adapts Numba's calling convention, which has a result and an exception, to the runner's.
_ENTRY_POINT = """
declare i32 @"{kernel}"(ptr, ptr, i64, i64, i64, i64)

define void @"{symbol}"(i64 %table, i64 %begin, i64 %end) #0 {{
    %unused = alloca ptr
    call i32 @"{kernel}"(ptr %unused, ptr %unused, i64 0, i64 %table, i64 %begin, i64 %end)
    ret void
}}

attributes #0 = {{ nounwind "no-builtins" "prefer-vector-width"="512" }}
"""


class _Sources(codegen.CPUCodeLibrary):  # type: ignore[misc]
    """Keeps Numba's LLVM modules as text. A real library would compile them for the host."""

    def __init__(self) -> None:
        super().__init__(cpu_target.target_context.codegen(), "kernel")
        self.texts: list[str] = []

    def add_ir_module(self, module: ir.Module) -> None:
        self.texts.append(str(module))

    def add_linking_library(self, library: Any) -> None:
        self.texts += library.texts if isinstance(library, _Sources) else [library.get_llvm_str()]


def compile_object(code: Code, target: Target, symbol: str) -> bytes:
    """Return object code that exports `void symbol(int64 *table, int64 begin, int64 end)`."""
    arguments = (StaticType(code.variant), TableType(code.parameters), types.int64, types.int64)
    with targeting(target):
        lowered = _lower(code.function, arguments, target)
    entry_point = _ENTRY_POINT.format(symbol=symbol, kernel=lowered.fndesc.mangled_name)

    machine = target.machine()
    module, *others = map(llvm.parse_assembly, dict.fromkeys([entry_point, *lowered.library.texts]))
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    for other in others:
        other.triple, other.data_layout = module.triple, module.data_layout
        module.link_in(other)
    for item in (*module.functions, *module.global_variables):
        if not item.is_declaration and item.name != symbol:
            item.linkage = llvm.Linkage.internal

    # The kernels are vectorised and unrolled already.
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_unrolling = options.loop_interleaving = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def _lower(function: Callable[..., Any], arguments: tuple[Any, ...], target: Target) -> Any:
    """Run Numba on a copy of `function` in which the functions it calls are intrinsics."""
    # Numba's own min and max are library functions, which it would compile and link each time.
    names = {"min": vector.minimum, "max": vector.maximum} | function.__globals__
    for name in function.__code__.co_names:
        item = names.get(name)
        if isinstance(item, FunctionType) and item in staged_functions | subroutines:
            names[name] = _as_intrinsic(item, target)
    copy = FunctionType(function.__code__, names, function.__name__)

    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.forceinline = flags.no_rewrites = True
    flags.nrt = False
    flags.error_model = "numpy"
    contexts = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(*contexts, copy, arguments, None, flags, {}, library=_Sources())


@functools.cache
def _as_intrinsic(function: Callable[..., Any], target: Target) -> Any:
    specialise = _specialise_staged if function in staged_functions else _specialise_subroutine

    def declare(_typing_context: Any, *arguments: Any) -> Any:
        packed = types.StarArgTuple.from_types([types.unliteral(kind) for kind in arguments])
        result, emit = specialise(function, packed, target)
        return result(packed), emit

    declare.__name__ = declare.__qualname__ = function.__name__
    return intrinsic(declare)


@functools.cache
def _specialise_staged(function: Callable[..., Any], arguments: Any, _: Target) -> tuple[Any, Any]:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> ir.Value:
        with emitting_to(builder):
            return trace(function, context, arguments, values[0])

    return traced_type(function, cpu_target.target_context, arguments), emit


@functools.cache
def _specialise_subroutine(
    function: Callable[..., Any], arguments: Any, target: Target
) -> tuple[Any, Any]:
    lowered = _lower(function, tuple(arguments), target)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> ir.Value:
        context.add_linking_libs([lowered.library])
        unpacked = cgutils.unpack_tuple(builder, values[0], len(arguments))
        _status, result = context.call_internal_no_propagate(
            builder, lowered.fndesc, lowered.signature, unpacked
        )
        return result

    return lowered.signature.return_type, emit
