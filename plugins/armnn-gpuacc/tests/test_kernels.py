"""Every kernel against CpuRef: integers to the bit. test_oclgrind.py runs this file again."""

import attrs
import numpy as np
import pytest

import armnn
from armnn import ops
from armnn_gpuacc.compiler import Compiler
from armnn_gpuacc.device import Device
from armnn_gpuacc.tuning import stopwatch
from support.cpuacc.sketch import Sketch, assert_matches_reference
from support.gpuacc import is_thorough, load, take_way
from support.gpuacc.cases import CASES, SAMPLE, build


@pytest.mark.parametrize("name", CASES if is_thorough() else SAMPLE)
def test_kernels_match_cpuref(name):
    sketch = build(name)
    with load(sketch, gpuacc={"memory_affinity": "buffer"}) as session:
        assert_matches_reference(sketch, session.run(sketch.feeds))


@pytest.mark.skipif(not Device.open().takes_ptx, reason="other devices' few ways are tested above")
@pytest.mark.parametrize("rank", range(24))
def test_every_way_to_multiply_bytes_gives_the_same_bits(monkeypatch, rank):
    take_way(monkeypatch, rank)
    sketch = build("quantized_layers_with_their_neighbours")
    sketch.output("wide", sketch.layer(ops.Conv2d(), sketch.q(1, 15, 11, 272), 208, 1, 1, 272))
    with load(sketch) as session:
        assert_matches_reference(sketch, session.run(sketch.feeds))


@pytest.fixture
def plain_gpu(monkeypatch):
    traits = {"is_gpu": True, "has_local_memory": True, "ptx": False, "hopper": False}
    monkeypatch.setattr(Device, "target", attrs.evolve(Device.open().target, **traits))


def test_a_gpu_transposes_in_tiles(plain_gpu, monkeypatch):
    kernels, build_all = [], Compiler.build

    def record(compiler, launches, threads):
        kernels.extend(launch.kernel for launch in launches)
        build_all(compiler, launches, threads)

    monkeypatch.setattr(Compiler, "build", record)
    sketch = build("transposes_of_whole_tiles")
    with load(sketch, gpuacc={"memory_affinity": "buffer"}) as session:
        assert_matches_reference(sketch, session.run(sketch.feeds))
    assert kernels.count("transpose") == 5


def test_a_gpu_reads_a_wide_quantized_first_layer_as_patches(plain_gpu):
    sketch = build("wide_quantized_first_layers")
    with load(sketch) as session:
        assert_matches_reference(sketch, session.run(sketch.feeds))
        assert [event.op for event in session.profile(sketch.feeds)].count("RowPatches") == 2


@pytest.mark.skipif(not is_thorough(), reason="Oclgrind would report a stray access")
def test_tuning_a_layer_that_looks_its_rows_up_stays_within_its_buffers(monkeypatch, tmp_path):
    monkeypatch.setattr(Device, "target", attrs.evolve(Device.open().target, is_gpu=True))
    monkeypatch.setattr(stopwatch, "_REPEATS", 1)
    monkeypatch.setattr(stopwatch, "_DELAY", stopwatch._DELAY.replace("100000", "1"))
    sketch = build("shifted_windows")
    with load(sketch, gpuacc={"tuning_level": 1, "tuning_file": tmp_path / "file"}) as session:
        assert_matches_reference(sketch, session.run(sketch.feeds))


def test_aligned_parts_are_views_and_others_are_copied():
    sketch = Sketch()
    for name, width in (("aligned", 256), ("odd", 5)):
        parts = sketch.split(sketch.softmax(sketch.x(3, width)), [1, 2], axis=0, name=name)
        joined = sketch.concat([sketch.softmax(part) for part in reversed(parts)], 0, name=name)
        sketch.output(name, sketch.softmax(joined))
    with load(sketch) as session:
        assert_matches_reference(sketch, session.run(sketch.feeds))
        moves = {event.name for event in session.profile(sketch.feeds) if event.op != "Softmax"}
    assert moves == {"odd"}


