"""ONNX decoders, rewired so that their `past` and `present` become a cache that stays in place."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import attrs
import numpy as np

import armnn
from armnn import Network, UnsupportedError, ops
from armnn.graph import Array, Node, Tensor
from armnn.network import Macro
from armnn_generate._folder import Folder
from armnn_generate._models.config import Config
from armnn_generate._models.model import (
    CACHE_AXIS,
    CAPACITY,
    LOGITS,
    TOKENS,
    LanguageModel,
    add_cache,
    expand,
    last_token,
    part,
    widened,
)

_FILES = ("model.onnx", "onnx/model.onnx")
_PAST, _PRESENT = "past_key_values.", "present."
_IDS, _MASK, _POSITIONS, _START = "input_ids", "attention_mask", "position_ids", "start"

_SHARES_ITS_CACHE = "com.microsoft::GroupQueryAttention"
_PRODUCTS = ("MatMul", "com.microsoft::MatMulNBits", "com.microsoft::MatMulBnb4")
_TOKEN_BY_TOKEN = ("Add", "Cast", "Div", "Identity", "Mul", "Tanh")
_CHOOSING_A_TYPE = ("Cast", "ConstantOfShape", "If")


def file_name(folder: Folder, config: Config) -> str | None:
    names = [folder.chosen] if folder.chosen else [str(config.get("filename", _FILES[0])), *_FILES]
    return next(filter(folder.has, names), None)


def _fetch(folder: Folder, name: str) -> Path:
    """Asking for a file's external weights, by their usual names, downloads them too."""
    if (path := folder.find(name)) is None:
        raise folder.missing(name)
    folder.find(f"{name}.data")
    shard, numbers = f"{name}_data", itertools.count(1)
    while folder.find(shard):
        shard = f"{name}_data_{next(numbers)}"
    return path


def build(folder: Folder, name: str, config: Config, limits: armnn.Limits | None) -> LanguageModel:
    path = _fetch(folder, name)
    original = armnn.read_model(path, limits=limits)
    pasts = {name: past for name, past in original.inputs.items() if name.startswith(_PAST)}
    presents = {name: _PRESENT + name.removeprefix(_PAST) for name in pasts}
    unexpected = set(original.inputs) - {_IDS, _MASK, _POSITIONS, *pasts}
    lacking = {_IDS, LOGITS, *presents.values()} - {*original.inputs, *original.outputs}
    if unexpected or lacking or not pasts:
        if unexpected:
            cause = f"takes {min(unexpected)}"
        else:
            cause = f"has no {min(lacking, default='past')}"
        raise UnsupportedError(
            f"{path} {cause}, so it is no decoder with a cache; export it with Optimum's task "
            "text-generation-with-past, or with ONNX Runtime GenAI's builder"
        )
    present_of = {past: original.outputs[presents[name]] for name, past in pasts.items()}
    rewired = _RewiredDecoder(original, config, present_of)
    dtypes = {name: tensor.dtype for name, tensor in rewired.network.inputs.items()}

    def feeds(tokens: Sequence[int], start: int, capacity: int) -> dict[str, Array]:
        stop = start + len(tokens)
        mask = np.arange(capacity if rewired.shares_caches else stop) < stop
        rows = {_IDS: tokens, _MASK: mask, _POSITIONS: range(start, stop), _START: start}
        return {name: np.array([rows[name]], dtype) for name, dtype in dtypes.items()}

    return LanguageModel(rewired.network, feeds)


