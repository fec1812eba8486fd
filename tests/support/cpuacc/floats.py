"""Small networks that reach every float and data-movement kernel, at sizes around their tiles."""

import numpy as np

from armnn import ops
from support.cpuacc.sketch import case

_RELU6 = (0.0, 6.0)


@case(core=True)
def dense_rows_around_a_tile(n):
    return [n.dense(n.x(rows, 12), 70) for rows in (1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 129)]


@case
def dense_columns_around_a_vector(n):
    return [n.dense(n.x(10, 8), c) for c in (1, 2, 3, 7, 8, 9, 15, 16, 17, 24, 47, 48, 49, 97, 200)]


@case
def dense_depths(n):
    return [n.dense(n.x(2, 70, depth), 48) for depth in (1, 2, 3, 4, 5, 6, 1030, 2048)]


@case
def dense_with_weights_as_inputs(n):
    return n.apply(ops.FullyConnected(), n.x(9, 20), n.x(70, 20), n.x(70))


@case
def matmul_broadcasts(n):
    shapes = [((3, 5, 8), (3, 8, 70)), ((2, 1, 5, 8), (3, 8, 70)), ((2, 5, 8), (8, 70))]
    products = [n.matmul(n.x(*a), n.x(*b)) for a, b in shapes]
    return [*products, n.matmul(n.x(5, 8), n.w(2, 8, 70))]


@case(core=True)
def epilogues_of_every_spread(n):
    y = n.multiply(n.dense(n.x(2, 5, 12), 19), n.x(19))
    y = n.add(n.add(y, n.x(2, 5, 1)), n.x(2, 5, 19))
    return n.clamp(n.multiply(y, n.x(1)), -1, 2)


@case
def epilogue_with_a_value_used_twice(n):
    y = n.dense(n.x(7, 12), 32)
    return n.multiply(y, n.sigmoid(y))


@case
def epilogue_whose_input_is_also_an_output(n):
    y = n.dense(n.x(7, 12), 70)
    return [y, n.tanh(y)]


@case(core=True)
def residual_with_padded_channels(n):
    x = n.x(1, 6, 7, 20)
    wider = n.apply(ops.Pad(((0, 0), (0, 0), (0, 0), (0, 22))), x)
    return n.relu(n.add(n.conv(x, 42), wider))


@case
def residuals_in_place(n):
    blocks = []
    for channels in (48, 64, 70):
        x = n.conv(n.x(1, 9, 7, 8), channels)
        y = n.add(n.conv(n.conv(x, 8), channels), x)
        blocks.append(n.max_pool(y, 2))
    return blocks


@case(core=True)
def convolution_windows(n):
    x = n.x(2, 9, 11, 4)
    return [
        n.conv(x, 20, 3, 2),
        n.conv(x, 20, (1, 5), (2, 1)),
        n.conv(x, 20, 3, dilation=(2, 3)),
        n.conv(x, 20, 1, 2),
        n.conv(x, 20, 2, padding=((0, 0), (0, 0))),
        n.conv(x, 20, 2, padding=((4, 0), (1, 3))),
    ]


@case
def convolution_groups(n):
    x = n.x(1, 6, 7, 12)
    return [n.conv(x, 27, 3, groups=3), n.conv(x, 27, groups=3), n.conv(x, 24, 3, groups=12)]


@case
def convolution_with_weights_as_inputs(n):
    return n.apply(ops.Conv2d(padding="same"), n.x(1, 5, 6, 4), n.x(20, 3, 3, 4), n.x(20))


@case(core=True)
def convolution_of_planes(n):
    return [n.conv(n.transpose(n.x(2, 3, 9, w), (0, 2, 3, 1)), 16, 3, 2) for w in (8, 21)]


@case(core=True)
def winograd_large_tiles(n):
    x = n.x(2, 17, 19, 20)
    return [n.add(n.conv(x, 36, 3), n.x(2, 17, 19, 36))]


