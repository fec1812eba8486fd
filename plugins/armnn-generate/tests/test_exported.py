"""ONNX decoders of each spelling, against ONNX Runtime on the whole sequence at once."""

import numpy as np
import onnx
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16

from armnn import InvalidArgumentError, UnsupportedError
from armnn_generate import Generator
from support.language_models import (
    VOCABULARY,
    assert_follows,
    configuration,
    some_tokens,
    write_json,
    write_model,
)
from support.onnx_builder import OnnxGraph, run_oracle

TOKENS, HEADS, DEPTH = some_tokens(9), 2, 16
WIDTH = HEADS * DEPTH
MICROSOFT = {"domain": "com.microsoft"}


def spelt_out(g, query, key, value, pasts, mask, positions):
    def by_head(x):
        return g.Transpose(g.Reshape(x, [0, 0, HEADS, DEPTH]), perm=[0, 2, 1, 3])

    keys, values = (
        g.Concat(p, by_head(x), axis=-2) for p, x in zip(pasts, (key, value), strict=True)
    )
    scores = g.Mul(g.MatMul(by_head(query), g.Transpose(keys, perm=[0, 1, 3, 2])), 0.25)
    seen = g.LessOrEqual(g.Sub(g.CumSum(mask, 1), 1), g.Unsqueeze(positions, [2]))
    weights = g.Softmax(g.Add(scores, g.Where(g.Unsqueeze(seen, [1]), 0.0, -1e30)))
    mixed = g.Transpose(g.MatMul(weights, values), perm=[0, 2, 1, 3])
    return g.Reshape(mixed, [0, 0, WIDTH]), keys, values


def unknown_spelling(g, *inputs):
    mixed, *presents = spelt_out(g, *inputs)
    return mixed, *(g.Neg(g.Neg(each)) for each in presents)


def group_query(g, query, key, value, pasts, mask, positions):
    last = g.Cast(g.Sub(g.ReduceSum(mask, [1], keepdims=0), 1), to=onnx.TensorProto.INT32)
    total = g.Cast(g.Gather(g.Shape(mask), 1), to=onnx.TensorProto.INT32)
    heads = {"num_heads": HEADS, "kv_num_heads": HEADS, **MICROSOFT}
    return g.GroupQueryAttention(query, key, value, *pasts, last, total, outputs=3, **heads)


def write_decoder(path, attention, extra_input=None):
    """Returns its logits for `TOKENS`."""
    g, rows = OnnxGraph(), ["batch", "tokens"]
    tokens = g.feed([TOKENS], rows, "input_ids")
    mask = g.feed(np.ones((1, len(TOKENS)), np.int64), ["batch", "total"], "attention_mask")
    positions = g.feed([range(len(TOKENS))], rows, "position_ids")
    if extra_input:
        g.feed(True, name=extra_input)
    empty, declared = np.zeros((1, HEADS, 0, DEPTH), np.float32), ["batch", HEADS, "past", "depth"]
    pasts = [g.feed(empty, declared, f"past_key_values.0.{each}") for each in ("key", "value")]
    x = g.Gather(g.random([VOCABULARY, WIDTH]), tokens)
    x = g.Add(x, g.Gather(g.random([1024, WIDTH]), positions))
    projections = [g.MatMul(x, g.random([WIDTH, WIDTH]) / 6) for _ in range(3)]
    mixed, keys, values = attention(g, *projections, pasts, mask, positions)
    logits = g.Add(g.MatMul(g.Add(x, mixed), g.random([WIDTH, VOCABULARY])), g.random([VOCABULARY]))
    names = {logits: "logits", keys: "present.0.key", values: "present.0.value"}
    for node in g.nodes:
        node.input[:], node.output[:] = (
            [names.get(n, n) for n in v] for v in (node.input, node.output)
        )
    path.parent.mkdir(exist_ok=True)
    onnx.save(
        g.model(*names.values()), path, save_as_external_data=True, location="model.onnx_data"
    )
    return run_oracle(path, g.feeds)[0][0]


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path, configuration(model_type="custom", head_dim=DEPTH))


@pytest.mark.parametrize("attention", [spelt_out, unknown_spelling, group_query])
def test_a_decoder_keeps_its_cache_and_makes_one_row_of_logits(attention, folder):
    expected = write_decoder(folder / "model.onnx", attention)
    with Generator(folder, ["CpuRef"]) as generator:
        assert_follows(generator, TOKENS, expected, first=7)
        assert_follows(generator, TOKENS, expected, first=3)
        generator.logits([5, 6, 7, 8])
        shapes = [entry.node.outputs[0].shape for entry in generator.session.placement]
        assert {shape for shape in shapes if VOCABULARY in shape} == {(1, 1, VOCABULARY)}
        placed = [entry.op for entry in generator.session.placement]
        assert placed.count("CacheUpdate") == 2
        assert ("Concat" in placed) == (attention is unknown_spelling)


@pytest.mark.parametrize("keep_io_types", [False, True])
@pytest.mark.parametrize("attention", [spelt_out, group_query])
def test_a_float16_decoder_neither_copies_nor_converts_its_cache(attention, keep_io_types, folder):
    expected = write_decoder(path := folder / "model.onnx", attention)
    onnx.save(convert_float_to_float16(onnx.load(path), keep_io_types=keep_io_types), path)
    with Generator(folder, ["CpuRef"]) as generator:
        assert_follows(generator, TOKENS, expected, first=7, tolerance=1e-2)
        nodes = [entry.node for entry in generator.session.placement]
        assert not [node for node in nodes if node.outputs[0].dtype == np.float16]
        assert "Concat" not in [node.op.label for node in nodes]


def test_the_configuration_of_the_genai_builder(folder):
    expected = write_decoder(folder / "decoder.onnx", group_query)
    (folder / "config.json").unlink()
    decoder = {"filename": "decoder.onnx", "head_size": DEPTH}
    model = {"context_length": 9, "vocab_size": VOCABULARY, "decoder": decoder}
    write_json(folder / "genai_config.json", {"model": model})
    with Generator(folder, ["CpuRef"]) as generator:
        assert list(generator.tokens(TOKENS)) == [expected[-1].argmax()]
        assert generator.report.ending == "context"


def test_a_file_is_chosen_by_name_and_finds_its_configuration_above(folder):
    expected = write_decoder(folder / "onnx/model_q4.onnx", spelt_out)
    with Generator(folder / "onnx/model_q4.onnx", ["CpuRef"]) as generator:
        assert_follows(generator, TOKENS, expected, first=9)


def test_what_is_no_decoder_is_refused(folder):
    write_decoder(folder / "model.onnx", spelt_out, extra_input="use_cache_branch")
    with pytest.raises(
        UnsupportedError, match=r"takes use_cache_branch.*text-generation-with-past"
    ):
        Generator(folder)
    with pytest.raises(InvalidArgumentError, match="leave bits out"):
        Generator(folder, bits=4)
