"""Real models give LiteRT's answers."""

import functools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armnn
from support.litert import LiteRT, assert_agree
from support.tflite_builder import serialize

MODELS = """
    anomaly_toycar_hybrid anomaly_toycar_int8 deeplabv3_dm05_513_uint8 dtln_lstm_int8
    face_detection_short_fp16 kws_dscnn_hybrid kws_dscnn_int8 mnist_lstm_f32
    mobilenet_v1_075_192_uint8 mobilenet_v2_224_f32 mobilenet_v2_224_int8 mobilenet_v2_224_uint8
    movenet_lightning_int8 palm_detection_lite_fp16 resnet8_cifar10_f32 resnet8_cifar10_int8
    seanet_conv_16x8 selfie_segmentation_fp16 ssd_traffic_uint8 vww_96_f32 vww_96_int8
""".split()  # noqa: SIM905
STATEFUL = ["dtln_lstm_int8", "mnist_lstm_f32"]
BACKENDS = pytest.mark.parametrize("backends", [["CpuRef"], None], ids=["CpuRef", "default"])


def feeds_of(corpus, name):
    return dict(np.load(corpus / f"{name}.inputs.npz"))


def with_logits(content):
    """A softmax hides errors in all but the largest logits. Its input becomes the last output."""
    root = schema.ModelT.InitFromPackedBuf(content)
    graph = root.subgraphs[0]
    softmaxes = (
        op for op in graph.operators if isinstance(op.builtinOptions, schema.SoftmaxOptionsT)
    )
    if not (logits := [op.inputs[0] for op in softmaxes]):
        return content
    graph.outputs = [*graph.outputs, *logits]
    return serialize(root)


@functools.cache
def oracle(corpus, name):
    """The file, with a classifier's logits as a further output, and what LiteRT makes of it."""
    content = with_logits((corpus / f"{name}.tflite").read_bytes())
    return content, LiteRT(content).run(feeds_of(corpus, name))


@BACKENDS
@pytest.mark.parametrize("name", MODELS)
def test_model_agrees_with_litert(corpus, name, backends):
    content, expected = oracle(corpus, name)
    with armnn.load(content, backends) as session:
        assert_agree(session.run(feeds_of(corpus, name)), expected, hybrid="hybrid" in name)
        declared = {name: (info.shape, info.dtype) for name, info in session.outputs.items()}
        if "_f" in name:  # The float models.
            assert 0 < session.memory.arena_bytes <= 1.1 * session.memory.lower_bound_bytes
    for output, (shape, dtype) in declared.items():
        assert dtype == expected[output].dtype
        sizes = zip(shape, expected[output].shape, strict=True)
        assert all(size in (None, actual) for size, actual in sizes)


@BACKENDS
@pytest.mark.parametrize("name", STATEFUL)
def test_state_is_kept_between_runs_until_it_is_reset(corpus, name, backends):
    path, feeds = corpus / f"{name}.tflite", feeds_of(corpus, name)
    litert = LiteRT(path.read_bytes())
    expected = [litert.run(feeds) for _ in range(4)]
    assert not np.array_equal(*(next(iter(run.values())) for run in expected[:2]))
    with armnn.load(path, backends) as session:
        for outputs in expected:
            assert_agree(session.run(feeds), outputs)
        with session.clone() as clone:
            assert_agree(clone.run(feeds), expected[0])
        session.reset_state()
        assert_agree(session.run(feeds), expected[0])


@BACKENDS
@pytest.mark.parametrize("name", ["resnet8_cifar10_f32", "vww_96_int8"])
def test_a_new_batch_size_just_works(corpus, name, backends):
    path, ((input_name, x),) = corpus / f"{name}.tflite", feeds_of(corpus, name).items()
    batch = {input_name: np.concatenate([x, x[:, ::-1], x[:, :, ::-1]])}
    with armnn.load(path, backends) as session:
        session.run(x)
        weights = session.memory.weights_bytes
        assert_agree(session.run(batch), LiteRT(path.read_bytes()).run(batch))
        assert session.memory.weights_bytes == weights
