"""What a session has besides inputs and outputs: metadata, defaults and shared variables."""

import io
import pickle
import zipfile

import numpy as np
import onnx
import pytest

import armnn
from support.signatures import store
from support.tflite_builder import Model, table


def load_text(graph, ir_version=10, **metadata):
    model = onnx.parser.parse_model(
        f'<ir_version: {ir_version}, opset_import: ["" : 13]> g {graph}'
    )
    onnx.helper.set_model_props(model, metadata)
    return armnn.load(model.SerializeToString(), ["CpuRef"])


SCALED = """(float[2] x, float[N] k, float b) => (float[2] y) <float[2] k = {2, 3}, float b = {1}>
    { n = Neg(k) m = Mul(x, n) y = Add(m, b) }"""


def test_onnx_metadata():
    session = load_text("(float[2] x) => (float[2] y) { y = Relu(x) }", names="cat,dög")
    assert session.metadata == pickle.loads(pickle.dumps(session)).metadata == {"names": "cat,dög"}


@pytest.mark.parametrize("from_file", [False, True])
def test_tflite_metadata_and_packed_files(tmp_path, from_file):
    model = Model()
    model.output(model.apply("NEG", model.input([2])))
    model.root.buffers.append(table("Buffer", data=np.frombuffer(b"1.5\0", np.uint8)))
    model.root.metadata = [table("Metadata", name="min_runtime_version", buffer=1)]
    file = io.BytesIO(bytes(model))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "cat\ndög\n".encode("utf-8-sig"))
        archive.writestr("index.bin", b"\xff")
    (path := tmp_path / "model.tflite").write_bytes(file.getvalue())
    assert armnn.load(path if from_file else file.getvalue(), ["CpuRef"]).metadata == {
        "min_runtime_version": b"1.5\0",
        "labels.txt": "cat\ndög\n",
        "index.bin": b"\xff",
    }


def test_a_default_is_folded_unless_it_is_fed():
    session, x = load_text(SCALED), np.float32([1, 10])
    assert list(session.inputs) == ["x"]
    assert session.optional_inputs["k"].shape == (None,)
    for fed, right in [({}, [-1, -29]), ({"k": [5]}, [-4, -49]), ({"b": 0}, [-2, -30])] * 2:
        assert session.run({"x": x, **fed})["y"].tolist() == right
        assert len(session.placement) == 2 + ("k" in fed)
    with pytest.raises(armnn.InvalidArgumentError, match="'k' must be float32"):
        session.run({"x": x, "k": np.ones(2)})


def test_a_branch_sees_a_default_that_is_fed():
    session = load_text("""(bool c, float k) => (float y) <float k = {2}> { y = If <
        then_branch = a () => (float p) { p = Neg(k) },
        else_branch = b () => (float q) { q = Abs(k) }> (c) }""")
    assert session.run({"c": True})["y"] == -2
    assert session.run({"c": True, "k": 7})["y"] == -7


def test_old_files_list_weights_as_inputs_without_offering_them():
    assert load_text(SCALED, ir_version=3).optional_inputs == {}


def test_signatures_pass_on_the_variables_that_they_share():
    with pytest.warns(match="only reads 'total'.*update_state") as warned:
        put, get, _ = (armnn.load(store(), ["CpuRef"], signature=k) for k in ("put", "get", "add"))
    assert len(warned) == 1
    assert get.run({})["value"] == 1
    put.run({"value": [5]})
    get.update_state(put.state | {"another": np.zeros(3)})
    assert get.run({})["value"] == 5
    with pytest.raises(armnn.InvalidArgumentError, match="'total' must have shape"):
        get.update_state({"total": np.zeros(3, np.float32)})


class OldExporter:
    """A producer from before DLPack 1.0."""

    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def test_an_old_dlpack_producer_can_take_an_output():
    session, y = load_text(SCALED), np.zeros(2, np.float32)
    session.run([1, 10], out=OldExporter(y))
    assert y.tolist() == [-1, -29]
    y.flags.writeable = False
    new = type("Exporter", (), {"__dlpack__": y.__dlpack__})()
    with pytest.raises(armnn.InvalidArgumentError, match="read-only"):
        session.run([1, 10], out=new)
