"""A network with its backends chosen, and its first segment scheduled if its shapes allow."""

from collections.abc import Hashable, Mapping, Sequence

import attrs

from armnn._plan.backends import Backends
from armnn._plan.options import Options, Settings
from armnn._plan.outline import Outline
from armnn._plan.placement import Placement, unsupported
from armnn._plan.segment import Segment, Specializer, signature
from armnn.errors import InvalidArgumentError, LimitError
from armnn.graph import UNKNOWN, Shape, Tensor, TensorInfo, refuse_if
from armnn.graph.shapes import is_known
from armnn.memory import ICustomAllocator
from armnn.network import Network
from armnn.plugin import Registry

_TRIAL_SIZES = (1, 64)  # For unknown dimensions: a batch or a length, then an image's side.


class OptimizedNetwork:
    """What `optimize` gives, and `Runtime.load_network` takes. It holds no device memory."""

    def __init__(
        self,
        network: Network,
        preferences: Sequence[str] | None,
        registry: Registry,
        allocators: Mapping[str, ICustomAllocator],
        options: Options,
    ) -> None:
        if not isinstance(network, Network):
            kind = type(network).__name__
            raise InvalidArgumentError(f"expected a Network, such as read_model gives, not {kind}")
        refuse_if(not network.results, "the network has no outputs; mark one with Network.output")
        settings = Settings.of(options)
        self._recipe = network.snapshot(), preferences, options
        self._registry = registry
        self._outline = Outline(network)
        self._initial_state = [variable.initial for variable in network.variables]
        inputs = reshaped(network.inputs, settings.input_shapes)
        self._is_static = all(tensor.is_static for tensor in inputs.values())
        self._specializer = Specializer(
            Backends(preferences, registry, allocators, settings),
            settings.limits or network.limits,
            registry.evaluator,
            network.source if self._is_static and not settings.input_shapes else "",
        )
        self._known: dict[Hashable, Segment] = {}
        # Arguments like those that a run will probably bring, for loading to prepare for.
        self._likely: list[Tensor] | None = None
        first = self._first_segment([*inputs.values(), *network.arguments[len(inputs) :]])
        if refused := list(self._outline.unimplemented(self._specializer.limits)):
            raise unsupported(refused)

        self.placement: tuple[Placement, ...] = first.placements if first else ()
        self.inputs: dict[str, TensorInfo] = {name: each.info for name, each in inputs.items()}
        self.outputs: dict[str, TensorInfo] = {
            name: each.info for name, each in network.outputs.items()
        }
        if first and first.is_last and self._is_static:
            for (name, info), traced in zip(self.outputs.items(), first.results, strict=False):
                self.outputs[name] = attrs.evolve(info, shape=traced.shape, dtype=traced.dtype)
        elif settings.input_shapes:  # The file's own output shapes may no longer hold.
            for name, info in self.outputs.items():
                unknown = info.shape and (None,) * len(info.shape)
                self.outputs[name] = attrs.evolve(info, shape=unknown)

    def _first_segment(self, arguments: Sequence[Tensor]) -> Segment | None:
        """With unknown sizes, try likely ones, so that what cannot run is refused at once."""
        if not all(tensor.has_rank for tensor in arguments):
            return None
        for size in _TRIAL_SIZES:
            stand_ins = [
                Tensor([size if each is UNKNOWN else each for each in tensor.shape], tensor.dtype)
                for tensor in arguments
            ]
            values = dict(zip(self._outline.arguments, stand_ins, strict=True))
            try:
                segment = self._specializer.segment(self._outline, 0, values)
            except (InvalidArgumentError, LimitError):
                if self._is_static:
                    raise
            else:
                self._known[signature(0, stand_ins)] = segment
                if size == 1 and all(is_known(each.shape[1:]) for each in arguments):
                    self._likely = stand_ins
                return segment
        return None


def reshaped(inputs: Mapping[str, Tensor], shapes: Mapping[str, Shape]) -> dict[str, Tensor]:
    result = dict(inputs)
    for name, shape in shapes.items():
        known = ", ".join(map(repr, inputs))
        refuse_if(name not in inputs, f"input_shapes names {name!r}, but the inputs are {known}")
        wrong_rank = inputs[name].has_rank and inputs[name].rank != len(shape)
        refuse_if(wrong_rank, f"input_shapes gives {list(shape)} for the input {inputs[name]}")
        result[name] = inputs[name].like(shape)
    return result
