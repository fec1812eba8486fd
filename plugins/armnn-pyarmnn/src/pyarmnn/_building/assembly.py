"""From connected layers to a network."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

import attrs

import armnn
from armnn import ops
from armnn.graph import Tensor, refuse_if
from pyarmnn._building.context import Context
from pyarmnn._building.slots import IConnectableLayer, IOutputSlot
from pyarmnn._errors import LibraryError
from pyarmnn._model import Port
from pyarmnn._tensor_info import TensorInfo


class BuiltModel:
    def __init__(
        self, inputs: Mapping[int, IConnectableLayer], outputs: Mapping[int, IConnectableLayer]
    ) -> None:
        self.network = armnn.Network()
        self.input_shapes: dict[str, tuple[int, ...]] = {}
        self.inputs: dict[int, Port] = {}
        self.outputs: dict[int, Port] = {}
        self._values: dict[IOutputSlot, Tensor] = {}
        for binding, layer in inputs.items():
            self._add_input(binding, layer)
        for layer in _in_order(list(outputs.values())):
            if layer._outputs and layer._outputs[0] not in self._values:
                self._add(layer)
        for binding, layer in outputs.items():
            (slot,) = _sources(layer)
            name = _port_name(layer, "output", binding)
            tensor = self._values[slot]
            self.network.output(name, tensor)
            self.outputs[binding] = Port(name, slot._info or TensorInfo._of(tensor.info, name))

    def _add_input(self, binding: int, layer: IConnectableLayer) -> None:
        (slot,) = layer._outputs
        name = _port_name(layer, "input", binding)
        if (info := slot._info) is None:
            raise LibraryError(f"the input {name!r} has no tensor info; call SetTensorInfo")
        self.inputs[binding] = Port(name, info)
        shape = tuple(info.GetShape())
        self._values[slot] = self.network.input(name, shape, info._dtype, info._quantization)

    def _add(self, layer: IConnectableLayer) -> None:
        net, nodes = Context(self.network), self.network.nodes
        first = len(nodes)
        net.stored_inputs = [self._values[slot] for slot in _sources(layer)]
        net.declared = [slot._info for slot in layer._outputs]
        try:
            results = layer._lowering(net, *layer._settings, *map(net.real, net.stored_inputs))
            results = [results] if isinstance(results, Tensor) else results
            for slot, result in zip(layer._outputs, results, strict=True):
                self._values[slot] = _as_declared(net, result, slot._info)
        except (armnn.ArmnnError, ValueError, IndexError, ZeroDivisionError) as error:
            raise LibraryError(f"the layer {_title(layer)!r} cannot run: {error}") from error
        nodes[first:] = (attrs.evolve(each, name=_title(layer)) for each in nodes[first:])


def _as_declared(net: Context, x: Tensor, info: TensorInfo | None) -> Tensor:
    if info is None:
        return x
    shape = tuple(info.GetShape())
    if shape != x.shape:
        fits = [size for size in shape if size != 1] == [size for size in x.shape if size != 1]
        refuse_if(not fits, f"its output has shape {x.shape}, but was set to {shape}")
        x = net.reshape(x, shape)
    if quantization := info._quantization:
        real = x if x.dtype.kind == "f" else net.cast(x, "float32")
        return net.apply(ops.Quantize(info._dtype, quantization), real)
    return net.cast(x, info._dtype)


def _in_order(ends: list[IConnectableLayer]) -> list[IConnectableLayer]:
    needs: dict[IConnectableLayer, list[IConnectableLayer]] = {}
    while ends:
        if (layer := ends.pop()) not in needs:
            needs[layer] = [slot._owner for slot in _sources(layer)]
            ends += needs[layer]
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise LibraryError(f"the layer {_title(error.args[1][0])!r} is part of a cycle") from None


def _sources(layer: IConnectableLayer) -> list[IOutputSlot]:
    sources = [slot._source for slot in layer._inputs]
    if None in sources:
        raise LibraryError(
            f"input slot {sources.index(None)} of {_title(layer)!r} is not connected"
        )
    return [source for source in sources if source is not None]


def _title(layer: IConnectableLayer) -> str:
    return layer.GetName() or f"layer {layer.GetGuid()}"


def _port_name(layer: IConnectableLayer, role: str, binding: int) -> str:
    return f"{layer.GetName() or role}:{binding}"
