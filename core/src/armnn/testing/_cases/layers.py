"""Float layers: products, windows, reductions and detection."""

import math
from collections.abc import Iterator

from armnn import ops
from armnn.graph import Operator, Quantization, Shape
from armnn.testing._case import Case
from armnn.testing._cases.single import Fixed, Given, single

_IMAGE, _VOLUME, _ROWS = Given((2, 9, 11, 19)), Given((1, 4, 5, 6, 3)), Given((3, 5, 37))
_RELU6, _UNIT = (0.0, 6.0), (0.0, 1.0)


def cases() -> Iterator[Case]:
    yield from _products()
    yield from _recurrences()
    yield from _windows()
    yield from _reductions()
    yield from _detection()


def _weighted(note: str, op: Operator, x: Given, weights: Shape) -> Case:
    return single(note, op, x, Fixed(weights), Fixed(weights[:1]))


def _products() -> Iterator[Case]:
    yield _weighted("1x1", ops.Conv2d(clamp=_RELU6), _IMAGE, (21, 1, 1, 19))
    yield _weighted("3x3", ops.Conv2d(padding="same"), Given((1, 14, 13, 32)), (32, 3, 3, 32))
    uneven = ops.Conv2d((2, 1), ((0, 1), (2, 1)), (1, 2))
    yield _weighted("strided and dilated", uneven, Given((2, 9, 11, 3)), (10, 3, 2, 3))
    yield _weighted("grouped", ops.Conv2d(groups=2), Given((1, 6, 7, 6)), (10, 3, 3, 3))
    depthwise = ops.Conv2d((2, 2), "same", groups=19, clamp=_RELU6)
    yield _weighted("depthwise", depthwise, _IMAGE, (19, 3, 3, 1))
    yield _weighted("depthwise with a multiplier", ops.Conv2d(groups=19), _IMAGE, (38, 2, 3, 1))
    yield _weighted("padded", ops.Conv3d(padding="same"), _VOLUME, (5, 2, 3, 3, 3))
    spread = ops.TransposeConv2d((2, 2), ((0, 1), (1, 0)))
    yield _weighted("strided and cropped", spread, _IMAGE, (5, 3, 3, 19))
    yield _weighted("many rows", ops.FullyConnected(_RELU6), _ROWS, (21, 37))
    yield _weighted("one row", ops.FullyConnected(), Given((1, 37)), (21, 37))
    yield single("weights as input", ops.FullyConnected(), _ROWS, Given((21, 37)), Fixed((21,)))
    yield single("broadcast", ops.MatMul(), Given((2, 3, 5, 37)), Given((3, 37, 19)))
    weights = Fixed((21, 37), "int8", Quantization(0.02))
    yield single("int8 weights", ops.DynamicFullyConnected(), _ROWS, weights, Fixed((21,)))
    yield single("each row", ops.RoundToBytes(2), _ROWS)
    yield single("each image, asymmetric", ops.RoundToBytes(1, asymmetric=True), _IMAGE)
    keys, mask = Given((2, 7, 48)), Given((2, 1, 1, 7))
    yield single("masked", ops.Attention(3, 0.25), Given((2, 5, 48)), keys, keys, mask)
    query, cache, seen = Given((2, 5, 48)), Given((2, 2, 7, 8)), Given((2, 1, 5, 7), "bool")
    grouped = ops.GroupedAttention(6, 0.25, fills=(-math.inf,), zero_nans=True)
    yield single("two masks", grouped, query, Given((2, 7, 16)), cache, seen, mask)
    causal = ops.GroupedAttention(6, 0.25, causal=True, window=3)
    yield single(
        "a window on a cache", causal, query, cache, cache, Given((2,), "int32", None, (0, 2))
    )
    angles = Given((1, 5, 12))
    yield single("halves", ops.RotaryEmbedding(4), query, angles, angles)
    yield single("interleaved, in part", ops.RotaryEmbedding(3, True), query, angles, angles)


