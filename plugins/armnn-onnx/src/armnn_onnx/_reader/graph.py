"""Graphs and function bodies, read node by node into a network."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import onnx

from armnn.errors import ModelFormatError, UnsupportedError
from armnn.graph import UNKNOWN, Constant, Node, Tensor
from armnn.graph.values import Value
from armnn.network import Custom, Macro, Network
from armnn.reader import ModelFile, ReadOptions
from armnn_onnx._dtypes import NARROW_TYPES, PLAIN_TYPES, type_problem
from armnn_onnx._operators import IDIOM_DOMAIN, PREPARATIONS, TRANSLATORS, Translated
from armnn_onnx._reader import schemas
from armnn_onnx._reader.control_flow import CONTROL_FLOW
from armnn_onnx._reader.functions import SchemaFunction
from armnn_onnx._reader.idioms import restate_idioms
from armnn_onnx._reader.lists import LISTS
from armnn_onnx._reader.order import in_order
from armnn_onnx._reader.tensors import TensorStore, declared_tensor, undeclared_tensor

# The inputs that may be weights of a narrow type: their operators' results are the same widened.
_WIDENING_INPUTS = {
    "Cast": (0,),
    "DequantizeLinear": (0, 2),
    "com.microsoft::GatherBlockQuantized": (0, 3),
}
_BLOCKED_DOMAIN = "com.microsoft.nchwc"  # What ONNX Runtime writes at ORT_ENABLE_ALL on x86.
_CONSTANT_DTYPES = {"float": np.float32, "floats": np.float32, "int": np.int64, "ints": np.int64}


def supported_names() -> list[str]:
    names = {"Constant", *TRANSLATORS, *CONTROL_FLOW, *LISTS, *schemas.function_names()}
    return sorted(name for name in names if not name.startswith(f"{IDIOM_DOMAIN}::"))


@attrs.define
class ModelContext:
    """What all the graphs of one model share."""

    options: ReadOptions
    store: TensorStore
    functions: Mapping[tuple[str, str], onnx.FunctionProto]
    # The constants that stand in for ones of a type that NumPy lacks, with that type.
    stand_ins: dict[Tensor, int] = attrs.field(factory=dict)
    nodes_read: int = 0


@attrs.define
class Scope:
    """The names that one graph or function body can see, and the network that it adds to."""

    context: ModelContext
    network: Network
    opsets: Mapping[str, int]
    outer: "Scope | None" = None
    depth: int = 0
    prefix: str = ""  # Of the names of a function's nodes.
    arguments: Mapping[str, onnx.AttributeProto] = attrs.field(factory=dict)  # A function's.
    values: dict[str, Tensor | None] = attrs.field(factory=dict)
    declared: dict[str, Tensor] = attrs.field(factory=dict)
    captured: dict[Tensor, None] = attrs.field(factory=dict)  # What was used of `outer`.

    def read_graph(self, graph: onnx.GraphProto, *, has_defaults: bool = False) -> Network:
        """An input that is stored as well is a weight, unless the graph `has_defaults`."""
        for dense in graph.initializer:
            self.values[dense.name] = self._stored(dense)
        for sparse in graph.sparse_initializer:
            self.values[sparse.values.name] = self.network.constant(
                self.context.store.sparse(sparse)
            )
        for info in graph.input:
            if (stored := self.values.get(info.name)) is None:
                self.values[info.name] = self.network.inputs[info.name] = self._port(info)
            elif has_defaults and stored not in self.context.stand_ins:
                (optional,) = self._declare(stored, declared_tensor(info))
                self.values[info.name] = self.network.optional_inputs[info.name] = optional
        self.declared = {info.name: self._port(info) for info in graph.output}
        self._read_nodes(graph.node)
        for index, info in enumerate(graph.output):
            # A subgraph's outputs go by position, and one value may stand for several.
            key = str(index) if self.outer else info.name
            self.network.outputs[key] = self._result(info.name)
        return self.network

    def subgraph(self, graph: onnx.GraphProto) -> tuple[Network, list[Tensor]]:
        """The network of a branch or a loop's body, and the tensors that it takes from here."""
        network = Network(limits=self.network.limits)
        inner = self._nested(network, self.opsets, self.prefix, self.arguments, outer=self)
        return inner.read_graph(graph), list(inner.captured)

    def add(self, macro: Macro, inputs: Iterable[Tensor], count: int, name: str) -> list[Tensor]:
        """Add a node whose `count` outputs have no names in the file."""
        outputs = tuple(undeclared_tensor() for _ in range(count))
        return list(self.network.append(Node(macro, tuple(inputs), outputs, name)))

    def _nested(
        self,
        network: Network,
        opsets: Mapping[str, int],
        prefix: str,
        arguments: Mapping[str, onnx.AttributeProto],
        outer: "Scope | None" = None,
    ) -> "Scope":
        self.network.limits.check("nesting", self.depth + 1, "a subgraph or function")
        return Scope(self.context, network, opsets, outer, self.depth + 1, prefix, arguments)

    def _port(self, info: onnx.ValueInfoProto) -> Tensor:
        """Only a subgraph's inputs and outputs may be lists, and only a ZipMap's may be maps."""
        if info.name in self.network.header.get("class_labels", ()):
            return Tensor((UNKNOWN, UNKNOWN), np.float32, name=info.name)
        if self.outer and not info.type.HasField("tensor_type"):
            return undeclared_tensor(info.name)
        return declared_tensor(info)

    def _find(self, name: str) -> Tensor | None:
        if not name or name in self.values:
            return self.values.get(name)
        if self.outer is None:
            raise ModelFormatError(
                f"{name!r} is used before any node makes it; the model is damaged"
            )
        tensor = self.outer._find(name)
        if tensor and not tensor.is_constant:
            self.captured[tensor] = None
        return tensor

    def _result(self, name: str) -> Tensor:
        if (tensor := self._find(name)) is None:
            raise ModelFormatError(f"the output {name!r} has no value; the model is damaged")
        return tensor

    def _read_nodes(self, nodes: Sequence[onnx.NodeProto]) -> None:
        self.context.nodes_read += len(nodes)
        self.network.limits.check("nodes", self.context.nodes_read, "the model")
        for node in restate_idioms(in_order(nodes)):
            results = self._read_node(self._bind_arguments(node))
            for name, tensor in zip(node.output, results, strict=False):
                if not name:
                    continue
                if name in self.values:
                    raise ModelFormatError(f"{name!r} is made twice; the model is damaged")
                self.values[name] = tensor
                if (declared := self.declared.get(name)) and not tensor.is_constant:
                    (self.values[name],) = self._declare(tensor, declared)
                tensor.name = tensor.name or name

    def _declare(self, tensor: Tensor, declared: Tensor) -> tuple[Tensor, ...]:
        """Give a graph's input or output the type and shape that the file promises."""
        identity = Translated("Identity", TRANSLATORS["Identity"], (True,))
        return self.network.append(Node(identity, (tensor,), (declared,), declared.name))

    def _read_node(self, node: onnx.NodeProto) -> Sequence[Tensor]:
        label = schemas.qualified_name(node.domain, node.op_type)
        name = self.prefix + (node.name or next(iter(node.output), label))
        inputs = [self._find(name) for name in node.input]
        if function := self.context.functions.get((label, node.overload)):
            return self._call(function, node, inputs, name, self.network)
        opset = schemas.opset_of(node, self.opsets)
        try:
            if schema := schemas.find_schema(label, opset):
                schemas.check_node(node, schema, name)
            if label == "Constant":
                return [self._constant(node)]
            self._check_types(label, inputs)
            attributes = {entry.name: self._attribute(entry) for entry in node.attribute}
            if read_control_flow := CONTROL_FLOW.get(label) or LISTS.get(label):
                return read_control_flow(self, name, len(node.output), *inputs, **attributes)
            if label in PREPARATIONS:
                inputs = [*self._prepare(label, opset, inputs, attributes, name), *inputs]
            macro = self._macro(label, opset, node, inputs, attributes)
        except UnsupportedError as error:
            macro = Custom(label, problem=str(error))
        return self.add(macro, filter(None, inputs), len(node.output), name)

    def _prepare(
        self,
        label: str,
        opset: int,
        inputs: Sequence[Tensor | None],
        attributes: Mapping[str, Any],
        name: str,
    ) -> list[Tensor]:
        translator, count = PREPARATIONS[label]
        given = tuple(tensor is not None for tensor in inputs)
        macro = Translated(label, translator, given, attributes, opset, count)
        results = self.add(macro, filter(None, inputs), count, name)
        results[-1].name = f"the count of {name}"  # An open size is called after it.
        return results

    def _macro(
        self,
        label: str,
        opset: int,
        node: onnx.NodeProto,
        inputs: Sequence[Tensor | None],
        attributes: Mapping[str, Any],
    ) -> Macro:
        given = tuple(tensor is not None for tensor in inputs)
        if translator := TRANSLATORS.get(label):
            return Translated(label, translator, given, attributes, opset, len(node.output))
        schema = schemas.find_schema(label, opset)
        if node.domain == _BLOCKED_DOMAIN and label not in self.context.options.custom_operators:
            raise UnsupportedError(
                "its weights are laid out for one kind of CPU, and the file does not say which; "
                "load the original model, or optimise it at ORT_ENABLE_EXTENDED"
            )
        if schema is None or not schemas.has_body(schema):
            return self.context.options.custom(label, attributes)
        return SchemaFunction(label, _BodyReader(self, label, opset, node, given))

    def _call(
        self,
        function: onnx.FunctionProto,
        node: onnx.NodeProto,
        inputs: Sequence[Tensor | None],
        name: str,
        network: Network,
    ) -> list[Tensor]:
        opsets = {**self.opsets, **schemas.opset_versions(function.opset_import)}
        arguments = {entry.name: entry for entry in (*function.attribute_proto, *node.attribute)}
        body = self._nested(network, opsets, f"{name}/", arguments)
        body.values = dict.fromkeys(function.input)  # The caller may leave out the last ones.
        body.values.update(zip(function.input, inputs, strict=False))
        body._read_nodes(function.node)
        pairs = zip(function.output, node.output, strict=False)
        results = [body._result(formal) if actual else None for formal, actual in pairs]
        return [result or network.constant(0) for result in results]

    def _bind_arguments(self, node: onnx.NodeProto) -> onnx.NodeProto:
        """The node with the caller's values for the attributes that refer to them."""
        if not any(entry.ref_attr_name for entry in node.attribute):
            return node
        bound = onnx.NodeProto()
        bound.CopyFrom(node)
        del bound.attribute[:]
        for entry in node.attribute:
            value = self.arguments.get(entry.ref_attr_name) if entry.ref_attr_name else entry
            if value:
                bound.attribute.append(value)
                bound.attribute[-1].name = entry.name
        return bound

    def _attribute(self, attribute: onnx.AttributeProto) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            if value.data_type not in PLAIN_TYPES:
                raise UnsupportedError(type_problem(value.data_type))
            return self.context.store.dense(value).read()
        if attribute.type == onnx.AttributeProto.STRINGS:
            return [text.decode(errors="surrogateescape") for text in value]
        return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value

    def _constant(self, node: onnx.NodeProto) -> Tensor:
        if len(node.attribute) != 1:
            raise ModelFormatError(f"Constant {node.name!r} needs one value; the model is damaged")
        (attribute,) = node.attribute
        if attribute.name == "value":
            return self._stored(attribute.t)
        if attribute.name == "sparse_value":
            return self.network.constant(self.context.store.sparse(attribute.sparse_tensor))
        if (dtype := _CONSTANT_DTYPES.get(attribute.name.removeprefix("value_"))) is None:
            raise UnsupportedError(type_problem(onnx.TensorProto.STRING))
        return self.network.constant(self._attribute(attribute), dtype)

    def _stored(self, proto: onnx.TensorProto) -> Tensor:
        """A constant. One of a type that NumPy lacks is refused only where it is used."""
        readable = proto.data_type in PLAIN_TYPES or proto.data_type in NARROW_TYPES
        constant = self.context.store.dense(proto) if readable else Constant.of(0)
        tensor = self.network.constant(constant, name=proto.name)
        if proto.data_type not in PLAIN_TYPES:
            self.context.stand_ins[tensor] = proto.data_type
        return tensor

    def _check_types(self, label: str, inputs: Sequence[Tensor | None]) -> None:
        for index, tensor in enumerate(inputs):
            if tensor and (element_type := self.context.stand_ins.get(tensor)) is not None:
                widens = element_type in NARROW_TYPES and index in _WIDENING_INPUTS.get(label, ())
                if not widens:
                    raise UnsupportedError(type_problem(element_type))


