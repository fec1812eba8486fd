"""Turns a kernel into an object file: Numba lowers it, and LLVM finishes it for the target."""

from __future__ import annotations

import llvmlite.binding as llvm

from armnn_cpuacc.jit.kernel import Code
from armnn_cpuacc.jit.target import Target, targeting
from armnn_cpuacc.jit.template import instantiate

# Adapts Numba's calling convention, which has a result and an exception, to the runner's.
_ENTRY_POINT = """
declare i32 @"{kernel}"(ptr, ptr, {{}}, i64, i64, i64)

define void @"{symbol}"(i64 %table, i64 %begin, i64 %end) #0 {{
    %unused = alloca ptr
    call i32 @"{kernel}"(ptr %unused, ptr %unused, {{}} undef, i64 %table, i64 %begin, i64 %end)
    ret void
}}

attributes #0 = {{ nounwind "no-builtins" "prefer-vector-width"="512" }}
"""


def compile_object(code: Code, target: Target, symbol: str) -> bytes:
    """Return object code that exports `void symbol(int64 *table, int64 begin, int64 end)`."""
    with targeting(target):
        kernel, texts = instantiate(code)
    entry_point = _ENTRY_POINT.format(symbol=symbol, kernel=kernel)

    machine = target.machine()
    module, *others = map(llvm.parse_assembly, [entry_point, *texts])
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
