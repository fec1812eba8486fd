"""What the installed onnx package specifies: signatures, and operators defined as functions."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import onnx
from onnx import defs, helper

from armnn.errors import ModelFormatError, UnsupportedError
from armnn.graph import Tensor
from armnn.graph.values import Value
from armnn.sizes import is_open

NEWEST_OPSET = 29  # The newest whose changes the translators have been checked against.
_LEGACY_ATTRIBUTES = frozenset({"broadcast", "consumed_inputs", "is_test"})

# What onnx's type stubs leave out of `OpSchema` is most of what is used here.
Schema: TypeAlias = Any


def qualified_name(domain: str, name: str) -> str:
    return name if domain in ("", "ai.onnx") else f"{domain}::{name}"


def opset_versions(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"" if entry.domain == "ai.onnx" else entry.domain: entry.version for entry in imports}


def opset_of(node: onnx.NodeProto, opsets: Mapping[str, int]) -> int:
    return opsets.get("" if node.domain == "ai.onnx" else node.domain, 1)


@functools.lru_cache(maxsize=1024)
def find_schema(name: str, opset: int) -> Schema | None:
    domain, _, op_type = name.rpartition("::")
    try:
        return defs.get_schema(op_type, opset, domain)
    except defs.SchemaError:
        return None


def has_body(schema: Schema) -> bool:
    return bool(schema.function_opset_versions or schema.context_dependent_function_opset_versions)


def function_names() -> set[str]:
    functions = (schema for schema in defs.get_all_schemas() if has_body(schema))
    return {qualified_name(schema.domain, schema.name) for schema in functions}


def check_node(node: onnx.NodeProto, schema: Schema, name: str) -> None:
    """Hold the node to its signature, so that translators can rely on it."""

    def require(holds: bool, problem: str) -> None:
        if not holds:
            raise ModelFormatError(f"{node.op_type} {name!r} {problem}; the model is damaged")

    inputs, outputs = len(node.input), len(node.output)
    require(schema.min_input <= inputs <= schema.max_input, f"cannot have {inputs} inputs")
    require(schema.min_output <= outputs <= schema.max_output, f"cannot have {outputs} outputs")
    formals = schema.inputs
    for index, given in enumerate(node.input):
        formal = formals[min(index, len(formals) - 1)]  # The last one may stand for many.
        optional = formal.option == defs.OpSchema.FormalParameterOption.Optional
        require(bool(given) or optional, f"lacks its input {formal.name}")
    types = {attribute.name: attribute.type for attribute in node.attribute}
    specified = schema.attributes
    for key, attribute in specified.items():
        require(key in types or not attribute.required, f"lacks its attribute {key}")
        require(types.get(key) in (None, attribute.type.value), f"has a {key} of the wrong type")
    if unknown := sorted(key for key in types if key not in specified):
        version = f"{node.op_type}-{schema.since_version}"
        raise UnsupportedError(f"{version} has no attribute {', '.join(map(repr, unknown))}")
    if not _LEGACY_ATTRIBUTES.isdisjoint(types):
        raise UnsupportedError("this form is too old; convert the model to opset 7 or later")


def function_body(
    schema: Schema, opset: int, node: onnx.NodeProto, inputs: Sequence[Tensor | Value | None]
) -> bytes:
    """The serialised function that defines `node` by other operators, for these inputs."""

    def closest(versions: Sequence[int]) -> int:
        return max((version for version in versions if version <= opset), default=min(versions))

    if not (versions := schema.context_dependent_function_opset_versions):
        version = closest(schema.function_opset_versions)
        return bytes(schema.get_function_with_opset_version(version))
    types = [_type_of(x).SerializeToString() for x in inputs]
    return bytes(
        schema.get_context_dependent_function_with_opset_version(
            closest(versions), node.SerializeToString(), types
        )
    )


def with_defaults(function: onnx.FunctionProto, schema: Schema) -> onnx.FunctionProto:
    if not function.node:
        raise UnsupportedError("the specification does not define it for these inputs")
    defaults = (attribute.default_value for attribute in schema.attributes.values())
    function.attribute_proto.extend(default for default in defaults if default.name)
    return function


def _type_of(x: Tensor | Value | None) -> onnx.TypeProto:
    if x is None:
        return onnx.TypeProto()
    shape = [None if is_open(size) else size for size in x.shape]
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), shape)
