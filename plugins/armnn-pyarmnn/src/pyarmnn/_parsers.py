"""The parsers. A binding id is the place of an input, or an output, in the model's own order."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property

import armnn
from armnn.network import Custom
from pyarmnn._building.network import INetwork
from pyarmnn._errors import LibraryError, as_runtime_errors
from pyarmnn._model import Port, fixed_shapes
from pyarmnn._options import TfLiteParserOptions
from pyarmnn._tensor_info import BindingInfo, TensorInfo

__all__ = ["ICaffeParser", "IDeserializer", "IOnnxParser", "ITfLiteParser", "ITfParser"]

Shapes = Mapping[str, Iterable[int]]


class ParsedModel:
    """Arm NN's tensors have fixed shapes, so an unknown size is 1 unless `shapes` says."""

    def __init__(self, path: str | os.PathLike[str], shapes: Shapes) -> None:
        self._runtime = armnn.Runtime()
        self.network = armnn.read_model(os.fsdecode(path), runtime=self._runtime)
        given = {name: tuple(shape) for name, shape in shapes.items()}
        self.input_shapes = fixed_shapes(self.network) | given

    @cached_property
    def inputs(self) -> dict[int, Port]:
        tensors = self.network.inputs.items()
        return _ports({name: x.like(self.input_shapes.get(name)).info for name, x in tensors})

    @cached_property
    def outputs(self) -> dict[int, Port]:
        if not self.input_shapes and all(y.is_static for y in self.network.outputs.values()):
            return _ports({name: tensor.info for name, tensor in self.network.outputs.items()})
        # Only the shapes are wanted, and CpuRef gives those without starting a device.
        has_reference = any("CpuRef" in plugin.backends for plugin in self._runtime.plugins)
        quickest = ["CpuRef"] if has_reference and not self._has_custom_nodes() else None
        shapes = self.input_shapes
        optimized = armnn.optimize(self.network, quickest, self._runtime, input_shapes=shapes)
        return _ports(optimized.outputs)

    def _has_custom_nodes(self) -> bool:
        return any(isinstance(node.op, Custom) for node in self.network.nodes)


def _ports(infos: Mapping[str, armnn.TensorInfo]) -> dict[int, Port]:
    return dict(enumerate(Port(name, TensorInfo._of(info, name)) for name, info in infos.items()))


class _Parser:
    _parsed: ParsedModel | None = None
    _defers_refusals = False

    @as_runtime_errors()
    def CreateNetworkFromBinaryFile(
        self, graphFile: str | os.PathLike[str], inputShapes: Shapes | None = None
    ) -> INetwork:
        model = ParsedModel(graphFile, inputShapes or {})
        unknown = [
            f"\n  {node}: {node.op.problem}"
            for node in model.network.nodes
            if isinstance(node.op, Custom) and node.op.implementation is None
        ]
        if unknown and not self._defers_refusals:
            raise LibraryError(
                f"{graphFile} has operators that are not supported:{''.join(unknown)}"
            )
        self._parsed = model
        return INetwork(model)

    @property
    def _model(self) -> ParsedModel:
        if self._parsed is None:
            raise LibraryError("the parser has no model yet; create a network from a file first")
        return self._parsed

    @as_runtime_errors()
    def _binding(self, role: str, name: str) -> BindingInfo:
        ports: dict[int, Port] = getattr(self._model, f"{role}s")
        for binding, port in ports.items():
            if port.name == name:
                return binding, TensorInfo(port.info)
        known = ", ".join(repr(port.name) for port in ports.values())
        raise LibraryError(f"the model has no {role} {name!r}; its {role}s are {known}")


class ITfLiteParser(_Parser):
    """Subgraphs other than the first run inside it, so there is one to ask about."""

    def __init__(self, options: TfLiteParserOptions | None = None) -> None:
        self._defers_refusals = bool(options and options.m_StandInLayerForUnsupported)

    def GetSubgraphCount(self) -> int:
        return 1 if self._parsed else 0

    def GetSubgraphInputTensorNames(self, subgraphId: int) -> tuple[str, ...]:
        return tuple(self._subgraph(subgraphId).inputs)

    def GetSubgraphOutputTensorNames(self, subgraphId: int) -> tuple[str, ...]:
        return tuple(self._subgraph(subgraphId).outputs)

    def GetNetworkInputBindingInfo(self, subgraphId: int, name: str) -> BindingInfo:
        self._subgraph(subgraphId)
        return self._binding("input", name)

    def GetNetworkOutputBindingInfo(self, subgraphId: int, name: str) -> BindingInfo:
        self._subgraph(subgraphId)
        return self._binding("output", name)

    def _subgraph(self, index: int) -> armnn.Network:
        if index != 0:
            raise LibraryError(f"there is only subgraph 0, not {index}")
        return self._model.network


class IOnnxParser(_Parser):
    def GetNetworkInputBindingInfo(self, name: str) -> BindingInfo:
        return self._binding("input", name)

    def GetNetworkOutputBindingInfo(self, name: str) -> BindingInfo:
        return self._binding("output", name)


class IDeserializer(_Parser):
    """Opens the files of `armnn.save_network`."""

    CreateNetworkFromBinary = _Parser.CreateNetworkFromBinaryFile

    def GetNetworkInputBindingInfo(self, layerId: int, name: str) -> BindingInfo:
        return self._binding("input", name)

    def GetNetworkOutputBindingInfo(self, layerId: int, name: str) -> BindingInfo:
        return self._binding("output", name)


def ICaffeParser() -> None:
    raise LibraryError("Caffe models are not supported; convert the model to ONNX")


def ITfParser() -> None:
    raise LibraryError("TensorFlow graphs are not supported; convert the model to TFLite")
