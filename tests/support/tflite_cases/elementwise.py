"""Arithmetic, comparisons, activations and conversions."""

import numpy as np

from support.tflite_builder import Type, table
from support.tflite_cases.case import BOOL, EIGHT_BITS, FLOAT, INT32, PLAIN, QUANTIZED, REAL, family

SIGNED = ("float32", "int8", "int16")


def long_shape(case):
    """Enough elements to reach most entries of a table."""
    return [*case.shape(0, 2, 3), case.between(1500, 3000)]


def broadcastable(case):
    """Two shapes, of any ranks, that broadcast."""
    full = [*case.shape(0, 4, 4), case.pick(1, 5, 16, 37)]
    if case.flip():
        return full, full
    part = [case.pick(size, 1) for size in full[case.between(0, len(full)) :]]
    return case.pick((full, part), (part, full), ([case.pick(size, 1) for size in full], part))


@family(("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH"), (*FLOAT, *EIGHT_BITS))
@family(("RELU", "RELU6"), ("int16",))
@family(("ABS", "EXP"), SIGNED)
@family(("ELU",), ("float32", "int8"))
@family(("ABS", "SIGN", "NEG"), ("float32", "int32"))
@family(("FLOOR", "CEIL", "ROUND", "SIN", "COS", "SQUARE", "ZEROS_LIKE"), FLOAT)
@family(("LOGICAL_NOT",), ("bool",))
def unary(case, kind, name):
    x = case.fed(long_shape(case), name)
    return case.apply(kind, x, to=case.pick(x.type, case.type(name)))


@family(("SQRT", "RSQRT", "LOG"), SIGNED)
def unary_of_positives(case, kind, name):
    type = case.type(name)
    x = case.fed(long_shape(case), type, low=0.01 if name == "float32" else type.zero_point + 1)
    return case.apply(kind, x, to=case.type(name))


@family(("LOGISTIC", "TANH"), REAL)
def squashing(case, kind, name):
    type, to = case.type(name, 8), Type()
    if name == "int16":
        type, to = case.pick(type, Type(name, 2**-12)), Type(name, 2**-15)
    elif name != "float32":
        least = np.iinfo(name).min
        to = Type(name, 1 / 256, least) if kind == "LOGISTIC" else Type(name, 1 / 128, least + 128)
    return case.apply(kind, case.fed(long_shape(case), type), to=to)


@family(REAL)
def leaky_relu(case, name):
    options = table("LeakyReluOptions", alpha=case.rng.uniform(0, 1.5))
    return case.apply(
        "LEAKY_RELU", case.fed(long_shape(case), name), to=case.type(name), options=options
    )


@family(REAL)
def gelu(case, name):
    # In 16 bits, the last bit of the C library's tanh can tip a knot of LiteRT's table.
    options = table("GeluOptions", approximate=case.flip() and name != "int16")
    return case.apply("GELU", case.fed(long_shape(case), name), to=case.type(name), options=options)


def pair(case, first, second, low=None):
    """Two operands, of which one may be a constant."""
    makers = case.pick((case.fed, case.fed), (case.fed, case.fixed), (case.fixed, case.fed))
    shapes = broadcastable(case)
    return makers[0](shapes[0], first), makers[1](shapes[1], second, low)


@family(("ADD", "SUB", "MUL"), (*PLAIN, *QUANTIZED))
def arithmetic(case, kind, name):
    options = table(f"{kind.title()}Options", fusedActivationFunction=case.activation())
    return case.apply(kind, *pair(case, name, name), to=case.type(name, 8), options=options)


@family(("ADD", "SUB"))
def power_of_two_arithmetic(case, kind):
    to = Type("int16", 2.0 ** -case.between(8, 12))
    types = case.rng.permutation([0, case.between(0, 3)])
    a, b = (case.fed([50], to._replace(scale=to.scale / 2**shift)) for shift in types)
    options = table(f"{kind.title()}Options", potScaleInt16=case.flip())
    return case.apply(kind, a, b, to=to, options=options)


@family(EIGHT_BITS)
def multiply_fractions(case, name):
    a, b = (case.fed([200], Type("int16", 2**-15)) for _ in range(2))
    to = Type(name, 1 / 128, 128 * (name == "uint8"))
    return case.apply("MUL", a, b, to=to, options=table("MulOptions"))


@family(("DIV",), (*REAL, "int32"))
@family(("FLOOR_DIV", "FLOOR_MOD"), ("float32", "int32"))
def division(case, kind, name):
    shapes, type = broadcastable(case), case.type(name)
    divisors = case.values(shapes[1], type)
    divisors = np.where(divisors == type.zero_point, divisors + 1, divisors)
    options = table("DivOptions", fusedActivationFunction=case.activation() * (kind == "DIV"))
    # LiteRT's quantised kernel shifts by more than 31 bits where a quotient is near 0.
    dividend, sign = case.type(name), case.pick(1, -1)
    steps = (40, 59) if name in EIGHT_BITS else (9000, 30000) if name == "int16" else (1, 20)
    bounds = sorted(dividend.zero_point + sign * step for step in steps)
    inputs = case.fed(shapes[0], dividend, *bounds), case.constant(divisors, type)
    return case.apply(kind, *inputs, to=case.type(name, 8), options=options)