def _recurrences() -> Iterator[Case]:
    def weights(*shapes: Shape) -> Iterator[Fixed]:
        return (Fixed(shape, within=(-0.5, 0.5)) for shape in shapes)

    state, always, live = Given((5, 11)), Fixed((0,), "bool"), Given((3, 5, 1), "bool")
    gates = weights((44, 37), (44, 11), (44,))
    yield single("three steps", ops.Lstm(), _ROWS, *gates, state, state)
    yield single("three steps", ops.Rnn(), Given((3, 5, 11)), always, state, *weights((11, 11)))
    gates = weights((22, 11), (11, 11), (11,))
    yield single("uneven lengths", ops.Gru(), Given((3, 5, 33)), live, state, *gates)
    lstm, parts = ops.GeneralLstm(coupled="input"), weights((33, 7), *[(33,)] * 3, (7, 11), (7,))
    yield single("every part", lstm, Given((3, 5, 33)), always, Given((5, 7)), state, *parts)


def _windows() -> Iterator[Case]:
    negative = _IMAGE._replace(within=(-3, -1))  # So that padding of zeros would win.
    yield single("padded", ops.Pool2d(ops.PoolKind.MAX, (3, 3), (2, 2), "same"), negative)
    for note, counts in (("padding left out", False), ("padding counted", True)):
        average = ops.Pool2d(ops.PoolKind.AVERAGE, (3, 2), (2, 1), "same", counts_padding=counts)
        yield single(note, average, _IMAGE)
    yield single("plain", ops.Pool3d(ops.PoolKind.MAX, (2, 2, 2)), _VOLUME)
    for method in ops.ResizeMethod:
        yield single("half-pixel", ops.Resize((14, 5), method, half_pixel_centers=True), _IMAGE)
        yield single("corners aligned", ops.Resize((14, 5), method, align_corners=True), _IMAGE)


def _reductions() -> Iterator[Case]:
    for kind in ops.ReduceKind:
        yield single("last axis", ops.Reduce(kind, (2,)), _ROWS._replace(within=(0.5, 1.5)))
    yield single("an image", ops.Reduce(ops.ReduceKind.MEAN, (1, 2), keep_dims=True), _IMAGE)
    yield single("large logits", ops.Softmax(), _ROWS._replace(within=(190, 200)))
    yield single("middle axis", ops.Softmax(1, beta=0.5), _ROWS)
    yield single("last axis", ops.Softmax(log=True), _ROWS)
    yield single("last axis", ops.LayerNorm(), _ROWS, Fixed((37,)), Fixed((37,)))
    yield single("last axis", ops.RmsNorm(), _ROWS, Fixed((37,)))
    yield single("last axis", ops.ArgReduce(), _ROWS)
    yield single("ties", ops.ArgReduce(1, largest=False), Given((3, 5, 37), "int32", within=(0, 2)))
    yield single("last axis", ops.TopK(count=4), _ROWS)
    yield single("of a real signal", ops.Fourier(12, onesided=True), Given((3, 11, 1)))
    yield single("inverse", ops.Fourier(11, inverse=True), Given((3, 11, 2)))
    yield single("backwards", ops.CumSum(1, exclusive=True, reverse=True), _ROWS)


def _detection() -> Iterator[Case]:
    decode = ops.DetectionPostProcess(
        divisors=(10, 10, 5, 5), least_score=0.2, most_overlap=0.5, detections=5
    )
    anchors = Fixed((23, 4), within=(0.2, 0.8))
    yield single("fast", decode, Given((23, 4)), Given((23, 3), within=_UNIT), anchors)
    boxes, scores = Given((2, 23, 4), within=_UNIT), Given((2, 3, 23), within=_UNIT)
    yield single("by class", ops.NonMaxSuppression(4, 0.3, 0.2), boxes, scores)
    boxes, scores = Given((23, 4), within=_UNIT), Given((23,), within=_UNIT)
    yield single("soft", ops.SoftSuppression(5), boxes, scores, *[Fixed((), within=(0.3, 0.5))] * 3)
