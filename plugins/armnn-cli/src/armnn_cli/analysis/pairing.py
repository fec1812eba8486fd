"""Finding, for each layer's result in one session, the same result in another."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from armnn import LayerEvent, Network, Session, ops
from armnn.graph import Array, Node, Tensor

# As ONNX and TFLite name them.
_CONVERSIONS = {"QuantizeLinear", "DequantizeLinear", "QUANTIZE", "DEQUANTIZE"}


class LoadedModel(NamedTuple):
    network: Network
    session: Session
    inputs: Mapping[str, Array]


class LayerResult(NamedTuple):
    event: LayerEvent
    tensor: Tensor
    array: Array
    key: Hashable  # The same in two sessions of one model.
    # What the file may call it, with its shape. A model and its quantised form share one of these.
    names: Sequence[Hashable]


def pair_ports(ours: Collection[str], theirs: Collection[str]) -> list[tuple[str, str]]:
    """By name if the two have the same names, which converters may reorder. Otherwise in order."""
    if set(ours) == set(theirs):
        return [(name, name) for name in ours]
    return list(zip(ours, theirs, strict=True))


def layer_results(model: LoadedModel) -> list[LayerResult]:
    """Fusion changes the nodes but keeps their results, so each is known by the node as placed."""
    events: list[LayerEvent] = []
    model.session.reset_state()
    model.session.run(model.inputs, on_layer=events.append)
    events = [event for event in events if event.op != "Transfer"]
    placed = {tensor: entry for entry in model.session.placement for tensor in entry.node.outputs}
    file = _FileNames(model.network)
    makers = {tensor: placed.get(tensor, each) for each in events for tensor in each.node.outputs}
    # A node of the file may become several here. Only the last makes its result, or fuses it away.
    finals = {
        source: tensor
        for tensor, maker in makers.items()
        if not _only_lays_out(maker.node)
        for source in maker.node.sources
    }
    results = []
    for event in events:
        for tensor, array in zip(event.node.outputs, event.outputs, strict=True):
            maker = makers[tensor]
            key = tensor.name or (maker.name, maker.op), tensor.shape
            is_final = any(finals.get(source) is tensor for source in maker.node.sources[-1:])
            names = [(name, tensor.shape) for name in file.results_of(maker.node) if is_final]
            results.append(LayerResult(event, tensor, array, key, names))
    return results


def _only_lays_out(node: Node) -> bool:
    """Whether it may be there only to change the layout for its namesake."""
    return isinstance(node.op, ops.Transpose | ops.Reshape)


def pair(
    found: Sequence[LayerResult], expected: Sequence[LayerResult]
) -> Iterator[tuple[LayerResult, LayerResult]]:
    by_key: defaultdict[Hashable, list[LayerResult]] = defaultdict(list)
    for result in expected:
        by_key[result.key].append(result)
    counts = Counter(result.key for result in found)
    # A key that comes up several times, as in a loop, pairs off only if it does on both sides.
    pending = {key: iter(each) for key, each in by_key.items() if len(each) == counts[key]}
    by_name = {result.names[0]: result for result in expected if result.names}
    for ours in found:
        if theirs := pending.get(ours.key):
            yield ours, next(theirs)
        else:
            matches = (by_name[name] for name in ours.names if name in by_name)
            if (match := next(matches, None)) and len(by_key[match.key]) == 1:
                yield ours, match


class _FileNames:
    """The names that a model's file gives its results, seen through quantising and dequantising."""

    def __init__(self, network: Network) -> None:
        self._conversions: set[str] = set()
        originals: dict[Tensor, Tensor] = {}
        for node in network.nodes:
            if node.op.label in _CONVERSIONS or isinstance(node.op, ops.Quantize | ops.Dequantize):
                self._conversions.add(node.name)
                originals[node.output] = originals.get(node.inputs[0], node.inputs[0])
        # A quantiser renames an output, and gives its name to the last conversion.
        ports = {old: new.name for new, old in originals.items() if new.name in network.outputs}
        counts = Counter(node.name for node in network.nodes)
        self._names: dict[str, str] = {}  # By the name of the node that makes each.
        for node in network.nodes:
            if len(node.outputs) == 1 and counts[node.name] == 1:
                result = originals.get(node.output, node.output)
                if name := ports.get(result, result.name):
                    self._names[node.name] = name

    def results_of(self, node: Node) -> list[str]:
        """The file's names for what a placed node may compute, likeliest first.

        If it ends in a fused conversion, the layer before that is the other candidate.
        """
        layers = [name for name in node.sources if name not in self._conversions]
        makers = dict.fromkeys([*node.sources[-1:], *layers[-1:]])
        return [self._names[name] for name in makers if name in self._names]
