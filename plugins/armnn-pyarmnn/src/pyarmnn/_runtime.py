"""Loading networks and running them."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

import armnn
from armnn.graph import Array
from pyarmnn import _enums as enums
from pyarmnn._errors import LibraryError, as_runtime_errors, checked_pairs, require_type
from pyarmnn._model import Port
from pyarmnn._optimizing import IDeviceSpec, IOptimizedNetwork
from pyarmnn._options import CreationOptions, INetworkProperties
from pyarmnn._printing import print_layers
from pyarmnn._profiler import IProfiler
from pyarmnn._tensor_info import TensorInfo
from pyarmnn._tensors import BaseTensor

__all__ = ["IRuntime"]

BoundTensors: TypeAlias = Sequence[tuple[int, BaseTensor]]


class IRuntime:
    def __init__(self, options: CreationOptions | None = None) -> None:
        options = options or CreationOptions()
        require_type(options, CreationOptions, "the options")
        if options.m_DynamicBackendsPath:
            warnings.warn("m_DynamicBackendsPath has no effect; install plugins", stacklevel=2)
        self._runtime, self._ids = armnn.Runtime(), itertools.count()
        self._networks: dict[int, _LoadedNetwork] = {}

    def GetDeviceSpec(self) -> IDeviceSpec:
        return IDeviceSpec(self._runtime)

    @as_runtime_errors()
    def LoadNetwork(
        self, network: IOptimizedNetwork, networkProperties: INetworkProperties | None = None
    ) -> tuple[int, str]:
        require_type(network, IOptimizedNetwork, "the network")
        loaded = _LoadedNetwork(self._runtime, network, networkProperties or INetworkProperties())
        number = next(self._ids)
        self._networks[number] = loaded
        return number, ""

    @as_runtime_errors()
    def EnqueueWorkload(
        self, networkId: int, inputTensors: BoundTensors, outputTensors: BoundTensors
    ) -> None:
        self._network(networkId).run(inputTensors, outputTensors)

    @as_runtime_errors()
    def UnloadNetwork(self, networkId: int) -> None:
        self._network(networkId).session.close()
        self._networks.pop(networkId, None)

    def GetInputTensorInfo(self, networkId: int, layerId: int) -> TensorInfo:
        return TensorInfo(_port(self._network(networkId).inputs, layerId, "input").info)

    def GetOutputTensorInfo(self, networkId: int, layerId: int) -> TensorInfo:
        return TensorInfo(_port(self._network(networkId).outputs, layerId, "output").info)

    def GetProfiler(self, networkId: int) -> IProfiler:
        return self._network(networkId).profiler

    def _network(self, number: int) -> "_LoadedNetwork":
        if (loaded := self._networks.get(number)) is None:
            raise LibraryError(f"no network is loaded with the id {number!r}")
        return loaded


class _LoadedNetwork:
    def __init__(
        self, runtime: armnn.Runtime, network: IOptimizedNetwork, properties: INetworkProperties
    ) -> None:
        if max(properties.m_InputSource, properties.m_OutputSource) > enums.MemorySource_Malloc:
            raise LibraryError("only MemorySource_Malloc memory can be imported")
        self.inputs, self.outputs = network._model.inputs, network._model.outputs
        self.session = network._load(
            runtime, properties.m_ImportEnabled, properties.m_ExportEnabled
        )
        self.profiler, self._debug = IProfiler(), network._debug
        self.profiler.EnableProfiling(properties.m_ProfilingEnabled)

    def run(self, inputs: BoundTensors, outputs: BoundTensors) -> None:
        feeds = _arrays(inputs, self.inputs, self.session.inputs, "input")
        out = _arrays(outputs, self.outputs, self.session.outputs, "output")
        try:
            self._run(feeds, out)
        except armnn.MemoryImportError as error:  # Arm NN imported arrays at any address.
            warnings.warn(f"the inputs are copied, since {error}", stacklevel=4)
            copies = {name: armnn.aligned_empty(x.shape, x.dtype.name) for name, x in feeds.items()}
            for name, array in feeds.items():
                copies[name][...] = array
            self._run(copies, out)

    def _run(self, feeds: Mapping[str, Array], out: Mapping[str, Array]) -> None:
        if not self._debug and not self.profiler.IsProfilingEnabled():
            self.session.run(feeds, out)
            return
        events: list[armnn.LayerEvent] = []
        self.session.run(feeds, out, on_layer=events.append)
        if self._debug:
            print_layers(events)
        if self.profiler.IsProfilingEnabled():
            self.profiler._record(events)


def _port(ports: Mapping[int, Port], binding: int, role: str) -> Port:
    if binding not in ports:
        raise LibraryError(f"no {role} has the binding id {binding!r}; the ids are {list(ports)}")
    return ports[binding]


def _arrays(
    tensors: BoundTensors,
    ports: Mapping[int, Port],
    infos: Mapping[str, armnn.TensorInfo],
    role: str,
) -> dict[str, Array]:
    """As in Arm NN, a tensor is its elements in order, whatever shape it has."""
    arrays = {}
    for binding, tensor in checked_pairs(tensors, f"pass what make_{role}_tensors returns"):
        require_type(tensor, BaseTensor, f"each {role}")
        name, info = _port(ports, binding, role)
        memory, needed = tensor.get_memory_area(), info.GetNumElements()
        if name in arrays:
            raise LibraryError(f"the {role} {name!r} is bound twice")
        if memory is None or memory.size != needed:
            raise LibraryError(f"the {role} {name!r} needs {needed} elements, not {tensor}")
        arrays[name] = np.reshape(memory, () if infos[name].shape == () else tuple(info.GetShape()))
    return arrays
