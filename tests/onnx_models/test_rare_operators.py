"""Operators that few models have, beyond the specification's own tests of them."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from armnn_onnx._operators.packed import _FORMATS
from support.onnx_builder import OnnxGraph, assert_close, run_oracle, run_ours


@pytest.mark.parametrize("format", _FORMATS)
def test_each_packed_format(format):
    g, (values, size, _) = OnnxGraph(opset=29), _FORMATS[format]
    data = g.random([6 * size], np.uint8, 0, 255)
    model = g.model(g.DequantizePacked(g.feed(data), format=format, shape=[3, 2 * values]))
    with np.errstate(all="ignore"):
        expected = ReferenceEvaluator(model).run(None, g.feeds)
    np.testing.assert_array_equal(run_ours(model, g.feeds)[0], expected)


@pytest.mark.parametrize("size", [1, 3, 6])
def test_determinant(size):
    g = OnnxGraph()
    x = g.random([4, size, size])
    x[0, :, 0], x[1, 0, 0] = 0, 0
    assert_close(run_ours(g.model(g.Det(g.feed(x))), g.feeds)[0], [np.linalg.det(x)])


def test_mel_weights():
    g = OnnxGraph()
    model = g.model(g.MelWeightMatrix(80, 400, 16000, 20.0, 7600.0))
    assert_close(run_ours(model, {})[0], run_oracle(model, {}))


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_n_grams(mode):
    g = OnnxGraph()
    counts = g.TfIdfVectorizer(
        g.input([3, 40], np.int64, 1, 4),
        mode=mode,
        min_gram_length=1,
        max_gram_length=3,
        max_skip_count=2,
        pool_int64s=[3, 1, 2, 2, 3, 1, 1, 3, 3, 1, 2, 1, 1, 1],
        ngram_counts=[0, 2, 8],
        ngram_indexes=[1, 0, 2, 6, 4, 5, 3],
        weights=[0.5, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
    )
    model = g.model(counts)
    assert_close(run_ours(model, g.feeds)[0], run_oracle(model, g.feeds))


def test_multinomial_draws_each_class_as_often_as_it_should():
    g, odds = OnnxGraph(), np.float32([[0.1, 0, 0.6, 0.3, 0], [0, 0, 0, 0, 1]])
    with np.errstate(divide="ignore"):
        logits = g.feed(np.log(odds) + 100)
    model = g.model(g.Multinomial(logits, sample_size=20_000, seed=1.0))
    (draws,) = run_ours(model, g.feeds)[0]
    shares = np.array([np.bincount(row, minlength=5) for row in draws]) / 20_000
    assert draws.dtype == np.int32
    assert not shares[odds == 0].any()
    np.testing.assert_allclose(shares, odds, atol=0.015)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_mean_variance_normalization_of_other_floats(dtype):
    g = OnnxGraph()
    x = g.feed(np.array([[1000, 1004], [5, 5]], dtype))
    model = g.model(g.MeanVarianceNormalization(x, axes=[1]))
    assert_close(run_ours(model, g.feeds)[0], [np.array([[-1, 1], [0, 0]], dtype)])


def test_a_batched_scan_takes_each_item_alone():
    model = onnx.parser.parse_model("""<ir_version: 3, opset_import: ["" : 8]>
        g (float[2,3] s, float[2,4,3] x) => (float[2,3] y, float[2,4,3] z) {
            y, z = Scan <num_scan_inputs = 1, directions = [1], body = b (float[3] a, float[3] n)
                => (float[3] t, float[3] o) { t = Add(a, n) o = Neg(t) }> ("", s, x) }""")
    g = OnnxGraph()
    feeds = {"s": g.random([2, 3]), "x": g.random([2, 4, 3])}
    assert_close(run_ours(model, feeds)[0], run_oracle(model, feeds))


@pytest.mark.parametrize("size", [[1, 3, 4, 5], [1, 1, 2, 3, 4], [2, 1, 2, 3]])
@pytest.mark.parametrize("align_corners", [0, 1])
def test_affine_grid(size, align_corners):
    g = OnnxGraph(opset=20)
    theta = g.input([size[0], len(size) - 2, len(size) - 1])
    model = g.model(g.AffineGrid(theta, np.int64(size), align_corners=align_corners))
    assert_close(run_ours(model, g.feeds)[0], run_oracle(model, g.feeds))


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("count", [1, 7, 50])
def test_the_top_integers_keep_ties_in_order(count, largest):
    g = OnnxGraph()
    x = g.input([2, 50, 3], np.int64, -4, 4)
    model = g.model(*g.TopK(x, np.int64([count]), axis=1, largest=largest, outputs=2))
    assert_close(run_ours(model, g.feeds)[0], run_oracle(model, g.feeds))
