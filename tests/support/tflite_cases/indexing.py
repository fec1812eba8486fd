"""Operators steered by indices, and those that select."""

import numpy as np
from flatbuffers import flexbuffers

from support.tflite_builder import Type, table
from support.tflite_cases.case import BOOL, INT32, INT64, PLAIN, family
from support.tflite_cases.layout import MOVED


def coordinates(case, shape, sizes):
    return case.fed([*shape, len(sizes)], INT32, high=np.subtract(sizes, 1), low=0)


@family((*MOVED, "bool"))
def gather(case, name):
    shape = case.shape()
    axis = case.axis(shape)
    batch = case.between(0, axis % len(shape))
    indices = case.fed(
        shape[:batch] + case.shape(0, 2), case.pick(INT32, INT64), 0, shape[axis] - 1
    )
    options = table("GatherOptions", axis=axis, batchDims=batch)
    return case.apply("GATHER", case.fed(shape, name), indices, options=options)


@family(MOVED)
def gather_nd(case, name):
    x = case.fed(case.shape(), name)
    sizes = x.shape[: case.between(1, len(x.shape))]
    return case.apply("GATHER_ND", x, coordinates(case, case.shape(0, 2), sizes))


@family(("float32", "int8", "int4", "stored"))
def embedding_lookup(case, name):
    shape = [9, *case.shape(0, 1), 4]
    if name == "stored":
        rows = case.fixed(shape, Type("int8", 0.1))
    else:
        rows = case.weights(shape, name, 1, case.pick(0, None))
    to = rows.type if name == "stored" else Type()
    return case.apply("EMBEDDING_LOOKUP", case.fed([5], INT32, 0, 8), rows, to=to)


@family((*PLAIN, "bool"))
def scatter_nd(case, name):
    shape, outer = case.shape(), case.shape(1, 2)
    depth = case.between(1, len(shape))
    inputs = coordinates(case, outer, shape[:depth]), case.fed(outer + shape[depth:], name), shape
    return case.apply("SCATTER_ND", *inputs, to=Type(name))


@family((*PLAIN, "int8"))
def sparse_to_dense(case, name):
    shape = case.shape()
    indices = coordinates(case, [3], shape)
    if len(shape) == 1:
        indices = case.fed(case.pick([], [3]), INT32, 0, shape[0] - 1)
    values = case.fed(case.pick((), indices.shape[:1]), name)
    return case.apply("SPARSE_TO_DENSE", indices, shape, values, case.fed([], name), to=Type(name))


@family(("float32", "int32"))
def segments(case, name):
    x = case.fed(case.shape(), name, -3, 3)
    ordered = np.cumsum([0, *case.rng.integers(0, 2, x.shape[0] - 1)])
    unordered = case.fed(x.shape[: case.between(1, min(2, len(x.shape)))], INT32, -1, 3)
    kinds = "SUM", "MAX", "MIN", *["PROD"] * (name == "float32")
    return [
        case.apply("SEGMENT_SUM", x, case.given(ordered)),
        *(case.apply(f"UNSORTED_SEGMENT_{kind}", x, unordered, 5) for kind in kinds),
    ]


@family(("float32", "int32"))
def reverse_sequence(case, name):
    x = case.fed(case.shape(2), name)
    batch, time = case.rng.permutation(len(x.shape))[:2]
    options = table("ReverseSequenceOptions", batchDim=batch, seqDim=time)
    lengths = case.fed([x.shape[batch]], INT32, 0, x.shape[time])
    return case.apply("REVERSE_SEQUENCE", x, lengths, options=options)


@family(MOVED)
def dynamic_update_slice(case, name):
    x = case.fed(case.shape(), name)
    update = case.fed([case.between(1, size) for size in x.shape], x.type)
    return case.apply("DYNAMIC_UPDATE_SLICE", x, update, case.fed([len(x.shape)], INT32, -1, 6))


@family((*PLAIN, "bool"))
def one_hot(case, name):
    indices = case.fed(case.shape(0, 3), case.pick(INT32, INT64), -1, 5)
    options = table("OneHotOptions", axis=case.between(-1, len(indices.shape)))
    on, off = case.fed([], name), case.fixed([], name)
    return case.apply("ONE_HOT", indices, case.given(5), on, off, to=on.type, options=options)


@family(("float32", "int32"))
def diagonals(case, name):
    x = case.fed(case.shape(2), name)
    diagonal = case.fed([*x.shape[:-2], min(x.shape[-2:])], name)
    return case.apply("MATRIX_DIAG", diagonal), case.apply("MATRIX_SET_DIAG", x, diagonal)


@family(("bool", "int32"))
def where(case, name):
    return case.apply(
        "WHERE",
        case.fed([*case.shape(0, 3), 30], BOOL if name == "bool" else INT32, 0, 1),
        to=INT64,
    )


@family(PLAIN)
def unique(case, name):
    x = case.fed([12], name, draw=lambda: case.rng.integers(-3, 4, 12).astype(name))
    to, code = case.pick((INT32, 2), (INT64, 4))
    return case.apply("UNIQUE", x, to=[x.type, to], options=table("UniqueOptions", idxOutType=code))


@family((4, 5))
def non_max_suppression(case, version):
    boxes, scores = case.fed([30, 4], "float32", 0, 1), case.fed([30], "float32", 0, 1)
    inputs = (
        boxes,
        scores,
        case.between(1, 35),
        case.rng.uniform(0.1, 0.7),
        case.rng.uniform(0, 0.5),
    )
    if version == 4:
        return case.apply("NON_MAX_SUPPRESSION_V4", *inputs, to=[INT32, INT32])
    sigma = case.pick(0.0, 0.1, 0.5)
    return case.apply("NON_MAX_SUPPRESSION_V5", *inputs, sigma, to=[INT32, Type(), INT32])


@family(("fast", "regular"), ("float32", "uint8"))
def detection_post_process(case, method, name):
    """There are always enough boxes: LiteRT leaves unused rows as it found them."""
    classes, count = case.between(2, 4), 60
    options = {
        "max_detections": case.between(2, 6),
        "max_classes_per_detection": case.between(1, 2)
        if name == "float32" and method == "fast"
        else 1,
        "detections_per_class": case.between(1, 4),
        "use_regular_nms": method == "regular",
        "nms_score_threshold": 0.3,
        "nms_iou_threshold": case.rng.uniform(0.2, 0.6),
        "num_classes": classes,
    } | {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    fractions, bounds = (Type(name, 1 / 256), (30, 255)) if name == "uint8" else (Type(), (0.1, 1))
    offsets = case.fed([1, count, case.pick(4, 6)], name)
    scores = case.fed([1, count, classes + case.between(0, 1)], fractions, *bounds)
    inputs = offsets, scores, case.fixed([count, 4], fractions, *bounds)
    options = flexbuffers.Dumps(options)
    return case.apply("TFLite_Detection_PostProcess", *inputs, to=[Type()] * 4, options=options)
