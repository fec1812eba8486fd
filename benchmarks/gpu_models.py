"""The GPU benchmark's models, as PyTorch modules and as ONNX files."""

import types
import warnings
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import timm
import torch
import torchvision
from onnxruntime import quantization
from torch import nn

from armnn.graph import Array

MINILM = "minilm"
_TOKENS, _WORDS, _WIDTH, _HEADS, _LAYERS = 128, 30522, 384, 12, 6


@attrs.frozen
class Model:
    architecture: str
    module: Any
    file: Path
    folder: Path

    @classmethod
    def named(cls, name: str, folder: Path) -> "Model":
        """An architecture, to export into `folder`, or a file whose name starts with one."""
        known = [MINILM, *timm.list_models(), *torchvision.models.list_models(torchvision.models)]
        architecture = max((x for x in known if Path(name).name.startswith(x)), key=len, default="")
        if not architecture:
            raise SystemExit(f"{name} must start with {MINILM} or a name from timm or torchvision")
        torch.manual_seed(0)
        module = _MiniLM().eval() if architecture == MINILM else _classifier(architecture)
        if name != architecture:
            return cls(architecture, module, Path(name), folder)
        model = cls(architecture, module, folder / f"{name}.onnx", folder)
        model._export()
        return model

    def inputs(self, batch: int) -> list[Array]:
        random = np.random.default_rng(0)
        if self.architecture != MINILM:
            return [random.standard_normal((batch, 3, 224, 224), np.float32)]
        words = random.integers(_WORDS, size=(batch, _TOKENS))
        mask = np.arange(_TOKENS) < random.integers(_TOKENS // 2, _TOKENS, size=(batch, 1))
        return [words, mask.astype(np.int64), np.zeros_like(words)]

    @property
    def has_batch_norms(self) -> bool:
        return any(type(each) is nn.BatchNorm2d for each in self.module.modules())

    def quantized(self) -> Path:
        """An int8 copy of the file in ONNX Runtime's QDQ form, with a scale for each channel."""
        samples = iter([{f"input{index}": x for index, x in enumerate(self.inputs(2))}])
        reader = types.SimpleNamespace(get_next=lambda: next(samples, None))
        file = self.folder / f"{self.architecture}_int8.onnx"
        quantization.quantize_static(self.file, file, reader, per_channel=True)
        return file

    def _export(self) -> None:
        examples = tuple(map(torch.from_numpy, self.inputs(2)))
        axes = {f"input{index}": {0: "batch"} for index in range(len(examples))}
        with warnings.catch_warnings(action="ignore"):
            options = {"input_names": list(axes), "dynamic_axes": axes, "opset_version": 17}
            torch.onnx.export(self.module, examples, self.file, dynamo=False, **options)


def _classifier(architecture: str) -> Any:
    """Random weights, scaled so that activations neither fade nor grow, as with trained ones."""

    def calibrate(norm: Any, inputs: Any) -> None:
        norm.running_var.fill_(inputs[0].square().mean())
        norm.weight.fill_(1)
        norm.bias.normal_(std=0.1)

    create = timm.create_model if timm.is_model(architecture) else torchvision.models.get_model
    module = create(architecture).eval().requires_grad_(False)
    for each in module.modules():
        if isinstance(each, nn.Linear) and not each.weight.any():  # It would hide every error.
            each.reset_parameters()
    norms = (each for each in module.modules() if isinstance(each, nn.BatchNorm2d))
    hooks = [norm.register_forward_pre_hook(calibrate) for norm in norms]
    module(torch.randn(1, 3, 224, 224))
    for hook in hooks:
        hook.remove()
    return module


class _EncoderLayer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(_WIDTH, _WIDTH) for _ in range(3))
        self.mix = nn.Linear(_WIDTH, _WIDTH)
        wide = 4 * _WIDTH
        self.feed = nn.Sequential(nn.Linear(_WIDTH, wide), nn.GELU(), nn.Linear(wide, _WIDTH))
        self.norms = nn.ModuleList(nn.LayerNorm(_WIDTH) for _ in range(2))

    def forward(self, x: Any, mask: Any) -> Any:
        by_head = (-1, _TOKENS, _HEADS, _WIDTH // _HEADS)
        heads = (project(x).view(by_head).transpose(1, 2) for project in self.projections)
        attended = nn.functional.scaled_dot_product_attention(*heads, mask)
        x = self.norms[0](x + self.mix(attended.transpose(1, 2).reshape(-1, _TOKENS, _WIDTH)))
        return self.norms[1](x + self.feed(x))


class _MiniLM(nn.Module):  # type: ignore[misc]
    """The layers of all-MiniLM-L6-v2, with nothing that would stop a CUDA graph's capture."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.kinds = nn.Embedding(_WORDS, _WIDTH), nn.Embedding(2, _WIDTH)
        self.positions = nn.Parameter(torch.randn(_TOKENS, _WIDTH))
        self.norm = nn.LayerNorm(_WIDTH)
        self.layers = nn.ModuleList(_EncoderLayer() for _ in range(_LAYERS))

    def forward(self, words: Any, present: Any, kinds: Any) -> Any:
        x = self.norm(self.words(words) + self.kinds(kinds) + self.positions)
        mask = (1 - present[:, None, None].to(x.dtype)) * -10000
        for layer in self.layers:
            x = layer(x, mask)
        return x
