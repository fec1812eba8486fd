"""Single operators on tensors of any rank."""

import numpy as np

from armnn.sizes import ceil_div

F32, F64, F16, I32, I64 = np.float32, np.float64, np.float16, np.int32, np.int64


def _shape(g, least_rank=1):
    shape = g.sizes(g.size(least_rank, 4))
    return [*shape[:-1], g.pick(shape[-1], 17, 33)] if shape else shape


def _axis(g, shape):
    return g.size(-len(shape), len(shape) - 1)


def _axes(g, shape):
    chosen = g.rng.permutation(len(shape))[: g.size(1, len(shape))].tolist()
    return [axis - g.pick(0, len(shape)) for axis in chosen]


def _operand(g, shape, dtype, low=None, high=None):
    """An input or a constant that broadcasts to `shape`."""
    sizes = [g.pick(size, size, 1) for size in shape[g.size(0, len(shape)) :]]
    return g.pick(g.input, g.random)(sizes, dtype, low, high)


def unary(g):
    names = """Abs Neg Sign Floor Ceil Round Exp Erf Sin Cos Atan Sinh Cosh Tanh Asinh Sigmoid
        Softplus Softsign Relu HardSwish Mish Gelu Selu Sqrt Log Reciprocal Asin Acos Atanh Tan"""
    name = g.pick(*names.split())
    narrow = name in ("Sqrt", "Log", "Reciprocal", "Asin", "Acos", "Atanh", "Tan")
    return g.node(name, g.input(_shape(g, 0), F32, *((0.05, 0.95) if narrow else (-6, 6))))


def activation(g):
    x, alpha = g.input(_shape(g)), g.pick(0.1, 0.5, 1.5)
    name = g.pick("LeakyRelu", "Elu", "Celu", "HardSigmoid", "ThresholdedRelu", "Clip", "Gelu")
    if name == "Clip":
        return g.Clip(x, g.pick("", -alpha, g.input([], F32, -1, 0)), g.pick("", alpha))
    return g.Gelu(x, approximate="tanh") if name == "Gelu" else g.node(name, x, alpha=alpha)


def arithmetic(g):
    shape, dtype = _shape(g, 0), g.pick(F32, F32, F64, F16, I32, I64)
    operands = g.input(shape, dtype), _operand(g, shape, dtype)
    return g.node(g.pick("Add", "Sub", "Mul", "Min", "Max"), *operands[:: g.pick(1, -1)])


def division(g):
    shape, dtype = _shape(g), g.pick(F32, F32, I32, I64)
    a, b = g.input(shape, dtype), _operand(g, shape, dtype, *g.pick((1, 4), (-4, -1)))
    return g.Div(a, b), g.Mod(a, b, fmod=1 if dtype == F32 else g.pick(0, 1))


def power(g):
    shape = _shape(g)
    exponent = g.pick(2.0, 3.0, 0.5, -0.5, 1.0, 2, -1.5, _operand(g, shape, F32, -2, 2))
    return g.Pow(g.input(shape, F32, 0.1, 3), exponent)


def prelu(g):
    shape = _shape(g)
    return g.PRelu(g.input(shape), _operand(g, shape, F32))


def logic(g):
    shape, dtype = _shape(g), g.pick(F32, I32, I64)
    a, b = g.input(shape, dtype), _operand(g, shape, dtype)
    holds = g.node(g.pick("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"), a, b)
    mixed = g.node(g.pick("And", "Or", "Xor"), g.Not(holds), _operand(g, shape, bool))
    return mixed, g.Where(holds, a, b)


def cast(g):
    source = g.pick(F32, F16, F64, I32, I64, np.uint8, np.int8, bool)
    x = g.input(_shape(g), source, 0, 1 if source is bool else 100)
    return g.Cast(x, to=g.pick(1, 2, 3, 5, 6, 7, 9, 10, 11))


def reduction(g):
    g.opset, shape = g.pick(11, 18), _shape(g)
    kind = g.pick("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp")
    x = g.input(shape, g.pick(F32, I32) if kind in ("Sum", "Mean", "Max", "Min") else F32)
    axes, keepdims = _axes(g, shape), g.pick(0, 1)
    if g.opset == 11:
        return g.node(f"Reduce{kind}", x, axes=axes, keepdims=keepdims)
    return g.node(f"Reduce{kind}", x, g.pick(axes, axes, ""), keepdims=keepdims)


def ranking(g):
    shape = _shape(g)
    x, axis = g.input(shape, g.pick(F32, I32)), _axis(g, shape)
    options = {"keepdims": g.pick(0, 1), "select_last_index": g.pick(0, 1)}
    top = g.TopK(x, [g.size(1, shape[axis])], axis=axis, largest=g.pick(0, 1), outputs=2)
    return g.node(g.pick("ArgMax", "ArgMin"), x, axis=axis, **options), *top