@attrs.frozen(eq=False)
class _BodyReader:
    """Reads the body that the specification gives a node, for the types of its inputs."""

    scope: Scope
    label: str
    opset: int
    node: onnx.NodeProto
    given: tuple[bool, ...]
    _networks: dict[bytes, Network] = attrs.field(factory=dict, init=False)

    def __call__(self, values: Sequence[Tensor | Value]) -> Network:
        schema = schemas.find_schema(self.label, self.opset)
        remaining = iter(values)
        arguments = [next(remaining) if x else None for x in self.given]
        body = schemas.function_body(schema, self.opset, self.node, arguments)
        if body not in self._networks:
            function = schemas.with_defaults(onnx.FunctionProto.FromString(body), schema)
            self._networks[body] = self._read(function)
        return self._networks[body]

    def __reduce__(self) -> tuple[Any, ...]:
        """The scope holds the model's open file, which cannot go to another process."""
        scope = self.scope.context.options, self.scope.opsets
        return _body_reader_without_file, (*scope, self.label, self.opset, self.node, self.given)

    def _read(self, function: onnx.FunctionProto) -> Network:
        network = Network(limits=self.scope.network.limits)
        arguments = [network.input(str(i), None) if x else None for i, x in enumerate(self.given)]
        context = attrs.evolve(self.scope.context, nodes_read=0)  # Each plan may read another body.
        scope = attrs.evolve(self.scope, context=context)
        results = scope._call(function, self.node, arguments, self.node.name or self.label, network)
        network.outputs = {str(index): result for index, result in enumerate(results)}
        return network


def _body_reader_without_file(
    options: ReadOptions, opsets: Mapping[str, int], *call: Any
) -> _BodyReader:
    context = ModelContext(options, TensorStore(ModelFile(b""), options.limits), {})
    return _BodyReader(Scope(context, Network(limits=options.limits), opsets), *call)
