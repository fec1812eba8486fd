"""Element-wise operators."""

from collections.abc import Iterator

from armnn import ops
from armnn.ops import BinaryKind, UnaryKind
from armnn.testing._case import Case
from armnn.testing._cases.single import Fixed, Given, single

_SHAPE = (3, 5, 37)
_FLOATS, _INTEGERS, _BOOLEANS = Given(_SHAPE), Given(_SHAPE, "int32"), Given(_SHAPE, "bool")
DOMAINS = {
    **dict.fromkeys(("sqrt", "rsqrt", "reciprocal", "log", "log1p", "pow"), (0.1, 3.0)),
    **dict.fromkeys(("asin", "acos", "atanh", "tan"), (-0.95, 0.95)),
    **dict.fromkeys(("sigmoid", "tanh", "softplus"), (-100.0, 100.0)),  # Past where exp overflows.
    **dict.fromkeys(("div", "floor_div", "floor_mod", "truncated_mod"), (1.0, 9.0)),
    **dict.fromkeys(("shift_left", "shift_right"), (0.0, 9.0)),
    "acosh": (1.1, 9.0),
}
_ON_INTEGERS = ("not", "and", "or", "xor", "shift_left", "shift_right", "floor_div", "floor_mod")


def cases() -> Iterator[Case]:
    for unary in UnaryKind:
        x = _operand(unary)._replace(within=DOMAINS.get(unary, (-4, 4)))
        yield single(str(x.dtype), ops.Unary(unary, alpha=0.3, beta=0.4), x)
    for binary in BinaryKind:
        b = _operand(binary)._replace(within=DOMAINS.get(binary))
        a = b if binary is BinaryKind.POW else _operand(binary)
        yield single(str(a.dtype), ops.Binary(binary), a, b)
    for compare in ops.CompareKind:
        x = _INTEGERS._replace(within=(0, 2))
        yield single("int32", ops.Compare(compare), x, x)
    subtract = ops.Binary(BinaryKind.SUB, clamp=(-1.0, 1.5))
    yield single("broadcast both ways", subtract, Given((3, 1, 37)), Given((5, 1)))
    yield single("a scalar on the left", subtract, Fixed(()), _FLOATS)
    yield single("scalars", subtract, Given(()), Given(()))
    yield single(
        "int32", ops.Binary(BinaryKind.DIV), _INTEGERS, Given(_SHAPE, "int32", None, (1, 9))
    )
    yield single("float16", ops.Binary(BinaryKind.ADD), *[Given(_SHAPE, "float16")] * 2)
    yield single("bool", ops.Binary(BinaryKind.AND), _BOOLEANS, _BOOLEANS)
    yield single("broadcast", ops.Compare(ops.CompareKind.GREATER), _FLOATS, Fixed((37,)))
    yield single("float32", ops.Clamp(-0.5, 1.0), _FLOATS)
    yield single("broadcast", ops.Select(), _BOOLEANS, _FLOATS, Given((37,)))
    yield single("float32 to int32", ops.Cast("int32"), _FLOATS._replace(within=(-99, 99)))
    yield single("uint8 to float32", ops.Cast("float32"), Given(_SHAPE, "uint8"))
    yield single("int32 to uint8", ops.Bitcast("uint8"), _INTEGERS)


def _operand(kind: str) -> Given:
    return Given(_SHAPE, "int32" if kind in _ON_INTEGERS else "float32")
