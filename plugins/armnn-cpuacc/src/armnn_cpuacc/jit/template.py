"""Numba's work on a kernel, done once for all the variants that it fits.

Numba types and lowers the kernel's own statements. Where they call a staged function or read an
attribute of the variant, it calls an LLVM function that each variant defines for itself.
"""

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar
from itertools import filterfalse
from typing import Any

from llvmlite import ir
from numba.core import (
    cgutils,
    codegen,
    compiler,
    compiler_machinery,
    cpu,
    typed_passes,
    types,
    typing,
    untyped_passes,
)
from numba.core.datamodel import models, register_default
from numba.core.typing import templates

from armnn_cpuacc.jit import vector
from armnn_cpuacc.jit.kernel import Code, staged_functions, subroutines
from armnn_cpuacc.jit.target import Target, target
from armnn_cpuacc.jit.tracing import (
    VARIANT,
    MismatchError,
    OpaqueType,
    StagedCall,
    Table,
    TableType,
    VariantTracer,
)
from armnn_cpuacc.jit.value import emitting_to

# Of Numba's usual passes, the others serve arrays, closures and reference counts.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)

# By a kernel, its parameters and a target.
_templates: defaultdict[tuple[Any, type, Target], list[_Template]] = defaultdict(list)
_in_progress: ContextVar[_Template] = ContextVar("template")


def instantiate(code: Code) -> tuple[str, list[str]]:
    """Return the name of a kernel's function in Numba's convention, and its modules' assembly."""
    known = _templates[code.function, code.parameters, target()]
    for template in reversed(known):
        try:
            return template.name, template.assembly(template.retrace(code.variant))
        except MismatchError:
            continue
    tracer = VariantTracer(code.variant)
    template = _Template(code, tracer)
    known.append(template)
    return template.name, template.assembly(tracer)


