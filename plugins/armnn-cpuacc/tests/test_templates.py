"""One run of Numba serves a kernel's variants, as long as their scalars have the same types."""

import ctypes
from typing import NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.jit import cache, template
from armnn_cpuacc.jit.kernel import Code, kernel, staged
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import constant
from armnn_cpuacc.jit.vector import across_lanes, load, store


@attrs.frozen
class Variant:
    first_vectors: int
    second_vectors: int
    dtype: str

    @property
    def step(self):
        return 4 * (self.first_vectors + self.second_vectors) * np.dtype(self.dtype).itemsize


class Parameters(NamedTuple):
    source: int
    target: int


@kernel
def twice_the_sum(v, p, begin, end):
    first, second = zeros(v)
    for unit in range(begin, end):
        first, second = add(v, first, second, p.source + unit * v.step)
    store(p.target, np.float64(total(first) + total(second)) * 2)


@staged
def zeros(v):
    zero = constant(0, v.dtype, 4)
    return [zero] * v.first_vectors, [zero] * v.second_vectors


@staged
def add(v, first, second, address):
    size = 4 * np.dtype(v.dtype).itemsize
    sums = [each + load(address + i * size, 4, v.dtype) for i, each in enumerate(first + second)]
    return sums[: v.first_vectors], sums[v.first_vectors :]


@staged
def total(vectors):
    return across_lanes(lambda a, b: a + b, sum(vectors[1:], vectors[0]))


def run(variant):
    source = np.arange(3 * 4 * (variant.first_vectors + variant.second_vectors)) - 5
    typed, result = source.astype(variant.dtype), np.zeros(1)
    table = np.int64([typed.ctypes.data, result.ctypes.data])
    code = Code(twice_the_sum.function, variant, Parameters)
    function = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)(cache.addresses([code])[code])
    function(table.ctypes.data, 0, 3)
    assert result[0] == 2 * source.sum()


def test_numba_runs_again_only_for_a_variant_that_fits_no_template(monkeypatch, tmp_path):
    monkeypatch.setenv("ARMNN_CACHE_DIR", str(tmp_path))
    templates = template._templates[twice_the_sum.function, Parameters, target()]
    for variant, count in [
        (Variant(1, 1, "float32"), 1),
        (Variant(2, 2, "float32"), 1),
        (Variant(1, 2, "float32"), 2),  # The first has one type for both lists.
        (Variant(3, 1, "float32"), 2),
        (Variant(3, 3, "float32"), 2),
        (Variant(3, 1, "int32"), 3),
        (Variant(2, 1, "float32"), 3),
    ]:
        run(variant)
        assert len(templates) == count, variant
