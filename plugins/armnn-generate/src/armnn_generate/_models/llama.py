"""The Llama family, built from its configuration and weights."""

from collections.abc import Sequence

import numpy as np

from armnn import Limits, Network, ops
from armnn.graph import Array, Constant, Tensor
from armnn_generate._models.architecture import Architecture
from armnn_generate._models.checkpoint import Checkpoint
from armnn_generate._models.model import LOGITS, TOKENS, Model, add_cache, last_token, widened
from armnn_generate._models.rounding import rounded


def build(
    architecture: Architecture, checkpoint: Checkpoint, bits: int | None, limits: Limits | None
) -> Model:
    def feeds(tokens: Sequence[int], start: int, capacity: int) -> dict[str, Array]:
        positions = np.arange(start, start + len(tokens), dtype=np.float32)
        angles = positions[None, :, None] * architecture.frequencies
        return {
            "tokens": np.array([tokens], np.int32),
            "start": np.array([start], np.int32),
            "cos": np.cos(angles),
            "sin": np.sin(angles),
        }

    return Model(_Builder(architecture, checkpoint, bits, limits).network, feeds)


class _Builder:
    def __init__(
        self, shape: Architecture, checkpoint: Checkpoint, bits: int | None, limits: Limits | None
    ) -> None:
        self._shape, self._checkpoint, self._bits = shape, checkpoint, bits
        self.network = net = Network(limits=limits)
        tokens = net.input("tokens", (1, TOKENS), np.int32)
        self._start = net.input("start", (1,), np.int32)
        self._rotation = [net.input(name, (1, TOKENS, shape.depth)) for name in ("cos", "sin")]

        table = checkpoint.constant("model.embed_tokens.weight", (shape.vocabulary, shape.width))
        x = self._embed(tokens, table)
        for layer in range(shape.layers):
            name = f"model.layers.{layer}"
            attended = self._attend(self._norm(x, f"{name}.input_layernorm"), layer)
            x = net.add(x, attended)
            normal = self._norm(x, f"{name}.post_attention_layernorm")
            x = net.add(x, self._feed_forward(normal, f"{name}.mlp"))
        last = self._norm(last_token(net, x), "model.norm")
        if not shape.is_tied:
            table = checkpoint.constant("lm_head.weight", table.shape)
        net.output(LOGITS, self._product(last, table, np.zeros(shape.vocabulary), "lm_head"))

    def _attend(self, x: Tensor, layer: int) -> Tensor:
        net, shape, name = self.network, self._shape, f"model.layers.{layer}.self_attn"
        sizes = [heads * shape.depth for heads in (shape.heads, shape.groups, shape.groups)]
        projections = dict(zip((f"{name}.{each}_proj" for each in "qkv"), sizes, strict=True))
        query, key, value = net.split(self._linear(x, projections), sizes, axis=2)
        if shape.kind == "qwen3":
            query = self._norm_each_head(query, f"{name}.q_norm")
            key = self._norm_each_head(key, f"{name}.k_norm")
        if shape.rotates(layer):
            query = net.apply(ops.RotaryEmbedding(shape.heads), query, *self._rotation)
            key = net.apply(ops.RotaryEmbedding(shape.groups), key, *self._rotation)
        keys, values = self._remember(key, f"{name}.keys"), self._remember(value, f"{name}.values")
        op = ops.GroupedAttention(
            shape.heads, shape.depth**-0.5, causal=True, window=shape.window(layer)
        )
        mixed = net.apply(op, query, keys, values, self._start, name=name)
        return self._linear(mixed, {f"{name}.o_proj": shape.width})

    def _remember(self, new: Tensor, name: str) -> Tensor:
        cache = add_cache(self.network, name, self._shape.groups, self._shape.depth, np.float32)
        updated = self.network.apply(ops.CacheUpdate(), cache, new, self._start, name=name)
        self.network.assign(cache, updated)
        return updated

    def _feed_forward(self, x: Tensor, name: str) -> Tensor:
        net, shape = self.network, self._shape
        gate, up = (
            self._linear(x, {f"{name}.{each}_proj": shape.inner}) for each in ("gate", "up")
        )
        gated = net.multiply(net.multiply(gate, net.sigmoid(gate)), up)
        return self._linear(gated, {f"{name}.down_proj": shape.width})

    def _norm(self, x: Tensor, name: str) -> Tensor:
        gain = self._floats(self._checkpoint.constant(f"{name}.weight", x.shape[-1:]))
        return self.network.apply(ops.RmsNorm(self._shape.epsilon), x, gain, name=name)

    def _norm_each_head(self, x: Tensor, name: str) -> Tensor:
        width, depth = x.shape[2], self._shape.depth
        normal = self._norm(self.network.reshape(x, (1, -1, width // depth, depth)), name)
        return self.network.reshape(normal, (1, -1, width))

    def _linear(self, x: Tensor, outputs: dict[str, int]) -> Tensor:
        """Layers of these names and sizes as one product, with their results side by side."""
        stored, depth = self._checkpoint, x.shape[-1]
        parts = [stored.constant(f"{name}.weight", (n, depth)) for name, n in outputs.items()]
        biases = [
            stored.constant(f"{name}.bias", (n,)).read()
            if f"{name}.bias" in stored
            else np.zeros(n)
            for name, n in outputs.items()
        ]
        shape, dtype = (sum(outputs.values()), depth), np.result_type(*(p.dtype for p in parts))
        weights = Constant.derived("stack", shape, dtype, lambda *each: np.vstack(each), *parts)
        return self._product(x, weights, np.concatenate(biases), "+".join(outputs))

    def _product(self, x: Tensor, weights: Constant, bias: Array, name: str) -> Tensor:
        net = self.network
        if self._bits is None:
            return net.fully_connected(x, self._floats(weights), bias, name=name)
        coding, matrix = rounded(net, weights, self._bits)
        op = ops.BlockFullyConnected(coding, may_round=True)
        return net.apply(op, x, *matrix, net.constant(bias, np.float32), name=name)

    def _embed(self, tokens: Tensor, table: Constant) -> Tensor:
        if self._bits is None:
            return self.network.apply(ops.Gather(), self._floats(table), tokens, name="embed")
        coding, matrix = rounded(self.network, table, self._bits)
        return self.network.apply(ops.BlockGather(coding), tokens, *matrix, name="embed")

    def _floats(self, constant: Constant) -> Tensor:
        return widened(self.network, self.network.constant(constant))
