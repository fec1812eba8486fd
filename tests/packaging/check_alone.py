"""`check_alone.py [BACKEND...]`: the core works with just these backends installed, or none."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import armnn

expected_backends = sys.argv[1:]
assert armnn.Runtime().backends == expected_backends
assert not [plugin for plugin in armnn.Runtime().plugins if plugin.problem]

random = np.random.default_rng(0)
kernel = random.standard_normal((8, 1, 1, 3), np.float32)
matrix = random.standard_normal((5, 8), np.float32)
network = armnn.Network()
x = network.conv2d(network.input("x", (None, 6, 6, 3)), kernel)
x = network.relu(network.batch_norm(x, np.ones(8), np.full(8, 4.0), epsilon=0))
network.output("y", network.softmax(network.fully_connected(network.mean(x, (1, 2)), matrix)))

if not expected_backends:
    with pytest.raises(armnn.BackendUnavailableError, match="install armnn-cpuref"):
        armnn.load(network)
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("interface_1.c"), Path(folder, "libfirst.so")
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
        with armnn.load_compiled(library, threads=3) as first:
            assert first.inputs["x"] == armnn.TensorInfo((2,), np.int8, armnn.Quantization(0.5, -3))
            assert [first.run([-5, 5])["y"].tolist() for _ in range(2)] == [[-4, 6], [-3, 7]]
            first.reset_state()
            assert first.run([0, 0])["y"].tolist() == [1, 1]
else:
    with armnn.load(network, expected_backends) as session:
        for batch in (1, 3):
            image = random.standard_normal((batch, 6, 6, 3), np.float32)
            features = np.maximum((image @ kernel[:, 0, 0].T - 1) / 2, 0).mean((1, 2))
            powers = np.exp(features @ matrix.T)
            expected = powers / powers.sum(1, keepdims=True)
            np.testing.assert_allclose(session.run(image)["y"], expected, rtol=1e-4)
