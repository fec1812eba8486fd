"""The Llama family, built from its configuration and weights."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from armnn import Limits, Network, ops
from armnn.graph import Array, Constant, Tensor
from armnn_generate._models.architecture import Architecture
from armnn_generate._models.checkpoint import Checkpoint
from armnn_generate._models.model import (
    LOGITS,
    TOKENS,
    LanguageModel,
    add_cache,
    last_token,
    widened,
)
from armnn_generate._models.rounding import rounded

_EMBEDDING = "model.embed_tokens"


def build(
    architecture: Architecture, checkpoint: Checkpoint, bits: int | None, limits: Limits | None
) -> LanguageModel:
    def feeds(tokens: Sequence[int], start: int, capacity: int) -> dict[str, Array]:
        positions = np.arange(start, start + len(tokens), dtype=np.float32)
        angles = positions[None, :, None] * architecture.frequencies
        return {
            "tokens": np.array([tokens], np.int32),
            "start": np.array([start], np.int32),
            "cos": np.cos(angles),
            "sin": np.sin(angles),
        }

    return LanguageModel(_LlamaBuilder(architecture, checkpoint, bits, limits).network, feeds)


class _LlamaBuilder:
    def __init__(
        self,
        architecture: Architecture,
        checkpoint: Checkpoint,
        bits: int | None,
        limits: Limits | None,
    ) -> None:
        self._architecture = architecture
        self._checkpoint, self._bits = checkpoint, bits
        self.network = net = Network(limits=limits)
        tokens = net.input("tokens", (1, TOKENS), np.int32)
        self._start = net.input("start", (1,), np.int32)
        self._rotation = [
            net.input(name, (1, TOKENS, architecture.head_size)) for name in ("cos", "sin")
        ]

        x = self._embed(tokens)
        for layer in range(architecture.layers):
            name = f"model.layers.{layer}"
            attended = self._attend(self._norm(x, f"{name}.input_layernorm"), layer)
            x = net.add(x, attended)
            normal = self._norm(x, f"{name}.post_attention_layernorm")
            x = net.add(x, self._feed_forward(normal, f"{name}.mlp"))
        last = self._norm(last_token(net, x), "model.norm")
        head = _EMBEDDING if architecture.is_tied else "lm_head"
        net.output(LOGITS, self._linear(last, {head: architecture.vocabulary}))

    def _attend(self, x: Tensor, layer: int) -> Tensor:
        net, architecture = self.network, self._architecture
        name = f"model.layers.{layer}.self_attn"
        query_size = architecture.heads * architecture.head_size
        key_size = architecture.key_value_heads * architecture.head_size
        sizes = [query_size, key_size, key_size]
        projections = dict(zip((f"{name}.{each}_proj" for each in "qkv"), sizes, strict=True))
        query, key, value = net.split(self._linear(x, projections), sizes, axis=2)
        if architecture.kind == "qwen3":
            query = self._norm_each_head(query, f"{name}.q_norm")
            key = self._norm_each_head(key, f"{name}.k_norm")
        if architecture.rotates(layer):
            query = net.apply(ops.RotaryEmbedding(architecture.heads), query, *self._rotation)
            key = net.apply(ops.RotaryEmbedding(architecture.key_value_heads), key, *self._rotation)
        keys = self._remember(key, f"{name}.keys")
        values = self._remember(value, f"{name}.values")
        op = ops.GroupedAttention(
            architecture.heads,
            architecture.head_size**-0.5,
            causal=True,
            window=architecture.window(layer),
        )
        mixed = net.apply(op, query, keys, values, self._start, name=name)
        return self._linear(mixed, {f"{name}.o_proj": architecture.width})

    def _remember(self, new: Tensor, name: str) -> Tensor:
        heads, size = self._architecture.key_value_heads, self._architecture.head_size
        cache = add_cache(self.network, name, heads, size, np.float32)
        updated = self.network.apply(ops.CacheUpdate(), cache, new, self._start, name=name)
        self.network.assign(cache, updated)
        return updated

    def _feed_forward(self, x: Tensor, name: str) -> Tensor:
        net, architecture = self.network, self._architecture
        gate = self._linear(x, {f"{name}.gate_proj": architecture.intermediate_size})
        up = self._linear(x, {f"{name}.up_proj": architecture.intermediate_size})
        gated = net.multiply(net.multiply(gate, net.sigmoid(gate)), up)
        return self._linear(gated, {f"{name}.down_proj": architecture.width})

    def _norm(self, x: Tensor, name: str) -> Tensor:
        gain = self._floats(self._checkpoint.constant(f"{name}.weight", x.shape[-1:]))
        return self.network.apply(ops.RmsNorm(self._architecture.epsilon), x, gain, name=name)

    def _norm_each_head(self, x: Tensor, name: str) -> Tensor:
        width, depth = x.shape[2], self._architecture.head_size
        normal = self._norm(self.network.reshape(x, (1, -1, width // depth, depth)), name)
        return self.network.reshape(normal, (1, -1, width))

    def _linear(self, x: Tensor, outputs: dict[str, int]) -> Tensor:
        """Layers of these names and sizes as one product, with their results side by side."""
        net, stored, name = self.network, self._checkpoint, "+".join(outputs)
        weights = self._stacked(outputs, x.shape[-1])
        bias = np.concatenate([self._bias(each, size) for each, size in outputs.items()])
        if self._bits is None:
            return net.fully_connected(x, self._floats(weights), bias, name=name)
        coding, matrix = rounded(net, weights, partial(stored.slabs, _weights(outputs)), self._bits)
        op = ops.BlockFullyConnected(coding, may_round=True)
        return net.apply(op, x, *matrix, net.constant(bias, np.float32), name=name)

    def _embed(self, tokens: Tensor) -> Tensor:
        net, architecture = self.network, self._architecture
        table = self._stacked({_EMBEDDING: architecture.vocabulary}, architecture.width)
        if self._bits is None:
            return net.apply(ops.Gather(), self._floats(table), tokens, name="embed")
        slabs = partial(self._checkpoint.slabs, _weights([_EMBEDDING]))
        coding, matrix = rounded(net, table, slabs, self._bits)
        return net.apply(ops.BlockGather(coding), tokens, *matrix, name="embed")

    def _stacked(self, outputs: dict[str, int], depth: int) -> Constant:
        shapes = [(size, depth) for size in outputs.values()]
        parts = list(map(self._checkpoint.constant, _weights(outputs), shapes))
        if len(parts) == 1:
            return parts[0]
        shape = (sum(outputs.values()), depth)
        dtype = np.result_type(*(part.dtype for part in parts))
        return Constant.derived("stack", shape, dtype, lambda *each: np.vstack(each), *parts)

    def _bias(self, layer: str, size: int) -> Array:
        name, stored = f"{layer}.bias", self._checkpoint
        return stored.constant(name, (size,)).read() if name in stored else np.zeros(size)

    def _floats(self, constant: Constant) -> Tensor:
        return widened(self.network, self.network.constant(constant))


def _weights(layers: Iterable[str]) -> list[str]:
    return [f"{layer}.weight" for layer in layers]
