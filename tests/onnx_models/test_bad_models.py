"""Damaged, hostile and unsupported ONNX files each get an error that says what is wrong."""

import cProfile
import pstats

import numpy as np
import pytest
from onnx import TensorProto, helper

import armnn
from support.onnx_builder import OnnxGraph, run_ours


def _with_external_weights(folder, location, **entries):
    g = OnnxGraph()
    model = g.model(g.Add(g.feed(np.zeros(4, np.float32)), np.ones(4, np.float32)))
    (weights,) = model.graph.initializer
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        weights.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx", g.feeds


@pytest.mark.parametrize(
    "location", ["../secret", "sub/../../secret", "ABSOLUTE", "link", "up/secret"]
)
def test_external_data_cannot_leave_the_folder(tmp_path, location):
    secret = tmp_path / "secret"
    secret.write_bytes(bytes(16))
    path, feeds = _with_external_weights(
        tmp_path / "model", location.replace("ABSOLUTE", str(secret))
    )
    (path.parent / "link").symlink_to(secret)
    (path.parent / "up").symlink_to(tmp_path)
    with pytest.raises(armnn.ModelFormatError, match="outside its folder"):
        run_ours(path, feeds)


def test_external_data_may_be_linked_as_a_download_cache_links_it(tmp_path):
    blob, feeds = _with_external_weights(tmp_path / "blobs", "data")
    (blob.parent / "0123").write_bytes(np.arange(4, dtype="<f4").tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/model.onnx").symlink_to(blob)
    (tmp_path / "snapshot/data").symlink_to(blob.parent / "0123")
    assert run_ours(tmp_path / "snapshot/model.onnx", feeds)[0][0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("location", "entries", "message"),
    [
        ("absent", {}, "'absent', which is missing"),
        (".", {}, "not a file"),
        ("data", {"offset": 8}, "truncated"),
        ("data", {"offset": -4}, "truncated"),
        ("data", {"offset": "four"}, "damaged"),
        ("data", {"length": 12}, "does not fill its shape"),
        ("pointer", {}, "Git LFS pointer"),
    ],
)
def test_faulty_external_data_is_named(tmp_path, location, entries, message):
    (tmp_path / "data").write_bytes(bytes(16))
    (tmp_path / "pointer").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    with pytest.raises(armnn.ModelFormatError, match=message):
        run_ours(*_with_external_weights(tmp_path, location, **entries))


def test_external_data_needs_a_path(tmp_path):
    path, feeds = _with_external_weights(tmp_path, "data")
    with pytest.raises(armnn.ModelFormatError, match="load the model by its path"):
        run_ours(path.read_bytes(), feeds)


def test_every_truncation_is_refused():
    """U11."""
    g = OnnxGraph()
    data = g.model(g.Relu(g.Add(g.input([3]), g.random([3])))).SerializeToString()
    for size in range(len(data)):
        with pytest.raises(armnn.ModelFormatError):
            armnn.load(data[:size], ["CpuRef"])


def test_all_unknown_operators_are_named_at_once():
    """U8."""
    g = OnnxGraph()
    branch = g.subgraph()
    x = g.Frobnicate(g.input([2]), domain="acme", name="first")
    inner = branch.graph(branch.Twiddle(x, domain="acme", name="second"))
    model = g.model(g.If(g.feed(True), then_branch=inner, else_branch=inner))
    with pytest.raises(armnn.UnsupportedError, match=r"(?s)Frobnicate 'first'.*Twiddle 'second'"):
        run_ours(model, g.feeds)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda g, x: g.Relu(x, leak=0.5), armnn.UnsupportedError, "no attribute 'leak'"),
        (lambda g, x: g.Pad(x, [1] * 4, mode="odd"), armnn.UnsupportedError, "mode 'odd'"),
        (lambda g, x: g.Cast(x, to=TensorProto.STRING), armnn.UnsupportedError, "string tensors"),
        (lambda g, x: g.Concat(x, x), armnn.ModelFormatError, "lacks its attribute axis"),
        (lambda g, x: g.Add(x), armnn.ModelFormatError, "cannot have 1 inputs"),
        (lambda g, x: g.Relu("nowhere"), armnn.ModelFormatError, "'nowhere' is used before"),
        (lambda g, x: g.Reshape(x, [4, -1]), armnn.ModelFormatError, "cannot reshape"),
        (lambda g, x: g.Transpose(x, perm=[0, 0]), armnn.ModelFormatError, "each axis once"),
        (lambda g, x: g.Expand(x, [2**40, 2, 3]), armnn.LimitError, "tensor_bytes"),
        (lambda g, x: g.Range(0, 2**60, 1), armnn.LimitError, "tensor_bytes"),
        (lambda g, x: g.Gather(x, g.feed([0, 2])), armnn.InvalidArgumentError, "out of range"),
        (lambda g, x: g.Div(g.feed([1]), g.feed([0])), armnn.InvalidArgumentError, "by zero"),
    ],
)
def test_faulty_node_is_explained(build, error, message):
    g = OnnxGraph()
    model = g.model(build(g, g.input([2, 3])))
    with pytest.raises(error, match=message):
        run_ours(model, g.feeds)


