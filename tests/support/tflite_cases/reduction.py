"""Operators that combine elements along axes."""

import numpy as np

from support.tflite_builder import Type, table
from support.tflite_cases.case import (
    EIGHT_BITS,
    FLOAT,
    INT32,
    INT64,
    PLAIN,
    QUANTIZED,
    REAL,
    family,
)


@family(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"), (*PLAIN, *QUANTIZED))
@family(("REDUCE_PROD",), ("float32", "int32", "int8", "int16"))
@family(("REDUCE_ANY", "REDUCE_ALL"), ("bool",))
def reduce(case, kind, name):
    shape = case.shape(1, 4, 2 if kind == "REDUCE_PROD" else 6)
    x, axes = case.fed(shape, name), [case.axis(shape) for _ in range(case.between(1, 3))]
    to = x.type if kind in ("REDUCE_MAX", "REDUCE_MIN") else case.pick(x.type, case.type(name, 8))
    options = table("ReducerOptions", keepDims=case.flip())
    return case.apply(kind, x, case.given(axes), to=to, options=options)


@family(REAL)
def global_average(case, name):
    x = case.fed([case.between(1, 2), *case.shape(2, 2, 9), case.between(1, 40)], name)
    options = table("ReducerOptions", keepDims=case.flip())
    return case.apply("MEAN", x, [1, 2], to=case.pick(x.type, case.type(name, 1)), options=options)


@family(("ARG_MAX", "ARG_MIN"), ("float32", "int32", *EIGHT_BITS, "bool"))
def arg_reduce(case, kind, name):
    shape, (to, code) = case.shape(largest=20, most_rank=3), case.pick((INT32, 2), (INT64, 4))
    options = table(f"Arg{kind[4:].title()}Options", outputType=code)
    return case.apply(kind, case.fed(shape, name), [case.axis(shape)], to=to, options=options)


@family((*PLAIN, *EIGHT_BITS))
def top_k(case, name):
    x = case.fed(case.shape(largest=20, most_rank=3), name)
    return case.apply("TOPK_V2", x, case.given(case.between(1, x.shape[-1])), to=[x.type, INT32])


@family(PLAIN)
def cumsum(case, name):
    x, options = case.fed(case.shape(), name), table("CumsumOptions")
    options.exclusive, options.reverse = case.flip(), case.flip()
    return case.apply("CUMSUM", x, case.axis(x.shape), options=options)


@family(EIGHT_BITS, ("int16",))
@family(REAL, ("same",))
def softmax(case, name, to):
    if name == "float32":
        to = Type()
    elif name == "int16":
        to = Type(name, 2**-15)
    else:
        limits = np.iinfo(name if to == "same" else to)
        to = Type(limits.dtype.name, 2.0**-limits.bits, limits.min)
    x = case.fed([*case.shape(0, 3, 3), case.between(1, 70)], case.type(name, case.pick(1, 4, 20)))
    options = table("SoftmaxOptions", beta=case.pick(1.0, 0.3, 2.0))
    return case.apply("SOFTMAX", x, to=to, options=options)


@family((*FLOAT, *EIGHT_BITS))
def log_softmax(case, name):
    to = Type(name, 1 / 16, np.iinfo(name).max) if name in EIGHT_BITS else Type()
    x = case.fed([*case.shape(0, 3, 3), case.between(1, 70)], case.type(name, case.pick(1, 4, 20)))
    return case.apply("LOG_SOFTMAX", x, to=to)


@family(("REAL", "IMAG", "COMPLEX_ABS", "CAST"))
def spectrum(case, kind):
    rows = case.pick(1, 3, 8)
    x = case.fed([*case.shape(0, 2, 3), rows, case.between(5, 20)], "float32")
    lengths = [case.pick(1, 4) if rows == 1 else case.pick(2, 4, 8), case.pick(8, 16)]
    complex_numbers = case.apply("RFFT2D", x, lengths, to=Type("complex64"))
    return case.apply(kind, case.apply("RESHAPE", complex_numbers, [-1]), to=Type())
