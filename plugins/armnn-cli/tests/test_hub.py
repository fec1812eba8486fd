"""`hf://` models whose weights lie in other files, in a cache laid out as the Hub's client does."""

import hashlib

import numpy as np
import onnx
import pytest
from huggingface_hub.errors import EntryNotFoundError

import armnn
from armnn_cli.files import hub
from support.onnx_builder import OnnxGraph

SHARDS = ["model.onnx_data", "model.onnx_data_1", "parts/" + "w" * 150]


def sharded(locations):
    """The repository's files, for a model that multiplies by 2 for each location."""
    g, weights = OnnxGraph(), 2 * np.eye(4, dtype=np.float32)
    x = g.input([1, 4])
    for location in locations:
        x = g.MatMul(x, weights)
        onnx.external_data_helper.set_external_data(g.initializers[-1], location)
        g.initializers[-1].ClearField("raw_data")
    files = {f"onnx/{location}": weights.tobytes() for location in locations}
    return files | {"onnx/model.onnx": g.model(x).SerializeToString()}


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """`serve(files)` stands in for the client, and gives the list of requests."""

    def serve(files):
        requests = []

        def download(repo, file, repo_type, revision):
            requests.append((repo_type, repo, revision, file))
            if file not in files:
                raise EntryNotFoundError("404")
            digest = hashlib.sha256(files[file]).hexdigest()
            blob = tmp_path / "blobs" / digest[:2] / digest
            link = tmp_path / "models--a--b/snapshots/0123" / file
            for path in (blob, link):
                path.parent.mkdir(parents=True, exist_ok=True)
            blob.write_bytes(files[file])
            link.symlink_to(blob)
            return str(link)

        monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
        return requests

    return serve


def test_every_shard_is_fetched_and_found(serve):
    requests = serve(sharded(SHARDS))
    path = hub.download("hf://datasets/a/b@refs/pr/3/onnx/model.onnx")
    assert {request[:3] for request in requests} == {("dataset", "a/b", "refs/pr/3")}
    (y,) = armnn.load(path, ["CpuRef"]).run(np.ones((1, 4), np.float32)).values()
    assert y.tolist() == [[8] * 4]


def test_load_says_that_it_takes_no_address():
    with pytest.raises(armnn.ModelFormatError, match=r"^hf://a/b/c\.onnx is an address; download"):
        armnn.load("hf://a/b/c.onnx")


def test_a_missing_shard_is_named(serve):
    serve({name: data for name, data in sharded(SHARDS).items() if not name.endswith("_1")})
    with pytest.raises(armnn.ModelFormatError, match=r"'model\.onnx_data_1', which is missing"):
        armnn.load(hub.download("hf://a/b/onnx/model.onnx"))


def test_a_location_outside_the_folder_is_neither_fetched_nor_read(serve, tmp_path):
    requests = serve(sharded(["../../../../blobs/other"]))
    path = hub.download("hf://a/b/onnx/model.onnx")
    (tmp_path / "blobs/other").write_bytes(bytes(64))
    assert len(requests) == 1
    with pytest.raises(armnn.ModelFormatError, match="outside its folder"):
        armnn.load(path)