@family(("float32", "int32", "int8"))
def squared_difference(case, name):
    return case.apply("SQUARED_DIFFERENCE", *pair(case, name, name), to=case.type(name, 20))


@family(REAL)
def prelu(case, name):
    x = case.fed([*case.shape(1, 3), case.pick(3, 16, 37)], name)
    type = case.type("int8" if name == "int16" else name, 1)
    slopes = case.fixed([case.pick(size, 1) for size in x.shape[1:]], type)
    return case.apply("PRELU", x, slopes, to=case.type(name))


@family(("MAXIMUM", "MINIMUM"), (*PLAIN, *QUANTIZED))
@family(("LOGICAL_AND", "LOGICAL_OR"), ("bool",))
@family(("BITWISE_XOR",), ("int32", "uint32"))
def unscaled_binary(case, kind, name):
    type = case.type(name)
    return case.apply(kind, *pair(case, type, type))


@family(("POW",), ("float32", "int32"))
@family(("RIGHT_SHIFT",), ("int32", "uint32"))
@family(("ATAN2",), FLOAT)
def small_operands(case, kind, name):
    shape = case.shape()
    return case.apply(kind, case.fed(shape, name, 1, 9), case.fed(shape, name, 0, 4))


@family(
    ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"), (*PLAIN, *EIGHT_BITS)
)
def compare(case, kind, name):
    type = case.type(name)
    return case.apply(kind, *pair(case, type, case.pick(type, name)), to=BOOL)


@family(("float32", "int32"))
def add_n(case, name):
    shape = case.shape()
    return case.apply("ADD_N", *(case.fed(shape, name) for _ in range(case.between(2, 4))))


@family(("SELECT", "SELECT_V2"), ("float32", "int32", "int8", "bool"))
def select(case, kind, name):
    type, (first, second) = case.type(name), broadcastable(case)
    first = [*first[:-1], 37] if np.prod(first) * np.prod(second) == 1 else first
    if kind == "SELECT":
        first = second = [2, *case.shape(0, 3)]
    condition = case.fed(case.pick(first, first[:1] if kind == "SELECT" else second), BOOL)
    return case.apply(kind, condition, case.fed(first, type), case.fed(second, type), to=type)


@family((*PLAIN, "uint8", "int16", "bool", "float16"))
def cast(case, name):
    x = case.fed(case.shape(0), Type(name), low=0)
    return [case.apply("CAST", x, to=Type(to)) for to in (*PLAIN, "uint8", "int8", "bool")]


@family(REAL, QUANTIZED)
def quantize(case, name, to):
    x = case.fed(long_shape(case), name)
    if {name, to} == {"uint8", "int16"}:
        x = case.apply("DEQUANTIZE", x, to=Type())  # LiteRT has no direct way.
    return case.apply("QUANTIZE", x, to=case.type(to))


@family()
def quantize_wide(case):
    x = case.fed([300], Type("int32", 2**-14), -(2**17), 2**17)
    narrow = case.apply("QUANTIZE", x, to=case.type("int16"))
    wide = case.apply("QUANTIZE", narrow, to=Type("int32", 1e-5))
    return narrow, wide, case.apply("QUANTIZE", x, to=case.type("int8"))


@family((*QUANTIZED, "float16"))
def dequantize(case, name):
    return case.apply("DEQUANTIZE", case.fed(long_shape(case), name), to=Type())


@family(EIGHT_BITS)
def per_channel_round_trip(case, name):
    shape = case.shape(2)
    axis = case.axis(shape) % len(shape)
    zeros = np.iinfo(name).min + case.rng.integers(100, 150, shape[axis])
    type = Type(name, case.rng.uniform(0.02, 0.05, shape[axis]), zeros, axis)
    stored = case.apply("QUANTIZE", case.fed(shape, "float32"), to=[case.tensor(type, shape)])[0]
    return stored, case.apply("DEQUANTIZE", stored, to=Type())


@family()
def fake_quant(case):
    options = table("FakeQuantOptions", numBits=case.pick(4, 8))
    options.min, options.max = case.rng.uniform(-3, 0.5), case.rng.uniform(1, 3)
    return case.apply("FAKE_QUANT", case.fed(case.shape(), "float32"), options=options)


@family(PLAIN)
def bucketize(case, name):
    options = table("BucketizeOptions", boundaries=sorted(case.rng.integers(-4, 5, 4) * 1.0))
    return case.apply("BUCKETIZE", case.fed(case.shape(), name), to=INT32, options=options)


@family(("int32:uint32", "uint8:int8", "int32:uint8", "int16:int64", "int32:float32"))
def bitcast(case, names):
    old, new = map(np.dtype, names.split(":"))
    parts = [new.itemsize // old.itemsize] if new.itemsize > old.itemsize else []
    x = case.fed(
        case.shape() + parts, Type(old.name), 2 ** (8 * old.itemsize - 3), np.iinfo(old).max // 2
    )
    return case.apply("BITCAST", x, to=Type(new.name))