class _RewiredDecoder:
    """A copy of a decoder that keeps its own cache, and gives the last token's logits alone.

    `GroupQueryAttention` updates a cache that has room to spare, so it is simply given one. For any
    other spelling the cache lies token by token, and `past` and `present` are views of its start.
    """

    def __init__(self, original: Network, config: Config, presents: dict[Tensor, Tensor]) -> None:
        self.network = net = Network(limits=original.limits)
        net.source = original.source
        makers = {tensor: node for node in original.nodes for tensor in node.outputs}
        presents = {past: _before_casts(present, makers) for past, present in presents.items()}
        labels = {makers[each].op.label if each in makers else "" for each in presents.values()}
        self.shares_caches = labels == {_SHARES_ITS_CACHE}
        self._copies: dict[Tensor, Tensor] = {}
        self._views: dict[Tensor, _CacheView] = {}
        total = CAPACITY if self.shares_caches else "total"
        for name, length in ((_IDS, TOKENS), (_MASK, total), (_POSITIONS, TOKENS)):
            if tensor := original.inputs.get(name):
                self._copies[tensor] = net.input(name, (1, length), tensor.dtype)
        if not self.shares_caches:
            net.input(_START, (1,), np.int32)
            if _MASK not in net.inputs:
                net.input(_MASK, (1, total), np.int64)
        caches = {present: self._add_cache(past, config) for past, present in presents.items()}

        logits = original.outputs[LOGITS]
        head = _head(logits, makers, _varying(original.nodes, original.inputs.values()))
        for node in original.nodes:
            copy = self._copy(node, on_last_token=node is head)
            for present in filter(caches.__contains__, node.outputs):
                appends = node.op.label == "Concat" and len(node.inputs) == 2
                appends = appends and _before_casts(node.inputs[0], makers) in presents
                self._update(caches[present], present, copy.inputs[1] if appends else present)
        net.output(LOGITS, last_token(net, self._copies.get(logits, logits)))

    def _copy(self, node: Node, on_last_token: bool) -> Node:
        """Float16 becomes float32 wherever it starts, or each run would convert the whole cache."""
        net, label = self.network, node.op.label
        for tensor in node.inputs:
            if tensor.is_constant and tensor not in self._copies:
                self._copies[tensor] = widened(net, tensor)
        copy = node.substitute(self._copies)
        if label == "Identity":  # An output's would insist on the type that the file declares.
            self._copies[node.outputs[0]] = copy.inputs[0]
            return copy
        if on_last_token:
            copy = attrs.evolve(copy, inputs=(last_token(net, copy.inputs[0]), *copy.inputs[1:]))
        net.append(copy)
        if label in _CHOOSING_A_TYPE:
            for result in node.outputs:
                exact = copy.inputs[0] if label == "Cast" else result
                self._copies[result] = expand(net, _Widened(), result, exact)
        return copy

    def _add_cache(self, past: Tensor, config: Config) -> Tensor:
        net, declared = self.network, past.info.shape
        if declared is None or len(declared) != 4:
            raise UnsupportedError(f"{past} must be [batch, heads, tokens, features]; export again")
        heads = declared[1] or config.size("num_key_value_heads")
        depth = declared[3] or config.size("head_size" if "head_size" in config else "head_dim")
        dtype = np.promote_types(past.dtype, np.float32)
        if self.shares_caches:
            self._copies[past] = cache = add_cache(net, past.name, heads, depth, dtype)
        else:
            cache = add_cache(net, past.name, 1, heads * depth, dtype)
            lengths = net.inputs[_MASK], net.inputs[_IDS]
            self._views[cache] = _CacheView(heads)
            self._copies[past] = expand(net, self._views[cache], cache, *lengths)
        return cache

    def _update(self, cache: Tensor, present: Tensor, new: Tensor) -> None:
        """`new` ends with the entries of this run's tokens."""
        net = self.network
        if self.shares_caches:
            updated = present
        else:
            updated = expand(net, _CacheWrite(), cache, new, net.inputs[_IDS], net.inputs[_START])
            self._copies[present] = expand(net, self._views[cache], updated, net.inputs[_MASK])
        net.assign(cache, updated)


def _before_casts(tensor: Tensor, makers: dict[Tensor, Node]) -> Tensor:
    while tensor in makers and makers[tensor].op.label in ("Cast", "Identity"):
        (tensor,) = makers[tensor].inputs
    return tensor


def _varying(nodes: Sequence[Node], inputs: Iterable[Tensor]) -> set[Tensor]:
    """The tensors that depend on an input."""
    varying = set(inputs)
    for node in nodes:
        if not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
    return varying


def _head(logits: Tensor, makers: dict[Tensor, Node], varying: set[Tensor]) -> Node | None:
    """The product that the logits come from, if all that follows it treats each token alone."""
    while node := makers.get(logits):
        sources = [tensor for tensor in node.inputs if tensor in varying]
        if node.op.label in _PRODUCTS and sources == [node.inputs[0]]:
            return node
        if node.op.label not in _TOKEN_BY_TOKEN or len(sources) != 1:
            return None
        (logits,) = sources
    return None


@attrs.frozen
class _Widened(Macro):
    """result, exact -> `result`, unless that turns out to be float16: then `exact` as float32."""

    takes_open_sizes = True

    def expand(self, network: Network, *inputs: Tensor) -> Tensor:
        result, exact = inputs
        return network.apply(ops.Cast(np.float32), exact) if result.dtype == np.float16 else result


@attrs.frozen
class _CacheView(Macro):
    """cache, mask, optionally tokens -> the cache's first entries, [1, heads, count, features].

    The count is the mask's length, which gives `present`. Less the tokens', it gives `past`.
    """

    takes_open_sizes = True

    heads: int

    def expand(self, network: Network, *inputs: Tensor) -> Tensor:
        cache, mask, *tokens = inputs
        count = mask.shape[1] - sum(each.shape[1] for each in tokens)
        entries = part(network, cache, CACHE_AXIS, 0, count)
        by_token = network.reshape(entries, (1, count, self.heads, cache.shape[3] // self.heads))
        return network.transpose(by_token, (0, 2, 1, 3))


@attrs.frozen
class _CacheWrite(Macro):
    """cache, entries by head, tokens, start -> the cache, with the last entries at `start`."""

    takes_open_sizes = True

    def expand(self, network: Network, *inputs: Tensor) -> Tensor:
        cache, entries, tokens, start = inputs
        count, length = tokens.shape[1], entries.shape[CACHE_AXIS]
        new = part(network, entries, CACHE_AXIS, length - count, length)
        by_token = network.reshape(network.transpose(new, (0, 2, 1, 3)), (1, count, cache.shape[3]))
        return network.apply(ops.CacheUpdate(), cache, by_token, start)