def cumulative_sum(g):
    shape = _shape(g)
    x = g.input(shape, g.pick(F32, I64))
    return g.CumSum(x, _axis(g, shape), exclusive=g.pick(0, 1), reverse=g.pick(0, 1))


def softmax(g):
    g.opset, shape = g.pick(11, 13), _shape(g)
    name = g.pick("Softmax", "Softmax", "LogSoftmax", "Hardmax")
    return g.node(name, g.input(shape), axis=_axis(g, shape))


def layer_norm(g):
    shape = _shape(g)
    shape[-1] += 3
    axis = g.pick(-1, -1, _axis(g, shape))
    gain, bias = g.random(shape[axis:]), g.pick("", g.random(shape[axis:]))
    return g.LayerNormalization(g.input(shape), gain, bias, axis=axis, epsilon=1e-3)


def matmul(g):
    (m, k, n), batch, dtype = g.sizes(3, 1, 40), g.sizes(g.size(0, 2)), g.pick(F32, F32, F32, I32)
    a = g.input(g.pick([*batch, m, k], [*batch, m, k], [k]), dtype)
    b_shape = g.pick([k, n], [k], [*(g.pick(size, 1) for size in batch), k, n])
    return g.MatMul(a, g.pick(g.input, g.random)(b_shape, dtype))


def gemm(g):
    (m, k, n), flip_a, flip_b = g.sizes(3, 1, 40), g.pick(0, 1), g.pick(0, 1)
    a, b = g.input([k, m] if flip_a else [m, k]), g.random([n, k] if flip_b else [k, n])
    factors = {"alpha": g.pick(1.0, 0.5), "beta": g.pick(1.0, -2.0)}
    c = g.pick("", _operand(g, [m, n], F32))
    return g.Gemm(a, b, c, transA=flip_a, transB=flip_b, **factors)


def einsum(g):
    equations = "bij,bjk->bik bhqd,bhkd->bhqk ij,j->i ii->i ij->ji i,j->ij ijk,jl,lk->i abc,cb"
    equation, sizes = g.pick(*equations.split()), {}
    terms = equation.partition("->")[0].split(",")
    inputs = [g.input([sizes.setdefault(label, g.size()) for label in term]) for term in terms]
    return g.Einsum(*inputs, equation=equation)


def slicing(g):
    shape = _shape(g)
    axes = _axes(g, shape)
    steps = [g.pick(1, 1, 2, -1, -3) for _ in axes]
    starts = [g.size(-6, 1) if step > 0 else g.size(-1, 6) for step in steps]
    ends = [g.pick(g.size(-2, 6), 2**63 - 1 if step > 0 else -(2**63)) for step in steps]
    return g.Slice(g.input(shape, g.pick(F32, I64)), starts, ends, axes, steps)


def padding(g):
    shape, mode = g.sizes(g.size(1, 4), 3, 6), g.pick("constant", "reflect", "edge", "wrap")
    pads = g.sizes(2 * len(shape), -1 if mode == "constant" else 0, 2)
    return g.Pad(g.input(shape), pads, g.pick("", 1.5, g.input([])), mode=mode)


def rearranging(g):
    shape, dtype = _shape(g), g.pick(F32, F32, I64, np.uint8, bool)
    x, axis = g.input(shape, dtype), _axis(g, shape)
    return (
        g.Transpose(x, perm=g.rng.permutation(len(shape)).tolist()),
        g.Concat(x, g.random(shape, dtype), x, axis=axis),
        g.Tile(x, g.sizes(len(shape), 1, 2)),
        g.Expand(g.Unsqueeze(x, [0]), [g.size(), *shape]),
        *g.Split(x, [1, shape[axis] - 1], axis=axis, outputs=2),
    )


def split_by_sequence(g):
    shape = g.sizes(g.size(1, 3), 3, 7)
    x, axis = g.input(shape), _axis(g, shape)
    split = g.pick("", 2, [1, shape[axis] - 1], g.feed([2, 0, shape[axis] - 2]))
    keepdims = 1 if split else g.pick(0, 1)
    parts = g.SplitToSequence(x, split, axis=axis, keepdims=keepdims)
    return [g.SequenceAt(parts, index) for index in (0, 1, -1)]


def gathering(g):
    shape = _shape(g)
    x, axis, depth = g.input(shape), _axis(g, shape), g.size(1, len(shape))
    span = -shape[axis], shape[axis] - 1
    picks = g.pick(g.input, g.random)(g.sizes(g.size(0, 2)), g.pick(I32, I64), *span)
    places = g.feed(np.stack([g.random([3], I64, -n, n - 1) for n in shape[:depth]], -1))
    elements = g.input([g.size(1, size) for size in shape], I64, *span)
    return (
        g.Gather(x, picks, axis=axis),
        g.GatherND(x, places),
        g.GatherElements(x, elements, axis=axis),
    )