class _Template:
    """A lowered kernel, and the staged calls that it makes with the types of their results."""

    def __init__(self, code: Code, tracer: VariantTracer) -> None:
        self._tracer = tracer
        self._calls: dict[StagedCall, tuple[str, Any]] = {}
        self._library = _Assembly()
        self._lower = functools.cache(functools.partial(_lower, self._library))
        arguments = (VARIANT, TableType(code.parameters), types.int64, types.int64)
        token = _in_progress.set(self)
        try:
            self.name: str = self._lower(code.function, arguments).fndesc.mangled_name
        finally:
            _in_progress.reset(token)
        del self._tracer, self._lower  # They hold much memory.

    def retrace(self, variant: Any) -> VariantTracer:
        """Trace the same calls for another variant. Raises `MismatchError` if it does not fit."""
        tracer = VariantTracer(variant)
        for call, (name, result) in self._calls.items():
            tracer.trace(call, name, result)
        return tracer

    def assembly(self, tracer: VariantTracer) -> list[str]:
        return [*map(tracer.fill_in, self._library.texts), str(tracer.module)]

    def result_type(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        if function in subroutines:
            return self._lower(function, arguments).signature.return_type
        call = StagedCall(function, arguments)
        if call not in self._calls:
            name = f"staged{len(self._calls)}"
            self._calls[call] = name, self._tracer.trace(call, name)
        return self._calls[call][1]

    def emit_call(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], builder: Any, values: Any
    ) -> ir.Value:
        context = _target_context()
        if function is vector.on_stack:  # The memory must be in the caller's own frame.
            with emitting_to(builder):
                return vector.on_stack(arguments[0].literal_value).ir
        if function in subroutines:
            lowered = self._lower(function, arguments)
            _status, result = context.call_internal_no_propagate(
                builder, lowered.fndesc, lowered.signature, values
            )
            return result
        name, result = self._calls[StagedCall(function, arguments)]
        signature = ir.FunctionType(context.get_value_type(result), [v.type for v in values])
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _lower(library: _Assembly, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.forceinline = True
    flags.nrt = False
    flags.error_model = "numpy"
    context = _target_context()
    pipeline = _Pipeline(context.typing_context, context, library, arguments, None, flags, {})
    return pipeline.compile_extra(function)


class _Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = compiler_machinery.PassManager("kernel")
        for each in _PASSES:
            manager.add_pass(each)
        manager.finalize()
        return [manager]


class _Assembly(codegen.CPUCodeLibrary):  # type: ignore[misc]
    """Keeps Numba's LLVM modules as text. A real library would compile them for the host."""

    def __init__(self) -> None:
        super().__init__(_target_context().codegen(), "kernel")
        self.texts: list[str] = []

    def add_ir_module(self, module: ir.Module) -> None:
        self.texts.append(str(module))


class _CalleeType(types.Dummy):  # type: ignore[misc]
    """A staged function or a subroutine."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        super().__init__(f"{function.__module__}.{function.__qualname__}")

    @property
    def key(self) -> Callable[..., Any]:
        return self.function


register_default(_CalleeType)(models.OpaqueModel)
_attribute_reader = functools.cache(operator.attrgetter)


class _TypingContext(typing.BaseContext):  # type: ignore[misc]
    """Knows Python's built-in types, and ours. Numba's own would try NumPy's rules on every `+`."""

    def init(self) -> None:
        from numba.core.typing import builtins, collections  # noqa: F401 - They register rules.

        # An `@overload` is Python code, for which Numba would load all of its library.
        everything, basic = templates.builtin_registry, templates.Registry()
        basic.functions = list(filterfalse(_is_overload, everything.functions))
        basic.attributes = list(filterfalse(_is_overload, everything.attributes))
        basic.globals = [
            (value, kind)
            for value, kind in everything.globals
            if not any(map(_is_overload, getattr(kind, "templates", ())))
        ]
        self.install_registry(basic)

    def refresh(self) -> None:
        """Learn nothing more, whatever else the process uses Numba for."""

    def resolve_value_type(self, value: Any) -> Any:
        # Numba's own min and max are library functions, which it would compile and link.
        if value is min or value is max:
            return _CalleeType(vector.minimum if value is min else vector.maximum)
        if callable(value) and (value in staged_functions or value in subroutines):
            return _CalleeType(value)
        return self._lookup_global(value) or super().resolve_value_type(value)

    def resolve_function_type(self, callee: Any, arguments: Any, keywords: Any) -> Any:
        if not isinstance(callee, _CalleeType):
            return super().resolve_function_type(callee, arguments, keywords)
        if callee.function is vector.on_stack:
            return types.int64(*arguments)
        arguments = tuple(map(types.unliteral, arguments))
        return _in_progress.get().result_type(callee.function, arguments)(*arguments)

    def resolve_getattr(self, kind: Any, name: str) -> Any:
        if isinstance(kind, OpaqueType):
            return _in_progress.get().result_type(_attribute_reader(name), (kind,))
        if isinstance(kind, TableType):
            return kind.field_type(name)
        return super().resolve_getattr(kind, name)


def _is_overload(rule: type) -> bool:
    return hasattr(rule, "_overload_func")


class _TargetContext(cpu.CPUContext):  # type: ignore[misc]
    """Lowers scalars, ranges and tuples. Numba's own takes 0.3 s to load all that it can lower."""

    def load_additional_registries(self) -> None:
        from numba.cpython import builtins, iterators, numbers, rangeobj, tupleobj  # noqa: F401

    def post_lowering(self, module: ir.Module, library: Any) -> None:
        """Link no runtime: kernels allocate nothing."""

    def get_abi_sizeof(self, kind: ir.Type) -> int:
        """Only debug information, which is off, asks. An opaque type has no size yet."""
        return 0

    def get_function(self, callee: Any, signature: Any, **options: Any) -> Any:
        if not isinstance(callee, _CalleeType):
            return super().get_function(callee, signature, **options)
        emit = functools.partial(_in_progress.get().emit_call, callee.function, signature.args)
        return lambda builder, values, _location: emit(builder, values)

    def get_getattr(self, kind: Any, name: str) -> Any:
        if isinstance(kind, OpaqueType | TableType):
            return _lower_attribute
        return super().get_getattr(kind, name)


def _lower_attribute(_context: Any, builder: Any, kind: Any, value: Any, name: str) -> ir.Value:
    if isinstance(kind, OpaqueType):
        return _in_progress.get().emit_call(_attribute_reader(name), (kind,), builder, [value])
    with emitting_to(builder):
        return getattr(Table(kind, value), name).ir


@functools.cache
def _target_context() -> Any:
    return _TargetContext(_TypingContext())
