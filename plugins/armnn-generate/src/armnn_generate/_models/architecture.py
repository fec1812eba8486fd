"""The members of the Llama family, and how they differ."""

from collections.abc import Sequence

from armnn import UnsupportedError
from armnn_generate._models import rope
from armnn_generate._models.config import Config

_FAMILY = ("llama", "mistral", "qwen2", "qwen3", "smollm3")
# The defaults of `transformers`.
_USUAL_WINDOW = 4096
_USUAL_FULL_LAYERS = 28
_QWEN3_HEAD_SIZE = 128
# Real heads have up to 256 features. The rotary table is made before any weight's shape is checked,
# so a damaged size must be caught here.
_LARGEST_HEAD = 2**16


class Architecture:
    """What the configuration says. Making one refuses whatever we could not build."""

    def __init__(self, config: Config) -> None:
        self.kind = config.get("model_type")
        self._require(config, "model_type", _FAMILY)
        self._require(config, "hidden_act", ("silu", "swish"), "silu")
        if config.get("quantization_config"):
            raise UnsupportedError(
                f"{config.source} is quantised for another library; use the float model with bits=4"
            )
        self.vocabulary, self.layers = config.vocabulary, config.size("num_hidden_layers")
        self.width = config.size("hidden_size")
        self.intermediate_size = config.size("intermediate_size")
        self.heads = config.size("num_attention_heads")
        self.key_value_heads = config.size("num_key_value_heads", self.heads)
        usual_size = _QWEN3_HEAD_SIZE if self.kind == "qwen3" else self.width // self.heads
        self.head_size = config.size("head_dim", usual_size)
        if self.head_size > _LARGEST_HEAD:
            raise config.wrong("the size of a head", self.head_size, f"at most {_LARGEST_HEAD}")
        self.epsilon = config.number("rms_norm_eps", config.get("rms_norm_eps", 1e-6))
        self.is_tied = bool(config.get("tie_word_embeddings", self.kind == "smollm3"))
        self.frequencies = rope.frequencies(config, self.head_size)
        self._config = config

    def window(self, layer: int) -> int:
        """How many tokens a layer looks at, or 0 for all."""
        config = self._config
        if self.kind == "mistral":
            slides = True
        elif self.kind == "llama" or not config.get("use_sliding_window"):
            slides = False
        elif "layer_types" in config:
            slides = self._entry("layer_types", layer) == "sliding_attention"
        elif self.kind == "smollm3":
            slides = not self.rotates(layer)
        else:
            slides = layer >= config.get("max_window_layers", _USUAL_FULL_LAYERS)
        is_off = "sliding_window" in config and not config.get("sliding_window")
        return config.size("sliding_window", _USUAL_WINDOW) if slides and not is_off else 0

    def rotates(self, layer: int) -> bool:
        if self.kind != "smollm3":
            return True
        if self._config.get("no_rope_layers"):
            return bool(self._entry("no_rope_layers", layer))
        return (layer + 1) % self._config.size("no_rope_layer_interval", 4) != 0

    def _entry(self, name: str, layer: int) -> object:
        entries = self._config.get(name)
        if not isinstance(entries, list) or len(entries) < self.layers:
            raise self._config.wrong(name, entries, "a list with an entry for each layer")
        return entries[layer]

    @staticmethod
    def _require(config: Config, name: str, known: Sequence[str], default: str = "") -> None:
        if (value := config.get(name, default)) not in known:
            raise UnsupportedError(
                f"{config.source} has the {name} {value!r}, and from safetensors we build only "
                f"{', '.join(known)}; export the model to ONNX"
            )