def scattering(g):
    shape, reduction = _shape(g), g.pick("add", "mul", "max", "min")
    x, axis = g.input(shape), _axis(g, shape)
    rows = g.rng.permutation(shape[0])[: g.size(1, shape[0]), None]
    elements = g.input(shape, I64, -shape[axis], shape[axis] - 1)
    return (
        g.ScatterND(x, g.feed(rows), g.input([len(rows), *shape[1:]])),
        g.ScatterElements(x, elements, g.input(shape), axis=axis, reduction=reduction),
    )


def selecting(g):
    shape = _shape(g)
    x, axis = g.input(shape, I64, 0, 1), _axis(g, shape)
    return (
        g.NonZero(x),
        g.Compress(x, g.input([shape[axis]], bool), axis=axis),
        *g.Unique(x, sorted=g.pick(0, 1), outputs=4, **g.pick({}, {"axis": axis})),
    )


def suppression(g):
    images, classes, count = g.size(1, 2), g.size(1, 3), g.size(1, 30)
    boxes, scores = g.input([images, count, 4], F32, 0, 1), g.input([images, classes, count])
    limits = [g.size(0, 9)], [g.pick(0.0, 0.2, 0.6)], g.pick("", [0.0], [9.0])
    return g.NonMaxSuppression(boxes, scores, *limits, center_point_box=g.pick(0, 1))


def fourier(g):
    length, frame = g.size(20, 40), g.size(2, 16)
    real, onesided = g.input([2, length, 1]), g.pick(0, 1)
    return (
        g.DFT(g.input([2, length, 2]), g.pick("", frame, 50), 1, inverse=g.pick(0, 1)),
        g.DFT(real, onesided=onesided),
        g.STFT(real, g.size(), g.pick("", g.random([frame])), frame, onesided=onesided),
    )


def recurrent(g):
    name, gates = g.pick(("LSTM", 4), ("LSTM", 4), ("GRU", 3), ("RNN", 1))
    direction = g.pick("forward", "reverse", "bidirectional")
    (steps, batch, features, units), ways = g.sizes(4), 1 + (direction == "bidirectional")
    options = g.pick({}, {}, {"clip": 0.5})
    if name == "GRU":
        options["linear_before_reset"] = g.pick(0, 1)
    if name == "LSTM":
        options["input_forget"] = g.pick(0, 0, 1)
    if name != "RNN" and g.pick(False, False, True):
        names = ["HardSigmoid", g.pick("Softsign", "Relu"), "Softsign"][: gates - 1]
        options |= {"activations": names * ways}
        options |= {"activation_alpha": [0.3] * ways, "activation_beta": [0.4] * ways}
    inputs = [
        g.input([steps, batch, features]),
        g.random([ways, gates * units, features]),
        g.random([ways, gates * units, units]),
        g.pick("", g.random([ways, 2 * gates * units])),
        g.pick("", "", g.input([batch], I32, 1, steps)),
        g.pick("", g.input([ways, batch, units])),
    ]
    if name == "LSTM":
        inputs += [g.input([ways, batch, units]), g.pick("", "", g.random([ways, 3 * units]))]
    count = 2 + (name == "LSTM")
    return g.node(name, *inputs, hidden_size=units, direction=direction, outputs=count, **options)


def fused_by_onnx_runtime(g):
    (rows, width), ours = g.sizes(2, 3, 20), {"domain": "com.microsoft"}
    x, other, vector = g.input([2, rows, width]), g.input([2, rows, width]), g.random([width])
    return (
        g.node(g.pick("BiasGelu", "FastGelu"), x, vector, **ours),
        g.QuickGelu(x, **ours),
        g.FusedMatMul(x, other, alpha=0.5, **{g.pick("transA", "transB"): 1}, **ours),
        g.SkipLayerNormalization(x, other, vector, g.random([width]), vector, **ours),
        g.SimplifiedLayerNormalization(x, vector),
    )


def packed_weights(g):
    n, k, bits = g.size(1, 20), g.size(16, 70), g.pick(4, 8)
    blocks = ceil_div(k, 16)
    packed = g.random([n, blocks, 2 * bits], np.uint8, 0, 255)
    zeros = g.pick("", g.random([n, ceil_div(blocks * bits, 8)], np.uint8, 0, 255))
    options = {"K": k, "N": n, "bits": bits, "block_size": 16, "domain": "com.microsoft"}
    return g.MatMulNBits(g.input([3, k]), packed, g.random([n, blocks]), zeros, **options)
