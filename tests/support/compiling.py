"""Models for the tests of compiled libraries, and holding a library to a session."""

import numpy as np

import armnn
from armnn import ops

TABLE = np.arange(40, dtype=np.float32).reshape(10, 4)


def totals_network():
    """Looks rows of `TABLE` up, weighs them, and keeps a running total that starts at 1."""
    network = armnn.Network()
    ids = network.input("ids", (1, "length"), np.int64)
    weights = network.input("weights", (1, "length", 1))
    rows = network.multiply(
        network.apply(ops.Gather(0), network.constant(TABLE), ids, name="lookup"), weights
    )
    total = network.variable(np.ones((1, 4), np.float32))
    sums = network.add(total, network.apply(ops.Reduce(ops.ReduceKind.SUM, (1,)), rows))
    network.assign(total, sums)
    network.output("rows", rows)
    network.output("total", sums)
    return network


def assert_same_bits(results, expected):
    assert list(results) == list(expected)
    for name, array in expected.items():
        assert (results[name].shape, results[name].dtype) == (array.shape, array.dtype), name
        assert results[name].tobytes() == array.tobytes(), name


def assert_runs_as_loaded(library, model, runs, threads=1, **options):
    """`runs` are the inputs of one run after another."""
    with (
        armnn.load_compiled(library, threads) as compiled,
        armnn.load(model, ["CpuAcc"], threads=threads, **options) as loaded,
    ):
        for feeds in runs:
            assert_same_bits(compiled.run(feeds), loaded.run(feeds))
