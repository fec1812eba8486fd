"""Branches in staged code, which skip work that is seldom needed."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from llvmlite import ir

from armnn_cpuacc.jit.value import Value, Word, builder


def any_lane(mask: Value) -> Word:
    bits = builder().bitcast(mask.ir, ir.IntType(mask.lanes))
    return Value(builder().icmp_unsigned("!=", bits, bits.type(0)), np.bool_)


def rarely(mask: Value, compute: Callable[[], Value], otherwise: Value) -> Value:
    """As `where`, but `compute` takes no time unless some lane needs it."""
    usual = builder().block
    with builder().if_then(any_lane(mask).ir, likely=False):
        computed = compute().ir
        mixed, unusual = builder().select(mask.ir, computed, otherwise.ir), builder().block
    result = builder().phi(otherwise.ir.type)
    result.add_incoming(otherwise.ir, usual)
    result.add_incoming(mixed, unusual)
    return Value(result, otherwise.dtype)


def either(
    usual: Value, make: Callable[[], list[Value]], other: Callable[[], Value]
) -> list[Value]:
    """Return `make()` if `usual` holds at run time. If not, skip it and repeat `other()`."""
    with builder().if_else(usual.ir, likely=True) as (then, otherwise):
        with then:
            values, usual_block = make(), builder().block
        with otherwise:
            instead, other_block = other(), builder().block
    merged = [builder().phi(value.ir.type) for value in values]
    for phi, value in zip(merged, values, strict=True):
        phi.add_incoming(value.ir, usual_block)
        phi.add_incoming(instead.ir, other_block)
    return [Value(phi, instead.dtype) for phi in merged]
