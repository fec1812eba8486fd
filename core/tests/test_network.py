"""The builder's shape rules and refusals, and lazy constants."""

import os
import time

import numpy as np
import pytest

import armnn
from armnn.graph import Constant
from armnn.reader import ModelFile


@pytest.fixture
def network():
    return armnn.Network()


@pytest.fixture
def image(network):
    return network.input("image", (None, 9, None, 4))


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda n, x: n.conv2d(x, np.ones((6, 3, 3, 4))), (None, 7, None, 6)),
        (lambda n, x: n.conv2d(x, np.ones((6, 3, 3, 2)), groups=2, dilation=2), (None, 5, None, 6)),
        (lambda n, x: n.depthwise_conv2d(x, np.ones((8, 3, 3, 1)), padding=1), (None, 9, None, 8)),
        (lambda n, x: n.max_pool(x, 2, padding="same"), (None, 5, None, 4)),
        (lambda n, x: n.fully_connected(x, np.ones((2, 4))), (None, 9, None, 2)),
        (lambda n, x: n.mean(x, (0, -2)), (9, 4)),
        (lambda n, x: n.add(x, np.ones((5, 1))), (None, 9, 5, 4)),
        (lambda n, x: n.concat([x, x], 1), (None, 18, None, 4)),
        (lambda n, x: n.split(x, [1, 3], -1)[1], (None, 9, None, 3)),
        (lambda n, x: n.transpose(x, (3, 1, 0, 2)), (4, 9, None, None)),
        (lambda n, x: n.reshape(x, (-1, 36)), (None, 36)),
        (lambda n, x: n.pad(x, [(0, 0), (1, 2), (1, 1), (0, 4)]), (None, 12, None, 8)),
    ],
)
def test_shapes_follow_with_unknown_sizes_kept(network, image, layer, shape):
    assert layer(network, image).info.shape == shape


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (lambda n, x: n.conv2d(x, np.ones((6, 3, 3, 5)), name="stem"), "'stem'.*expect 5 input"),
        (lambda n, x: n.conv2d(x, np.ones((6, 10, 1, 4))), "does not fit"),
        (lambda n, x: n.conv2d(x, np.ones((6, 1, 1, 4)), np.ones(5)), "bias must have 6"),
        (lambda n, x: n.conv2d(x, np.ones((6, 1, 1, 4)), stride=0), "start at 1"),
        (lambda n, x: n.max_pool(x, 2, padding="full"), "not same or valid"),
        (lambda n, x: n.add(x, np.ones(3)), "do not broadcast"),
        (lambda n, x: n.softmax(x, 4), "out of range"),
        (lambda n, x: n.split(x, [1, 2], -1), "cannot split"),
        (lambda n, x: n.input("image", (1,)), "already an input"),
        (lambda n, x: n.input("other", (-1, 3)), "cannot be negative"),
        (lambda n, x: n.output("y", np.ones(1)), "must be a tensor"),
        (lambda n, x: n.assign(x, x), "not a variable"),
    ],
)
def test_a_mistake_is_refused_where_it_is_made(network, image, layer, message):
    with pytest.raises(armnn.InvalidArgumentError, match=message):
        layer(network, image)


def test_a_constant_keeps_a_copy_and_leaves_the_callers_array_alone(network):
    weights = np.ones(3, ">f4")
    tensor = network.constant(weights)
    weights[:] = 0
    assert (tensor.value.tolist(), tensor.dtype) == ([1, 1, 1], np.float32)


def test_a_large_derived_constant_has_a_key_before_it_is_computed():
    source, computed = Constant.of(np.arange(5000)), []

    def negated(recipe):
        def compute(array):
            computed.append(recipe)
            return -array

        return Constant.derived(recipe, source.shape, source.dtype, compute, source)

    assert negated("negate").key == negated("negate").key != negated("other").key
    assert not computed
    assert negated("negate").read()[-1] == -4999


def test_weights_of_a_file_that_has_changed_are_refused(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(np.arange(5000, dtype="<i4").tobytes())
    constant = ModelFile(path).constant(4, (4000,), np.int32)
    assert constant.read()[0] == 1
    path.write_bytes(b"other")
    with pytest.raises(armnn.ModelFormatError, match="has changed"):
        constant.read()


@pytest.fixture
def stored(tmp_path):
    """A file, and a constant in it that has not been read yet."""
    path = tmp_path / "model"
    path.write_bytes(np.arange(5000, dtype="<i4").tobytes())
    constant = ModelFile(path).constant(4, (4000,), np.int32)
    time.sleep(0.02)  # A file's times tick slowly.
    return path, constant


@pytest.mark.parametrize(
    "harmless",
    [
        lambda path: os.utime(path, (1, 1)),
        lambda path: path.chmod(0o400),
        lambda path: path.write_bytes(path.read_bytes()),
        lambda path: path.rename(path.with_name("old")) and path.write_bytes(b"another model"),
        lambda path: path.unlink(),
    ],
)
def test_weights_outlast_what_leaves_their_bytes_alone(stored, harmless):
    path, constant = stored
    harmless(path)
    assert constant.read().tolist() == list(range(1, 4001))


def test_other_weights_of_the_same_size_and_date_are_refused(stored):
    path, constant = stored
    before = path.stat()
    path.write_bytes(np.arange(5000, dtype="<i4")[::-1].tobytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(armnn.ModelFormatError, match="has changed"):
        constant.read()