@case
def winograd_small_tiles_and_blocks(n):
    return [
        n.conv(n.x(1, 7, 6, 128), 128, 3),
        n.conv(n.x(1, 70, 66, 32), 32, 3, padding=((0, 2), (3, 0))),
    ]


@case(core=True)
def depthwise_3x3(n):
    sizes = [(2, 7, 7, 19), (1, 15, 15, 32), (1, 14, 29, 16)]
    return [n.depthwise(n.x(*size), clamp=_RELU6) for size in sizes]


@case
def depthwise_windows(n):
    x = n.x(1, 9, 13, 17)
    return [
        n.depthwise(x, 3, 2),
        n.depthwise(x, 5),
        n.depthwise(x, 3, dilation=(3, 2)),
        n.depthwise(x, (1, 4), (2, 3)),
        n.depthwise(x, 2, padding=((3, 0), (0, 5))),
        n.depthwise(n.x(1, 1, 1, 3)),
    ]


@case(core=True)
def inverted_residuals_in_strips(n):
    x = n.x(2, 51, 56, 16)
    y = n.depthwise(n.conv(x, 96, clamp=_RELU6), clamp=_RELU6)
    return n.add(n.conv(y, 16), x)


@case
def stem_in_strips(n):
    y = n.conv(n.transpose(n.x(1, 3, 301, 200), (0, 2, 3, 1)), 32, 3, 2, clamp=_RELU6)
    return n.conv(n.apply(ops.Pool2d(ops.PoolKind.MAX, (3, 3), (2, 2), "same"), y), 16)


@case
def gate_and_strides_in_strips(n):
    y = n.conv(n.multiply(n.x(1, 99, 112, 16), n.x(1, 1, 1, 16)), 96, clamp=_RELU6)
    y = n.depthwise(n.depthwise(y, 3, 2, clamp=_RELU6), clamp=_RELU6)
    z = n.conv(n.x(1, 99, 112, 16), 32)
    return [y, n.add(n.depthwise(z), z)]


@case
def layers_between_products(n):
    kinds, x = ops.PoolKind, n.conv(n.x(1, 9, 10, 4), 19)
    y = n.apply(ops.Pool2d(kinds.MAX, (3, 3), (2, 2), "same"), x)
    y = n.apply(ops.Resize((9, 10), half_pixel_centers=True), y)
    y = n.binary(ops.BinaryKind.PRELU, n.add(y, x), n.w(19))
    y = n.apply(ops.Pool2d(kinds.AVERAGE, (3, 2), (1, 1), "same"), n.apply(ops.Concat(3), y, x))
    return n.multiply(y, n.sigmoid(y))


@case
def numbers_that_no_half_holds(n):
    y = n.dense(n.x(7, 12), 70)
    squares = n.binary(ops.BinaryKind.POW, n.multiply(y, 300.0), 2.0)
    return [n.add(y, -1e9), n.multiply(n.multiply(y, 1e-9), n.given(np.float32(1e9))), squares]


