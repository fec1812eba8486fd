"""Writing TFLite files, through LiteRT's own schema classes."""

from typing import NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


class Type(NamedTuple):
    """A tensor's element type, named as in the schema, and its quantisation if it has one."""

    name: str = "float32"
    scale: object = None
    zero_point: object = 0
    axis: int = 0


class Value(NamedTuple):
    index: int
    type: Type
    shape: tuple


def table(kind, **fields):
    """One of the schema's tables, such as `table("Conv2DOptions", strideW=2)`."""
    result = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(result, name), name
        setattr(result, name, value)
    return result


class Subgraph:
    def __init__(self, model):
        self.model, self.index = model, len(model.root.subgraphs)
        self.table = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        model.root.subgraphs.append(self.table)

    def tensor(self, type=Type(), shape=(), name=None, **fields):  # noqa: B008
        index, quantization = len(self.table.tensors), None
        if type.scale is not None:
            scales = np.atleast_1d(type.scale).astype(np.float32)
            zeros = np.broadcast_to(type.zero_point, scales.shape).astype(np.int64)
            quantization = table(
                "QuantizationParameters",
                scale=scales,
                zeroPoint=zeros,
                quantizedDimension=type.axis,
            )
        fields = {
            "name": f"t{index}" if name is None else name,
            "quantization": quantization,
        } | fields
        kind = getattr(schema.TensorType, type.name.upper())
        self.table.tensors.append(table("Tensor", shape=list(shape), type=kind, **fields))
        return Value(index, type, tuple(shape))

    def input(self, shape, type=Type(), name=None):  # noqa: B008
        """A size of None is left open."""
        signature = [-1 if size is None else size for size in shape] if None in shape else None
        sizes = [1 if size is None else size for size in shape]
        value = self.tensor(type, sizes, name, shapeSignature=signature)
        self.table.inputs.append(value.index)
        return value

    def constant(self, values, type=None, shape=None, **fields):
        """Python's numbers become int32 or float32, unless `type` says otherwise."""
        array = np.asarray(values)
        if type is None:
            wide = not isinstance(values, np.ndarray | np.generic) and array.dtype.kind != "b"
            type = Type(array.dtype.name.replace("64", "32") if wide else array.dtype.name)
        self.model.root.buffers.append(table("Buffer", data=_encode(array, type.name)))
        buffer = len(self.model.root.buffers) - 1
        return self.tensor(type, array.shape if shape is None else shape, buffer=buffer, **fields)

    def variable(self, shape, type=Type()):  # noqa: B008
        return self.tensor(type, shape, isVariable=True)

    def apply(self, kind, *inputs, to=None, options=None, intermediates=()):
        """Add an operator. `to` is its output's type or a list of them; by default its input's.

        An input is a `Value`, None if it is omitted, or numbers for a constant. The options are
        a `table`, or bytes for a custom operator.
        """
        inputs = [x if x is None or isinstance(x, Value) else self.constant(x) for x in inputs]
        types = to if isinstance(to, list) else [to or inputs[0].type]
        outputs = [x if isinstance(x, Value) else self.tensor(x) for x in types]
        operator = table(
            "Operator",
            opcodeIndex=self.model.code(kind),
            inputs=[x.index if x else -1 for x in inputs],
            outputs=[x.index for x in outputs],
            intermediates=[self.tensor(type).index for type in intermediates],
        )
        if isinstance(options, bytes | bytearray):
            operator.customOptions = np.frombuffer(options, np.uint8)
        elif hasattr(schema.BuiltinOptions, name := type(options).__name__[:-1]):
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, name)
        elif options:
            operator.builtinOptions2 = options
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, name)
        self.table.operators.append(operator)
        return outputs if isinstance(to, list) else outputs[0]

    def output(self, *values):
        self.table.outputs += [value.index for value in values]


class Model(Subgraph):
    """A file, which is also its own first subgraph."""

    def __init__(self):
        self.root = table("Model", version=3, subgraphs=[], operatorCodes=[], signatureDefs=[])
        self.root.buffers, self.kinds = [table("Buffer")], {}
        super().__init__(self)

    def subgraph(self):
        return Subgraph(self)

    def code(self, kind):
        if kind not in self.kinds:
            self.kinds[kind] = len(self.kinds)
            number = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
            code = table("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127))
            code.version = 2 if kind == "BROADCAST_TO" else 1  # LiteRT has retired its first.
            code.customCode = kind if number == schema.BuiltinOperator.CUSTOM else None
            self.root.operatorCodes.append(code)
        return self.kinds[kind]

    def signature(self, key, subgraph, inputs, outputs):
        inputs, outputs = (
            [table("TensorMap", name=name, tensorIndex=x.index) for name, x in ports.items()]
            for ports in (inputs, outputs)
        )
        self.root.signatureDefs.append(
            table(
                "SignatureDef",
                signatureKey=key,
                subgraphIndex=subgraph.index,
                inputs=inputs,
                outputs=outputs,
            )
        )

    def __bytes__(self):
        return serialize(self.root)


def serialize(root):
    builder = flatbuffers.Builder()
    builder.Finish(root.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _encode(array, kind):
    if kind in ("int2", "int4"):
        bits = int(kind[-1])
        fields = np.pad(array.ravel(), (0, -array.size % (8 // bits))) & 2**bits - 1
        return (fields.reshape(-1, 8 // bits) << np.arange(0, 8, bits)).sum(1).astype(np.uint8)
    return np.frombuffer(array.astype(kind).tobytes(), np.uint8)