@pytest.mark.parametrize(
    "name",
    [
        "shifted_windows",
        "a_language_models_layer",
        "summed_embeddings",
        "concatenated_layers",
        "chains_over_concatenations",
    ],
)
def test_moves_cost_no_launch(name):
    sketch = build(name)
    with load(sketch) as session:
        steps = {event.op for event in session.profile(sketch.feeds)}
    assert not steps & {"Slice", "Concat", "Transpose", "Gather"}


def test_an_operand_that_is_spread_over_the_last_axes_joins_an_epilogue():
    sketch = build("operands_that_are_spread_over_the_last_axes")
    with load(sketch) as session:
        assert len(session.profile(sketch.feeds)) == len(sketch.outputs)


def test_a_layer_that_writes_in_a_concatenation_can_be_watched():
    sketch, events = build("concatenated_layers"), []
    with load(sketch) as session:
        joined = session.run(sketch.feeds, on_layer=events.append)["y0"]
    (doubled,) = (event.outputs[0] for event in events if event.op == "TransposeConv2d")
    np.testing.assert_array_equal(doubled, joined[..., 8:12])


def test_a_fused_embedding_still_checks_its_indices():
    sketch = build("summed_embeddings")
    message = "index 5 is out of range for size 5"
    with load(sketch) as session, pytest.raises(armnn.InvalidArgumentError, match=message):
        session.run(sketch.feeds | {"x0": np.int64([[0, 5, 0]])})


def test_attention_over_windows_with_a_mask_for_each_is_one_launch():
    sketch = Sketch()
    scores = sketch.matmul(sketch.x(6, 2, 5, 4), sketch.x(6, 2, 4, 5))
    scores = sketch.add(sketch.reshape(scores, (2, 3, 2, 5, 5)), sketch.w(1, 3, 1, 5, 5))
    weights = sketch.softmax(sketch.reshape(scores, (6, 2, 5, 5)))
    sketch.output("y", sketch.matmul(weights, sketch.x(6, 2, 5, 4)))
    x = [
        *sketch.feeds.values(),
        next(n for n in sketch.nodes if n.op.label == "Add").inputs[1].value,
    ]
    powers = np.exp(x[0] @ x[1] + np.tile(x[3][0], (2, 1, 1, 1)))
    with load(sketch) as session:
        expected = powers / powers.sum(-1, keepdims=True) @ x[2]
        np.testing.assert_allclose(session.run(sketch.feeds)["y"], expected, atol=1e-5)
        assert "Softmax" not in {each.op for each in session.placement}


def test_half_storage_halves_the_arena_and_stays_near():
    sketch = Sketch()
    sketch.output("y", sketch.softmax(sketch.softmax(sketch.x(8, 64)), axis=0))
    with load(sketch) as full, load(sketch, fp16=True) as half:
        np.testing.assert_allclose(*(each.run(sketch.feeds)["y"] for each in (half, full)), 1e-3)
        assert 2 * half.memory.arena_bytes == full.memory.arena_bytes


@pytest.mark.parametrize(
    ("op", "bad", "message"),
    [
        (ops.Gather(), 3, "index 3 is out of range for size 3"),
        (ops.Gather(), -(2**31), "index -2147483648 is out of range"),
        (ops.Binary(ops.BinaryKind.DIV), 0, "divided by zero"),
    ],
)
def test_bad_data_raises_and_the_next_run_works(op, bad, message):
    sketch = Sketch()
    operands = sketch.given(np.int32([4, 5, 6])), sketch.given(np.int32([1, 2, -1]))
    sketch.output("y", sketch.apply(op, *operands, name="culprit"))
    with load(sketch) as session:
        with pytest.raises(armnn.InvalidArgumentError, match=f"culprit.*{message}"):
            session.run(sketch.feeds | {"x1": np.int32([1, bad, 1])})
        assert_matches_reference(sketch, session.run(sketch.feeds))
