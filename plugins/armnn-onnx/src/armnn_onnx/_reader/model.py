"""A whole model: its opsets, its functions and its main graph."""

import onnx
from google.protobuf.message import DecodeError

from armnn.errors import ModelFormatError, UnsupportedError
from armnn.network import Network
from armnn.reader import ModelFile, ReadOptions
from armnn_onnx._reader.graph import ModelContext, Scope
from armnn_onnx._reader.header import header_of
from armnn_onnx._reader.schemas import NEWEST_OPSET, opset_versions, qualified_name
from armnn_onnx._reader.tensors import TensorStore
from armnn_onnx._reader.wire import parse_model

_FIRST_WITH_DEFAULTS = 4  # Before this IR version, every weight had to be listed as an input.


def read_model(file: ModelFile, options: ReadOptions) -> Network:
    if options.signature is not None:
        raise UnsupportedError("ONNX models have no signatures; leave out the signature option")
    try:
        model = parse_model(file.data)
    except DecodeError as error:
        raise _damaged(file, str(error)) from error
    if not model.graph.output or not model.opset_import:
        raise _damaged(file, "it has no outputs" if model.opset_import else "it names no opset")
    opsets = opset_versions(model.opset_import)
    if opsets.get("", 0) > (newest := min(NEWEST_OPSET, onnx.defs.onnx_opset_version())):
        raise UnsupportedError(
            f"{file.name} uses opset {opsets['']}, and the newest known here is {newest}; "
            "export it with an older opset"
        )
    functions = {
        (qualified_name(function.domain, function.name), function.overload): function
        for function in model.functions
    }
    context = ModelContext(options, TensorStore(file, options.limits), functions)
    network = Network(limits=options.limits)
    network.metadata = {entry.key: entry.value for entry in model.metadata_props}
    network.header = header_of(model)
    has_defaults = model.ir_version >= _FIRST_WITH_DEFAULTS
    Scope(context, network, opsets).read_graph(model.graph, has_defaults=has_defaults)
    network.header["external_files"] = context.store.external_files
    return network


def _damaged(file: ModelFile, cause: str) -> ModelFormatError:
    return ModelFormatError(
        f"{file.name} is a truncated or damaged ONNX model ({cause}); download or export it again"
    )
