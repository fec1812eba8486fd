"""The same calls on ONNX Runtime and on its adapter."""

import queue

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as their_errors

from armnn_adapters import onnxruntime as adapter

X = np.float32([[1, 2], [3, 4]])


def model(graph):
    header = 'ir_version: 10, opset_import: ["" : 13, "acme" : 1], producer_name: "me"'
    header += ', model_version: 3, metadata_props: ["character" : "a b"]'
    return onnx.parser.parse_model(f"<{header}> main {graph}").SerializeToString()


MODEL = model("""(float[N,2] x, int64[?] i, float b, float s) => (float[N,2] y, float[?,2] z)
    <float s = {2}> { m = Mul(x, s) y = Add(m, b) z = Gather(x, i) }""")
FEED = {"x": X, "i": np.int64([1]), "b": np.array(1, np.float32)}


@pytest.fixture(autouse=True)
def on_the_reference(monkeypatch):
    monkeypatch.setenv("ARMNN_BACKENDS", "CpuRef")


def ports(runtime):
    options = runtime.SessionOptions()
    options.add_free_dimension_override_by_name("N", 2)
    sessions = runtime.InferenceSession(MODEL), runtime.InferenceSession(MODEL, options)
    getters = "get_inputs", "get_outputs", "get_overridable_initializers"
    found = [getattr(session, getter)() for session in sessions for getter in getters]
    return [[(port.name, port.type, port.shape) for port in each] for each in found]


def metadata(runtime):
    meta = runtime.InferenceSession(MODEL).get_modelmeta()
    return meta.producer_name, meta.graph_name, meta.version, meta.custom_metadata_map


def runs(runtime):
    session = runtime.InferenceSession(MODEL)
    return [
        session.run(None, FEED),
        session.run([], FEED | {"s": np.array(5, np.float32)}),
        session.run(["z", "y", "z"], FEED | {"x": [[1, 2]], "i": [0, 0]}),
        session.run(["y"], FEED | {"b": np.float32([3])}),
        session.run(["y"], FEED | {"x": runtime.OrtValue.ortvalue_from_numpy(X)}),
    ]


def hints(runtime):
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.execution_mode = runtime.ExecutionMode.ORT_PARALLEL
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    runtime.disable_telemetry_events()
    providers = ["CUDAExecutionProvider", ("CPUExecutionProvider", {"arena_extend_strategy": "0"})]
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = runtime.InferenceSession(MODEL, sess_options=options, providers=providers)
    entry = options.get_session_config_entry("session.intra_op.allow_spinning")
    results = session.run(None, FEED, runtime.RunOptions())
    return session.get_providers(), runtime.get_device(), entry, results


def binding(runtime):
    session, x, y = runtime.InferenceSession(MODEL), X.copy(), np.zeros((2, 2), np.float32)
    bound, index = session.io_binding(), runtime.OrtValue.ortvalue_from_numpy(np.int64([0]))
    bound.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    bound.bind_ortvalue_input("i", index)
    bound.bind_cpu_input("b", FEED["b"])
    bound.bind_output("z")
    bound.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    session.run_with_iobinding(bound)
    first = bound.copy_outputs_to_cpu()
    x += 10
    index.update_inplace(np.int64([1]))
    session.run_with_iobinding(bound)
    z = bound.get_outputs()[0]
    return first, y, z.numpy().copy(), z.shape(), z.data_type(), z.element_type()


def values(runtime):
    feed = {name: runtime.OrtValue.ortvalue_from_numpy(x) for name, x in FEED.items()}
    results = runtime.InferenceSession(MODEL).run_with_ort_values(["z"], feed)
    return [each.numpy().copy() for each in results]


def background(runtime):
    options, answers = runtime.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = runtime.InferenceSession(MODEL, options)
    session.run_async(["z"], FEED, lambda *answer: answers.put(answer), "mine")
    return answers.get(timeout=60)


@pytest.mark.parametrize("program", [ports, metadata, runs, hints, binding, values, background])
def test_a_program_gives_the_same(program):
    np.testing.assert_equal(program(adapter), program(onnxruntime))


def terminated(runtime):
    options = runtime.RunOptions()
    options.terminate = True
    runtime.InferenceSession(MODEL).run(None, FEED, options)


def feeding(feed, outputs=None):
    return lambda runtime: runtime.InferenceSession(MODEL).run(outputs, feed)


def loading(source):
    return lambda runtime: runtime.InferenceSession(source)


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (feeding({"x": X}), "ValueError", "'i', 'b'"),
        (feeding(FEED | {"q": X}), "InvalidArgument", "no input 'q'"),
        (feeding(FEED | {"x": X.astype(float)}), "InvalidArgument", "must be float32"),
        (feeding(FEED | {"x": X[0]}), "InvalidArgument", "must have shape"),
        (feeding(FEED | {"i": [7]}), "InvalidArgument", "Gather"),
        (feeding(FEED, ["q"]), "InvalidArgument", "no output 'q'"),
        (feeding(FEED, "y"), "TypeError", r"write \['y'\]"),
        (terminated, "Fail", "terminate"),
        (loading("missing.onnx"), "NoSuchFile", "missing.onnx"),
        (loading(b"junk"), "InvalidProtobuf", "download"),
        (loading(3), "TypeError", "int"),
        (loading(model("(float x) => (float y) { y = acme.Magic(x) }")), "Fail", "Magic"),
    ],
)
def test_a_mistake_raises_the_same_type(mistake, kind, message):
    builtin = {"ValueError": ValueError, "TypeError": TypeError}.get(kind)
    with pytest.raises(builtin or getattr(their_errors, kind)):
        mistake(onnxruntime)
    with pytest.raises(builtin or getattr(adapter.errors, kind), match=message):
        mistake(adapter)


def test_misplaced_arguments_are_told_their_place():
    source = model("(float[2] x) => (float[2] y) { y = Neg(x) }")
    with pytest.raises(TypeError, match="write providers="):
        adapter.InferenceSession(source, ["CPUExecutionProvider"])
    with pytest.warns(UserWarning, match="'CUDAExecutionProvider'") as warned:
        session = adapter.InferenceSession(source, providers="CUDAExecutionProvider")
    assert len(warned) == 1
    with pytest.raises(TypeError, match=r"dict with the keys \['x'\], not ndarray"):
        session.run(None, np.zeros(2, np.float32))


def test_what_would_change_results_is_refused_by_name():
    options, key = adapter.SessionOptions(), "optimization.enable_gelu_approximation"
    options.add_session_config_entry(key, "0")
    with pytest.raises(adapter.InvalidArgument, match=key):
        options.add_session_config_entry(key, "1")
    with pytest.raises(adapter.InvalidArgument, match="register_custom_ops_library"):
        options.register_custom_ops_library("libops.so")
    with pytest.raises(adapter.InvalidArgument, match="add_initializer"):
        options.add_initializer("s", adapter.OrtValue.ortvalue_from_numpy(X))


def test_a_program_that_caches_the_optimised_model_can_load_it_again(tmp_path):
    options, cached = adapter.SessionOptions(), tmp_path / "fast.onnx"
    options.optimized_model_filepath = str(cached)
    for source in (MODEL, cached):
        adapter.InferenceSession(source, options)
        assert cached.read_bytes() == MODEL
    options.optimized_model_filepath = str(tmp_path / "missing/fast.onnx")
    with pytest.raises(adapter.Fail, match="optimized_model_filepath"):
        adapter.InferenceSession(cached, options)
