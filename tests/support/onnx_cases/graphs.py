"""Small graphs, in which the passes have work to do."""

import math

import numpy as np


def _conv(g, x, shape):
    outputs, window = g.pick(shape[1], shape[1], g.size(1, 12)), g.pick(1, 3)
    taps, pads = [window] * (len(shape) - 2), [window // 2] * (len(shape) - 2)
    weights = g.random([outputs, shape[1], *taps]) / math.sqrt(shape[1] * math.prod(taps))
    if g.size() == 1:
        x, pads = g.Pad(x, [0, 0, *pads] * 2, g.pick(0.0, 0.0, 0.5)), [0] * len(pads)
    y = g.Conv(x, weights, g.pick("", g.random([outputs])), pads=pads * 2)
    return y, [shape[0], outputs, *shape[2:]]


def _batch_norm(g, x, shape):
    statistics = (g.random(shape[1:2], low=0.5, high=1.5) for _ in range(4))
    return g.BatchNormalization(x, *statistics), shape


def _activate(g, x, shape):
    bounds = g.pick((0.0, 6.0), (-1.0, 0.5), (0.75, 2.0))
    return g.pick(g.Relu, g.Tanh, g.HardSwish, lambda x: g.Clip(x, *bounds))(x), shape


def _with_constant(g, x, shape):
    sizes = [g.pick(size, 1, 1) for size in shape[g.size(0, len(shape)) :]]
    operand, name = g.random(sizes, low=0.5, high=2), g.pick("Add", "Sub", "Mul", "Div", "Max")
    return g.node(name, *(x, operand)[:: 1 if name == "Div" else g.pick(1, -1)]), shape


def _gate(g, x, shape):
    axes = g.pick(list(range(2, len(shape))), [1], [-1])
    return g.Mul(x, g.Sigmoid(g.ReduceMean(x, axes))), shape


def _shuffle(g, x, shape):
    axes = g.rng.permutation(len(shape)).tolist()
    return g.Transpose(x, perm=axes), [shape[axis] for axis in axes]


def _regroup(g, x, shape):
    """Merge two axes, or move a factor from one to the next."""
    axis = g.size(0, len(shape) - 2)
    total = shape[axis] * shape[axis + 1]
    first = g.pick(*(n for n in range(1, total + 1) if total % n == 0))
    sizes = g.pick(
        [first, total // first], [total] if len(shape) > 3 else [1, first, total // first]
    )
    shape = [*shape[:axis], *sizes, *shape[axis + 2 :]]
    return g.Reshape(x, shape), shape


def _along_axis(g, x, shape):
    axis = g.size(0, len(shape) - 1)
    size = shape[axis]
    y, size = g.pick(
        (g.Softmax(x, axis=axis), size),
        (g.Concat(x, g.Abs(x), axis=axis), 2 * size),
        (g.Slice(x, [-1], [-999], [axis], [-2]), (size + 1) // 2),
        (g.Gather(x, [0, -1], axis=axis), 2),
        (g.Unsqueeze(g.ReduceMax(x, [axis], keepdims=0), [axis]), 1),
    )
    return y, [*shape[:axis], size, *shape[axis + 1 :]]


def _dense(g, x, shape):
    width = g.size(1, 9)
    y = g.MatMul(x, g.random([shape[-1], width]) / math.sqrt(shape[-1]))
    return g.Add(y, g.random([width])), [*shape[:-1], width]


def _walk(g, steps):
    shape = [g.size(1, 2), g.size(1, 6), *g.sizes(g.pick(1, 2, 2), 1, 6)]
    seen = [(g.input(shape), shape)]
    for _ in range(g.size(4, 12)):
        x, shape = g.pick(*steps)(g, *seen[-1])
        if (alike := [y for y, other in seen if other == shape]) and g.size() == 1:
            x = g.Add(x, g.pick(*alike))
        seen.append((x, shape))
    return list(dict.fromkeys([seen[-1][0], g.pick(*seen[1:])[0]]))


def image_network(g):
    return _walk(g, (_conv, _conv, _batch_norm, _activate, _with_constant, _gate))


def layout_network(g):
    steps = _conv, _activate, _with_constant, _gate, _shuffle, _shuffle, _regroup, _along_axis
    return _walk(g, (*steps, _dense))


def spelt_activation(g):
    x, root = g.input([3, g.size(1, 40)], low=-5, high=5), math.sqrt(2 / math.pi)
    cube = g.pick(g.Pow(x, 3.0), g.Mul(x, g.Mul(x, x)))
    curve = g.pick(
        g.Erf(g.Div(x, math.sqrt(2))),
        g.Erf(g.Mul(math.sqrt(0.5), x)),
        g.Tanh(g.Mul(root, g.Add(x, g.Mul(0.044715, cube)))),
        g.Tanh(g.Mul(g.Mul(x, root), g.Add(1.0, g.Mul(g.Mul(0.044715, x), x)))),
    )
    gate, ramp = g.Add(curve, 1.0), g.Clip(g.Add(x, 3.0), 0.0, 6.0)
    return g.pick(
        g.Mul(g.Mul(x, gate), 0.5),
        g.Mul(g.Mul(0.5, x), gate),
        g.Mul(x, g.Mul(gate, 0.5)),
        g.Mul(x, g.Add(0.5, g.Mul(curve, 0.5))),
        g.Div(g.Mul(x, ramp), 6.0),
        g.Mul(x, g.Mul(ramp, 1 / 6)),
        g.Mul(g.HardSigmoid(x, alpha=1 / 6), x),
    )


def spelt_layer_norm(g):
    width = g.size(4, 40)
    x, gain, bias = g.input([2, 3, width]), g.random([width]), g.random([width])
    mean = g.ReduceMean(x, [-1])
    centred, again = g.Sub(x, mean), g.Sub(x, g.pick(mean, g.ReduceMean(x, [2])))
    square = g.pick(g.Pow(again, 2.0), g.Mul(again, again))
    deviation = g.Sqrt(g.Add(g.ReduceMean(square, [-1]), 1e-5))
    inverse = g.pick(g.Reciprocal(deviation), g.Div(1.0, deviation))
    scale = g.Mul(inverse, gain)
    return g.pick(
        g.Add(g.Mul(g.Div(centred, deviation), gain), bias),
        g.Add(bias, g.Mul(gain, g.Mul(centred, inverse))),
        g.Add(g.Mul(x, scale), g.Sub(bias, g.Mul(mean, scale))),
    )


def spelt_attention(g):
    batch, heads, length, depth = g.size(1, 2), g.size(2, 4), g.size(2, 20), g.pick(4, 16)
    width, split = heads * depth, [batch, length, heads, depth]
    x = g.input([batch, length, width])
    if g.pick(True, False):  # One projection, taken apart as vision transformers do.
        joint = g.MatMul(x, g.random([width, 3 * width]) / math.sqrt(width))
        joint = g.Transpose(g.Reshape(joint, [*split[:2], 3, *split[2:]]), perm=[2, 0, 3, 1, 4])
        q, k, v = (g.Gather(joint, index) for index in range(3))
    else:
        projections = (g.MatMul(x, g.random([width, width]) / math.sqrt(width)) for _ in range(3))
        q, k, v = (g.Transpose(g.Reshape(y, split), perm=[0, 2, 1, 3]) for y in projections)
    k, scale = g.Transpose(k, perm=[0, 1, 3, 2]), depth**-0.5
    scores = g.pick(
        g.Div(g.MatMul(q, k), 1 / scale),
        g.MatMul(g.Mul(q, scale), k),
        g.MatMul(g.Mul(q, scale**0.5), g.Mul(k, scale**0.5)),
    )
    causal, lowest = np.tri(length, dtype=bool), float(np.finfo(np.float32).min)
    scores = g.pick(
        scores,
        g.Add(scores, g.input([batch, 1, 1, length])),
        g.Add(g.random([heads, length, length]), g.Where(causal, scores, lowest)),
        g.Where(g.feed(~causal), -math.inf, scores),
    )
    weights = g.Softmax(scores)
    weights = g.pick(weights, weights, g.Where(g.IsNaN(weights), 0.0, weights))
    return g.Reshape(g.Transpose(g.MatMul(weights, v), perm=[0, 2, 1, 3]), [batch, length, width])


def merged_head_attention(g):
    """With batch and heads as one axis, as `torch.nn.MultiheadAttention` exports it."""
    batch, heads, queries, keys, depth = g.size(1, 2), g.size(2, 4), *g.sizes(3, 2, 9)

    def by_head(length):
        x = g.Reshape(g.input([length, batch, heads * depth]), [length, batch * heads, depth])
        return g.Transpose(x, perm=[1, 0, 2])

    scores = g.MatMul(by_head(queries), g.Transpose(by_head(keys), perm=[0, 2, 1]))
    scores = g.pick(scores, g.Add(scores, g.input([g.pick(1, batch * heads), queries, keys])))
    mixed = g.Transpose(g.MatMul(g.Softmax(scores), by_head(keys)), perm=[1, 0, 2])
    return g.Reshape(mixed, [queries, batch, heads * depth])


def spelt_arithmetic(g):
    x = g.input([3, g.size(1, 40)], low=0.1, high=5)
    spellings = [g.Pow(x, exponent) for exponent in (1.0, 2.0, 3.0)]
    spellings += [g.Max(x, 1.0), g.Min(2.0, x), g.Clip(g.Relu(g.Sub(x, 1.0)), -1.0, 2.0)]
    spellings += [g.Add(x, 0.0), g.Div(g.Mul(1.0, x), 1.0), g.Div(1.0, g.Sqrt(x))]
    return [*spellings, g.Add(g.Mul(x, g.input([3, 1])), x)]


def spelt_softmax(g):
    x, axis = g.input(g.sizes(3, 2, 9)), g.size(0, 2)
    logits = g.Sub(x, g.ReduceMax(x, [axis]))
    total = g.ReduceSum(powers := g.Exp(logits), [axis])
    return g.pick(g.Div(powers, total), g.Sub(logits, g.Log(total)))


def mobile_block(g):
    """What the fast backends fuse: a depthwise layer, a gate, a pointwise layer and a shortcut."""
    x, side = g.input([1, 16, 9, 9]), g.pick(3, 5)

    def pointwise(y, outputs, inputs):
        return g.Conv(y, g.random([outputs, inputs, 1, 1]) / 4, g.random([outputs]))

    y = g.Conv(
        g.Relu(pointwise(x, 16, 16)), g.random([16, 1, side, side]), group=16, pads=[side // 2] * 4
    )
    gate = g.Sigmoid(pointwise(g.Relu(pointwise(g.GlobalAveragePool(y), 8, 16)), 16, 8))
    y = pointwise(g.pick(g.Clip(y, 0.0, 6.0), g.Mul(y, gate)), 24, 16)
    return g.Relu(g.Add(y, g.Pad(x, [0, 0, 0, 0, 0, 8, 0, 0])))