@pytest.mark.parametrize(("opset", "message"), [(99, "newest known here"), (6, "opset 7")])
def test_opset_out_of_reach_is_refused(opset, message):
    g = OnnxGraph(opset=opset)
    model = g.model(g.Add(g.input([2, 3]), g.random([2]), broadcast=1, axis=0))
    with pytest.raises(armnn.UnsupportedError, match=message):
        run_ours(model, g.feeds)


def _nested_branches(depth):
    g = OnnxGraph()
    x, condition = g.input([2]), g.feed(True)
    inner = g.subgraph()
    graph = leaf = inner.graph(inner.Neg(x))
    for _ in range(depth - 1):
        inner = g.subgraph()
        graph = inner.graph(inner.If(condition, then_branch=graph, else_branch=leaf))
    return g.model(g.If(condition, then_branch=graph, else_branch=leaf)), g.feeds


def test_nesting_has_a_limit_that_can_be_raised():
    model, feeds = _nested_branches(10)
    with pytest.raises(armnn.LimitError, match=r"nesting.*Limits\(nesting="):
        run_ours(model, feeds, limits={"nesting": 8})
    (result,), _ = run_ours(model, feeds, limits={"nesting": 12})
    np.testing.assert_array_equal(result, -next(iter(feeds.values())))


@pytest.mark.parametrize(("recursive", "limit"), [(True, "nesting"), (False, "nodes")])
def test_functions_cannot_multiply_without_end(recursive, limit):
    """Each calls the next twice, for a million nodes; or else itself."""

    def function(level):
        callee = f"F{level + (not recursive)}" if level < 20 else "Neg"
        domain = "local" if level < 20 else ""
        calls = [helper.make_node(callee, [a], [b], domain=domain) for a, b in ("xm", "my")]
        return helper.make_function("local", f"F{level}", ["x"], ["y"], calls, [])

    g = OnnxGraph()
    model = g.model(g.F0(g.input([2]), domain="local"), functions=list(map(function, range(21))))
    with pytest.raises(armnn.LimitError, match=limit):
        run_ours(model, g.feeds, limits={"nodes": 2000})


def test_loading_takes_work_in_proportion_to_the_nodes():
    def calls(blocks):
        g = OnnxGraph()
        x = first = g.input([1, 2, 3, 3])
        for _ in range(blocks):
            y = g.Mul(g.Conv(x, g.random([2, 2, 1, 1])), g.random([2, 1, 1]))
            x = g.Reshape(g.Add(g.Relu(g.Add(x, y)), first), g.Shape(x))
        model, profile = g.model(x).SerializeToString(), cProfile.Profile()
        profile.runcall(armnn.load, model, ["CpuRef"]).close()
        return pstats.Stats(profile).total_calls

    calls(1)
    assert calls(160) < 4.2 * calls(40)


def test_long_chain_folds_into_one_node_with_a_bounded_name():
    g = OnnxGraph()
    x = g.input([2])
    for index in range(1000):
        x = g.Relu(x, name=str(index))
    _, (node,) = run_ours(g.model(x), g.feeds)
    names = node.name.split("+")
    assert (names[0], names[-1], len(names)) == ("0", "999", 256)
