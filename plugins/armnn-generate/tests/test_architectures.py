"""Safetensors of each architecture, against a NumPy model and, if installed, the original."""

import ml_dtypes
import numpy as np
import pytest

from armnn_generate import Generator
from support.language_models import (
    ARCHITECTURES,
    assert_follows,
    configuration,
    random_weights,
    reference_logits,
    some_tokens,
    write_model,
)

TOKENS = some_tokens(14)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_against_numpy(architecture, tmp_path):
    config = configuration(architecture)
    weights = random_weights(config)
    with Generator(write_model(tmp_path, config, weights), ["CpuRef"]) as generator:
        assert_follows(generator, TOKENS, reference_logits(config, weights, TOKENS), first=11)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_against_transformers(architecture, tmp_path):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    config = configuration(architecture)
    written = write_model(tmp_path, config, random_weights(config))
    original = transformers.AutoModelForCausalLM.from_pretrained(written, dtype=torch.float32)
    expected = original(torch.tensor([TOKENS])).logits[0].detach().numpy()
    original.save_pretrained(tmp_path / "saved")  # It words the configuration in its own way.
    for folder in (written, tmp_path / "saved"):
        with Generator(folder, ["CpuRef"]) as generator:
            assert_follows(generator, TOKENS, expected, first=11)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_shards_of_16_bits(dtype, tmp_path):
    config = configuration("qwen2")
    stored = {name: each.astype(dtype) for name, each in random_weights(config).items()}
    expected = reference_logits(config, {n: w.astype(float) for n, w in stored.items()}, TOKENS)
    with Generator(write_model(tmp_path, config, stored, shards=3), ["CpuRef"]) as generator:
        assert_follows(generator, TOKENS, expected, first=13)
    with Generator(tmp_path, ["CpuRef"], bits=8) as generator:
        assert_follows(generator, TOKENS, expected, first=13, tolerance=0.08)


@pytest.mark.parametrize("bits", [4, 8])
def test_weights_on_the_grid_survive_rounding(bits, tmp_path, monkeypatch):
    monkeypatch.setattr("armnn_generate._models.checkpoint._SLAB", 3000)
    config, random = configuration(), np.random.default_rng(0)
    weights, middle = random_weights(config), 2 ** (bits - 1)
    for name, matrix in weights.items():
        if matrix.ndim == 2:
            levels = random.integers(1 - middle, middle, matrix.shape)
            levels[:, 5::32] = -middle
            scales = random.choice([0.5, -0.25], (len(matrix), 1)) / middle
            weights[name] = (levels * scales).astype(np.float32)
    with Generator(write_model(tmp_path, config, weights), ["CpuRef"], bits=bits) as generator:
        assert_follows(generator, TOKENS, reference_logits(config, weights, TOKENS), first=13)
        assert generator.session.memory.weights_bytes < (bits + 2) / 8 * sum(
            map(np.size, weights.values())
        )


def test_on_cpuacc_alone_in_8_bits(tmp_path):
    pytest.importorskip("armnn_cpuacc")
    config = configuration()
    weights = random_weights(config)
    with Generator(write_model(tmp_path, config, weights), ["CpuAcc"], bits=8) as generator:
        expected = reference_logits(config, weights, TOKENS)
        assert_follows(generator, TOKENS, expected, first=11, tolerance=0.08)
