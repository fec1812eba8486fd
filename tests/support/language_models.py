"""Tiny language models with random weights, and a NumPy model to hold them to."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH, INNER, HEADS, GROUPS, LAYERS, VOCABULARY, END = 64, 96, 4, 2, 2, 258, 257
TEMPLATE = (
    "{% for message in messages %}{{ bos_token }}{{ message.role }}: "
    "{% generation %}{{ message.content }}{% endgeneration %}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{{ bos_token }}assistant: {% endif %}"
)
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
ARCHITECTURES = {
    "llama": {"model_type": "llama", "tie_word_embeddings": True},
    "llama with biases and linear rope": {
        "model_type": "llama",
        "attention_bias": True,
        "mlp_bias": True,
        "rope_scaling": {"type": "linear", "factor": 2.0},
    },
    "llama 3": {
        "model_type": "llama",
        "rope_scaling": {"rope_type": "llama3", "original_max_position_embeddings": 64, **LLAMA3},
    },
    "mistral": {"model_type": "mistral", "sliding_window": 5},
    "qwen2": {
        "model_type": "qwen2",
        "use_sliding_window": True,
        "sliding_window": 4,
        "max_window_layers": 1,
    },
    "qwen3": {"model_type": "qwen3", "head_dim": 24, "sliding_window": 4},
    "smollm3": {"model_type": "smollm3", "no_rope_layers": [1, 0], "pad_token_id": None},
}


def configuration(architecture="llama", **changes):
    sizes = {
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_attention_heads": HEADS,
        "num_key_value_heads": GROUPS,
        "num_hidden_layers": LAYERS,
        "vocab_size": VOCABULARY,
        "max_position_embeddings": 1024,
    }
    others = {"rms_norm_eps": 1e-5, "rope_theta": 500.0, "tie_word_embeddings": False}
    return sizes | others | {"eos_token_id": END} | ARCHITECTURES[architecture] | changes


def random_weights(config):
    random, depth = np.random.default_rng(0), config.get("head_dim", WIDTH // HEADS)
    shapes = {"model.embed_tokens.weight": (VOCABULARY, WIDTH), "model.norm.weight": (WIDTH,)}
    if not config["tie_word_embeddings"]:
        shapes["lm_head.weight"] = (VOCABULARY, WIDTH)
    products = {
        "self_attn.q": (HEADS * depth, WIDTH),
        "self_attn.k": (GROUPS * depth, WIDTH),
        "self_attn.v": (GROUPS * depth, WIDTH),
        "self_attn.o": (WIDTH, HEADS * depth),
        "mlp.gate": (INNER, WIDTH),
        "mlp.up": (INNER, WIDTH),
        "mlp.down": (WIDTH, INNER),
    }
    norms = {"input_layernorm": WIDTH, "post_attention_layernorm": WIDTH}
    if config["model_type"] == "qwen3":
        norms |= {"self_attn.q_norm": depth, "self_attn.k_norm": depth}
    for layer in (f"model.layers.{number}" for number in range(LAYERS)):
        shapes |= {f"{layer}.{name}.weight": (size,) for name, size in norms.items()}
        for index, (name, shape) in enumerate(products.items()):
            shapes[f"{layer}.{name}_proj.weight"] = shape
            if config.get("mlp_bias") or (config["model_type"] == "qwen2" and index < 3):
                shapes[f"{layer}.{name}_proj.bias"] = shape[:1]
    return {
        name: ("norm" in name) + random.standard_normal(shape, np.float32) * np.float32(0.2)
        for name, shape in shapes.items()
    }


def write_model(folder, config, weights=None, shards=1):
    """Without weights, only the other files. The tokens are the bytes, then `<s>` and `</s>`."""
    write_json(folder / "config.json", config)
    write_json(folder / "tokenizer.json", _tokenizer())
    settings = {"chat_template": TEMPLATE, "bos_token": "<s>", "eos_token": {"content": "</s>"}}
    write_json(folder / "tokenizer_config.json", settings)
    if weights and shards == 1:
        save_file(weights, folder / "model.safetensors", {"format": "pt"})
    elif weights:
        places = {name: f"part{index % shards}.safetensors" for index, name in enumerate(weights)}
        write_json(folder / "model.safetensors.index.json", {"weight_map": places})
        for file in set(places.values()):
            save_file(
                {name: weights[name] for name in weights if places[name] == file}, folder / file
            )
    return folder


def write_json(path, value):
    path.write_text(json.dumps(value), "utf-8")


def _tokenizer():
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in visible]
    letters = {chr(byte): byte for byte in visible}
    letters |= {chr(256 + index): byte for index, byte in enumerate(hidden)}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    by_byte = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": 256 + index, "content": content, "special": True, **flags}
            for index, content in enumerate(("<s>", "</s>"))
        ],
        "truncation": {"max_length": 4, "strategy": "LongestFirst", "stride": 0},
        "pre_tokenizer": by_byte,
        "decoder": by_byte,
        "model": {"type": "BPE", "vocab": letters, "merges": []},
    }


def reference_logits(config, weights, tokens):
    """[tokens, vocabulary], in float64, with no cache."""
    kind, count = config["model_type"], len(tokens)

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weights[f"{name}.weight"]

    def linear(x, name):
        return x @ weights[f"{name}_proj.weight"].T + weights.get(f"{name}_proj.bias", 0)

    def attend(x, name, layer):
        q, k, v = (
            linear(x, f"{name}.{each}").reshape(count, heads, -1)
            for each, heads in zip("qkv", (HEADS, GROUPS, GROUPS), strict=True)
        )
        if kind == "qwen3":
            q, k = norm(q, f"{name}.q_norm"), norm(k, f"{name}.k_norm")
        if config.get("no_rope_layers", [1, 1])[layer]:
            q, k = _rotated(config, q), _rotated(config, k)
        k, v = (each.repeat(HEADS // GROUPS, axis=1) for each in (k, v))
        slides = kind == "mistral" or (kind == "qwen2" and layer >= config["max_window_layers"])
        ago = np.arange(count)[:, None] - np.arange(count)
        seen = (ago >= 0) & (ago < (config["sliding_window"] if slides else count))
        scores = np.exp(np.einsum("qhd,khd->hqk", q, k) / np.sqrt(q.shape[2])) * seen
        mixed = np.einsum("hqk,khd->qhd", scores / scores.sum(-1, keepdims=True), v)
        return linear(mixed.reshape(count, -1), f"{name}.o")

    table = weights["model.embed_tokens.weight"]
    x = table[tokens].astype(np.float64)
    for layer in range(LAYERS):
        name = f"model.layers.{layer}"
        x = x + attend(norm(x, f"{name}.input_layernorm"), f"{name}.self_attn", layer)
        normal = norm(x, f"{name}.post_attention_layernorm")
        gate, up = linear(normal, f"{name}.mlp.gate"), linear(normal, f"{name}.mlp.up")
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{name}.mlp.down")
    return norm(x, "model.norm") @ weights.get("lm_head.weight", table).T


def _rotated(config, x):
    half, scaling = x.shape[2] // 2, config.get("rope_scaling", {})
    pace = config["rope_theta"] ** (-np.arange(half) / half)
    kept = np.clip((64 * pace / (2 * np.pi) - 1) / 3, 0, 1) if "rope_type" in scaling else 0
    pace = pace * (kept + (1 - kept) / scaling.get("factor", 1))
    turned = (x[..., :half] + 1j * x[..., half:]) * np.exp(1j * np.c_[: len(x)] * pace)[:, None]
    return np.concatenate([turned.real, turned.imag], axis=2)


def assert_follows(generator, tokens, expected, first, tolerance=1e-4):
    """After a prompt of the `first` tokens, and then after each of the others."""
    ours = [generator.logits(tokens[:count]) for count in range(first, len(tokens) + 1)]
    allowed = tolerance * np.abs(expected).max()
    np.testing.assert_allclose(ours, expected[first - 1 :], rtol=0, atol=allowed)


def some_tokens(count, seed=1):
    return np.random.default_rng(seed).integers(0, 256, count).tolist()
