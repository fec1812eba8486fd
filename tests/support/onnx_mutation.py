"""Damage that leaves an ONNX file well formed, so that it gets past protobuf to our own checks."""

import math

import numpy as np
import onnx
from onnx import numpy_helper

_INTEGERS = (0, 1, 2, 3, -1, -2, -5, 7, 1000, 2**20, 2**31, 2**40, 2**63 - 1, -(2**63))
_FLOATS = (0.0, -1.0, 1e-38, 1e-20, 1e9, 3e38, math.inf, -math.inf, math.nan)
_OPERATORS = sorted({schema.name for schema in onnx.defs.get_all_schemas()})


class OnnxMutator:
    def __init__(self, content):
        self._content = content

    def mutate(self, rng):
        def pick(choices):
            return choices[int(rng.integers(len(choices)))]

        model, remaining = onnx.load_from_string(self._content), pick([1, 1, 1, 2, 3])
        while remaining:
            targets, damage = pick(_DAMAGES)
            if found := targets(model):
                damage(pick(found), model, pick)
                remaining -= 1
        return model.SerializeToString()


def _graphs(graph):
    inner = (entry.g for node in graph.node for entry in node.attribute if entry.HasField("g"))
    return [graph, *(each for subgraph in inner for each in _graphs(subgraph))]


def _nodes(model):
    return [node for graph in _graphs(model.graph) for node in graph.node]


def _attributes(model):
    return [entry for node in _nodes(model) for entry in node.attribute]


def _tensors(model):
    stored = (tensor for graph in _graphs(model.graph) for tensor in graph.initializer)
    return [*stored, *(entry.t for entry in _attributes(model) if entry.HasField("t"))]


def _inputs(model):
    return [info.type.tensor_type for graph in _graphs(model.graph) for info in graph.input]


def _edit(values, choices, pick):
    """Replace, drop or add one item of a repeated field."""
    items, place = list(values), pick(range(len(values) + 1))
    items[place : place + pick([1, 1, 0])] = pick([[pick(choices)]] * 3 + [[]])
    values[:] = items


def _rewire(node, model, pick):
    names = ["", *(name for other in _nodes(model) for name in other.input)]
    _edit(*pick([(node.input, names)] * 4 + [(node.output, ["", "spare"])]), pick)


def _rename(node, model, pick):
    node.op_type = pick(_OPERATORS)
    node.ClearField("attribute")


def _reset(attribute, model, pick):
    if attribute.type == attribute.INTS:
        _edit(attribute.ints, _INTEGERS, pick)
    elif attribute.type == attribute.FLOATS:
        _edit(attribute.floats, _FLOATS, pick)
    attribute.i, attribute.f = pick(_INTEGERS), pick(_FLOATS)


def _refill(tensor, model, pick):
    array = numpy_helper.to_array(tensor).copy()
    with np.errstate(all="ignore"):
        if array.size and pick([True, True, False]):
            value = np.array(pick(_FLOATS if array.dtype.kind == "f" else _INTEGERS))
            array.flat[pick(range(array.size))] = value.astype(array.dtype)
        else:
            dtype, rows = pick("?bBilefd"), np.atleast_1d(array)
            array = pick([array.astype(dtype), array[None], array.ravel(), rows[1:], rows[:0]])
    tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def _redeclare(declared, model, pick):
    if pick([True, False, False]):
        declared.elem_type = pick(range(18))
    else:
        sizes = [size.dim_value for size in declared.shape.dim]
        _edit(sizes, _INTEGERS[:10], pick)
        declared.ClearField("shape")
        declared.shape.dim.extend(onnx.TensorShapeProto.Dimension(dim_value=n) for n in sizes)


def _reversion(opset, model, pick):
    opset.version = pick(range(31))


_DAMAGES = [
    (_nodes, _rewire),
    (_nodes, _rename),
    *[(_attributes, _reset), (_tensors, _refill), (_inputs, _redeclare)] * 2,
    (lambda model: model.opset_import, _reversion),
]