@case(core=True)
def transposed_convolutions(n):
    def transposed(size, outputs, **attributes):
        op = ops.TransposeConv2d(**attributes)
        return n.apply(op, x, n.w(outputs, *size, 8 // op.groups), n.w(outputs))

    x = n.x(2, 5, 6, 8)
    return [
        transposed((2, 2), 8, strides=(2, 2)),
        transposed((3, 4), 8, strides=(2, 2), crops=((1, 0), (3, -2))),
        transposed((1, 3), 16, strides=(4, 1), crops=((-5, 1), (0, 2)), dilations=(1, 2), groups=2),
    ]


@case(core=True)
def pools(n):
    x, kinds = n.x(2, 9, 10, 19), ops.PoolKind
    return [
        n.apply(ops.Pool2d(kinds.MAX, (3, 3), (2, 2), "same"), x),
        n.apply(ops.Pool2d(kinds.MAX, (2, 3), (1, 2), ((1, 1), (2, 0)), (2, 1)), x),
        n.apply(ops.Pool2d(kinds.AVERAGE, (3, 2), (1, 1), "same"), x),
        n.apply(ops.Pool2d(kinds.AVERAGE, (3, 2), (1, 1), "same", counts_padding=True), x),
        n.apply(ops.Pool2d(kinds.AVERAGE, (9, 10)), x),
    ]


@case(core=True)
def resizes(n):
    x, nearest = n.x(2, 5, 6, 19), ops.ResizeMethod.NEAREST
    return [
        n.apply(ops.Resize((9, 4), half_pixel_centers=True), x),
        n.apply(ops.Resize((7, 13), nearest), n.x(1, 3, 4, 3, dtype=np.uint8)),
        n.add(n.apply(ops.Resize((10, 12), nearest), x), n.x(2, 10, 12, 19)),
        n.conv(n.apply(ops.Resize((11, 12), align_corners=True), x), 19),
    ]


@case(core=True)
def reductions(n):
    x, kinds = n.x(3, 33, 5, 19), ops.ReduceKind
    return [
        *(
            n.apply(ops.Reduce(kinds.MEAN, axes), x)
            for axes in ((1, 2), (3,), (0, 2), (0, 1, 2, 3))
        ),
        n.apply(ops.Reduce(kinds.MAX, (1,), keep_dims=True), x),
        n.mean(n.x(2, 32, 48, 19), (1, 2)),
    ]


@case
def other_reductions(n):
    x, kinds = n.x(4, 1, 7), (ops.ReduceKind.PROD, ops.ReduceKind.MIN)
    return [n.apply(ops.Reduce(kind, axes), x) for kind in kinds for axes in ((1,), (2,))]


@case(core=True)
def searches(n):
    ties = n.random.integers(0, 4, (5, 21, 18))
    with_nans = np.where(n.random.random(ties.shape) < 0.03, np.nan, ties).astype(np.float32)
    x, small = n.given(with_nans), n.given(ties.astype(np.uint8))
    return [
        n.apply(ops.ArgReduce(2), x),
        n.apply(ops.ArgReduce(1, largest=False), x),
        n.apply(ops.ArgReduce(2), small),
    ]


@case(core=True)
def softmaxes(n):
    results = [n.softmax(n.x(3, length)) for length in (1, 2, 7, 8, 15, 16, 17, 33, 1001)]
    masked = n.given(np.array([[0, -np.inf, 1e4, -1e4]], np.float32))
    logarithm = n.apply(ops.Softmax(1, beta=-0.5, log=True), n.x(2, 5, 3))
    return [*results, n.softmax(masked), logarithm]


@case(core=True)
def layer_norms(n):
    return [n.apply(ops.LayerNorm(), n.x(3, c), n.w(c), n.w(c)) for c in (2, 17, 256, 300)]


@case(core=True)
def rms_norms(n):
    return [n.apply(ops.RmsNorm(), n.x(3, c), n.w(c)) for c in (2, 17, 300)]


@case(core=True)
def rotary_embeddings(n):
    def rotate(op, sequences, turned):
        return n.apply(op, n.x(2, 5, 3 * 44), *(n.x(sequences, 5, turned) for _ in range(2)))

    return [rotate(ops.RotaryEmbedding(3), 2, 44), rotate(ops.RotaryEmbedding(3, True), 1, 22)]


@case(core=True)
def grouped_attention(n):
    op = ops.GroupedAttention(6, 0.3, causal=True, window=150, fills=(-1e4,), zero_nans=True)

    def attend(queries, keys, starts):
        inputs = n.x(2, queries, 6 * 19), n.x(2, 2, keys, 19), n.x(2, keys, 2 * 70)
        masks = n.x(2, 1, queries, keys, dtype=np.bool_), n.x(1, 6, queries, 1)
        return n.apply(op, *inputs, *masks, n.given(np.int32(starts)))

    return [attend(1, 5, [-1, 9]), attend(1, 300, [299, 140]), attend(31, 300, [0, 269])]


@case(core=True)
def attention(n):
    def attend(queries, keys, *mask):
        inputs = n.x(2, queries, 24), n.x(2, keys, 24), n.x(2, keys, 96)
        return n.apply(ops.Attention(3, 0.3), *inputs, *(n.x(*shape) for shape in mask))

    return [attend(5, 3), attend(33, 41, (2, 1, 1, 41)), attend(400, 400, (1, 3, 400, 400))]


@case
def lstm(n):
    inputs = n.x(5, 2, 12), n.w(80, 12), n.w(80, 20), n.w(80), n.x(2, 20), n.x(2, 20)
    return n.apply_many(ops.Lstm(cell_clip=0.8), *inputs)


_AWKWARD = np.array([0, 1e-20, 1e-3, 0.3, 0.5, 1.5, 2.5, 7, 30, 100, np.inf, np.nan], np.float32)


@case(core=True)
def activations(n):
    x = n.given(np.concatenate([np.linspace(-9, 9, 301, dtype=np.float32), [np.float32("nan")]]))
    return [n.unary(kind, x) for kind in ("sigmoid", "tanh", "gelu", "exp", "round")]


@case
def unary_functions(n):
    finite = n.given(np.concatenate([_AWKWARD[:-2], -_AWKWARD[:-2], _AWKWARD[-1:]]))
    x = n.given(np.concatenate([_AWKWARD, -_AWKWARD]))
    return [
        *(n.unary(kind, x) for kind in ("abs", "neg", "floor", "ceil", "sqrt", "log", "erf")),
        *(n.unary(kind, x) for kind in ("sigmoid", "tanh", "softplus")),
        *(n.unary(kind, x, 0.2, 0.4) for kind in ("hard_sigmoid", "leaky_relu", "elu")),
        *(n.unary(kind, finite) for kind in ("hard_swish", "gelu", "gelu_tanh")),
        n.unary("reciprocal", n.unary("rsqrt", n.binary(ops.BinaryKind.POW, finite, 2.0))),
    ]


@case(core=True)
def angles_and_powers(n):
    x = n.given(np.concatenate([_AWKWARD, -_AWKWARD, np.float32([4e4, 3e5, -1e30])]))
    bases, exponents = n.given(_AWKWARD[2:-3, None] - 1), n.given(_AWKWARD[:-5] * 2 - 3)
    return [n.unary("sin", x), n.unary("cos", x), n.binary(ops.BinaryKind.POW, bases, exponents)]


@case
def binary_functions_keep_nans(n):
    a, b = n.given(_AWKWARD[:, None] - 1), n.given(_AWKWARD - 2)
    kinds = "sub", "div", "maximum", "minimum", "squared_difference", "prelu"
    return [n.binary(ops.BinaryKind(kind), a, b) for kind in kinds]


@case(core=True)
def broadcasts(n):
    pairs = [((n_,), (n_,)) for n_ in (1, 7, 8, 16, 17, 511, 512, 1025)]
    pairs += [((2, 1, 5, 3), (4, 1, 3)), ((3, 1, 2, 1, 9), (4, 1, 5, 1)), ((), ())]
    return [n.add(n.x(*a), n.x(*b)) for a, b in pairs]


@case(core=True)
def masks_and_casts(n):
    ids = n.x(3, 21, dtype=np.int64)
    kept = n.apply(ops.Compare(ops.CompareKind.LESS), ids, n.x(21, dtype=np.int64))
    chosen = n.apply(ops.Select(), n.x(3, 1, dtype=np.bool_), n.x(3, 21), n.x(21))
    scaled = n.multiply(n.apply(ops.Cast(np.float32), n.x(3, 21, dtype=np.uint8)), chosen)
    return [kept, n.apply(ops.Cast(np.int16), scaled)]


@case
def integer_arithmetic_wraps(n):
    a, b = (n.x(37, dtype=np.int8) for _ in range(2))
    return n.binary(ops.BinaryKind.MAXIMUM, n.unary("abs", n.multiply(a, b)), n.subtract(a, b))


@case(core=True)
def transposes(n):
    return [
        n.transpose(n.x(2, 9, 17), (0, 2, 1)),
        n.transpose(n.x(23, 8, dtype=np.uint8), (1, 0)),
        n.transpose(n.x(2, 3, 4, 5, dtype=np.int64), (2, 0, 3, 1)),
        n.transpose(n.x(1, 3, 4, 19, dtype=np.int8), (0, 2, 3, 1)),
    ]


@case
def slices_and_copies(n):
    x = n.x(5, 6, 7, dtype=np.int16)
    return [
        n.apply(ops.Slice.of(slice(None, None, -2), slice(1, 5), slice(None)), x),
        n.apply(ops.Slice.of(slice(2, 3), slice(None), slice(6, None, -3)), x),
        n.apply(ops.Broadcast((2, 5, 3, 7)), n.x(5, 1, 7, dtype=np.bool_)),
        n.reshape(n.x(3, 3001), (3001, 3)),
        n.concat([x, x, n.x(5, 6, 2, dtype=np.int16)], 2),
    ]


@case
def pads(n):
    x = n.x(4, 5, 3)
    return [n.apply(ops.Pad(((1, 3), (4, 0), (2, 2)), mode, 1.5), x) for mode in ops.PadMode]


@case
def layers_inside_a_concatenation(n):
    x = n.x(2, 17, 19, 20)
    parts = [n.conv(x, 20), n.conv(x, 36, 3), n.depthwise(x), n.max_pool(x, 1), n.tanh(x)]
    left, right = n.split(n.conv(n.concat(parts, 3), 40), (20, 20), 3)
    column = n.apply(ops.Slice.along(2, slice(3, 4), 4), n.tanh(x))
    return [n.add(n.conv(left, 20), right), n.depthwise(left), n.conv(column, 20)]


@case(core=True)
def gathers(n):
    indices = n.given(np.array([[0, -1, 4], [2, 2, -5]], np.int32))
    return [n.apply(ops.Gather(axis), n.x(5, 5, 5), indices) for axis in (0, 2)]


@case(core=True)
def gathers_by_coordinates(n):
    x, indices = n.x(2, 5, 4, 3), n.given(n.random.integers(-3, 3, (2, 7, 2)))
    return [n.apply(ops.GatherNd(1), x, indices), n.apply(ops.GatherNd(), n.x(4, 5), indices)]


@case
def integer_divisions(n):
    a, b = n.x(3, 21, dtype=np.int32), n.constant(np.arange(1, 22), np.int32)
    kinds = "div", "floor_div", "floor_mod", "truncated_mod"
    return [n.binary(ops.BinaryKind(kind), a, b) for kind in kinds]


@case(core=True)
def detections(n):
    scores = n.given(n.random.integers(-9, 9, (300, 5)).astype(np.float32))  # With many ties.
    anchors = n.given(n.random.uniform(0.2, 0.6, (300, 4)).astype(np.float32))
    inputs, shared = (n.x(300, 4), scores, anchors), {"divisors": (9, 8, 5, 4), "most_overlap": 0.4}
    variants = [
        {"least_score": -1, "detections": 20, "classes_per_box": 2},
        {"least_score": 8, "detections": 400, "classes_per_box": 7},
        {"least_score": 0, "detections": 25, "detections_per_class": 7},
        {"least_score": 99, "detections": 3, "detections_per_class": 7},
    ]
    operators = (ops.DetectionPostProcess(**shared, **each) for each in variants)
    return [result for op in operators for result in n.apply_many(op, *inputs)]


@case(core=True)
def large_depthwise(n):
    y = n.depthwise(n.x(2, 9, 17, 20), 13)
    return [n.add(y, n.x(*y.shape)), n.conv(n.x(1, 6, 7, 8), 16, 3, groups=8)]


@case
def volumes(n):
    x, padding = n.x(2, 4, 5, 9, 20), ((1, 0), (1, 1), (2, 1))
    pool = ops.Pool3d(ops.PoolKind.AVERAGE, (2, 3, 2), (2, 1, 2), ((1, 0), (1, 1), (0, 1)))
    return [
        n.apply(ops.Conv3d((2, 1, 2), padding, clamp=_RELU6), x, n.w(24, 2, 3, 3, 20), n.w(24)),
        n.apply(ops.Conv3d((1, 2, 2), padding, (2, 1, 2), 20), x, n.w(20, 2, 2, 3, 1), n.w(20)),
        n.apply(pool, x),
    ]


@case
def regions(n):
    boxes = np.float32([[0, 0, 9, 9], [-3, 2.5, 5, 20], [4, 4, 0, 3], [1.5, 2, -1, 0.5]])
    inputs = n.x(2, 8, 9, 70), n.given(boxes), n.given([1, 0, 0, 1])
    kinds = zip(ops.PoolKind, (2, 0), strict=True)
    return [n.apply(ops.RoiAlign(kind, (2, 3), samples), *inputs) for kind, samples in kinds]


@case(core=True)
def weighted_gathers(n):
    def resampled(x, axis):
        indices = n.given(n.random.integers(-x.shape[axis], x.shape[axis], (3, 5)))
        weights = n.x(3, 5, *[1] * (x.rank - 1 - axis))
        terms = n.multiply(n.apply(ops.Gather(axis), x, indices), weights)
        return n.apply(ops.Reduce(ops.ReduceKind.SUM, (axis,), axis == 1), terms)

    return [resampled(n.x(2, 6, 70), 1), resampled(n.x(5, 6, 3), 1), resampled(n.x(3, 3, 7), 2)]


@case
def planar_resizes(n):
    def resized(method, size):
        op = ops.Resize(size, method, half_pixel_centers=True)
        pixels = n.transpose(n.x(2, 3, 9, 17), (0, 2, 3, 1))
        return n.transpose(n.apply(op, pixels), (0, 3, 1, 2))

    return [resized(method, size) for method in ops.ResizeMethod for size in ((4, 20), (13, 33))]


@case
def pools_in_turns(n):
    padding, volume = ((2, 1), (0, 3)), n.transpose(n.x(2, 5, 4, 6, 20), (0, 2, 3, 4, 1))
    pools = [ops.Pool2d(kind, (5, 4), (2, 1), padding, clamp=_RELU6) for kind in ops.PoolKind]
    deep = ops.Pool3d(ops.PoolKind.MAX, (2, 3, 2), (2, 1, 2), ((1, 0), *padding[:1], (0, 1)))
    return [*(n.apply(op, n.x(2, 70, 33, 2)) for op in pools), n.apply(deep, volume)]


@case
def depthwise_by_computed_weights(n):
    op = ops.Conv2d(padding="same", groups=20)
    return n.apply(op, n.x(2, 6, 7, 20), n.x(20, 3, 2, 1), n.x(20))


@case(core=True)
def softmax_across_lines(n):
    columns = n.apply(ops.Softmax(1, 0.5, log=True), n.x(2, 21, 35))
    return [columns, n.softmax(n.x(37, 2)), n.softmax(n.x(20, 3, 2), 1)]


@case
def rotated_heads(n):
    def rotated(x, heads, table_batch):
        rows = n.reshape(n.transpose(x, (0, 2, 1, 3)), (2, 5, 48))
        rows = n.apply(ops.RotaryEmbedding(heads), rows, *(n.x(table_batch, 5, 8) for _ in "cs"))
        return n.transpose(n.reshape(rows, (2, 5, 3, 16)), (0, 2, 1, 3))

    return [rotated(n.x(2, 3, 5, 16), *each) for each in ((3, 1), (3, 2), (6, 1))]


@case
def long_transposes(n):
    return [
        n.transpose(n.x(2, rows, columns), (0, 2, 1)) for rows, columns in ((259, 19), (9, 300))
    ]


@case
def doubles(n):
    x, y = n.given(n.random.random((3, 19)) + 1e9), n.given(n.random.random(19))
    return n.clamp(n.divide(n.subtract(x, n.add(y, 1e9)), n.unary("sqrt", y)), -0.1, 2.5)
