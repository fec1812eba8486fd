"""Real models lie wholly on GpuAcc, and give their oracles' answers there."""

import numpy as np
import pytest

from support.gpuacc import is_thorough
from support.litert import LiteRT, assert_agree
from support.loading import optimize, runtime
from support.onnx_builder import assert_close, cosine, run_oracle

MODELS = """
    anomaly_toycar_hybrid.tflite anomaly_toycar_int8.tflite deeplabv3_dm05_513_uint8.tflite
    face_detection_short_fp16.tflite kws_dscnn_hybrid.tflite kws_dscnn_int8.tflite
    mnist_lstm_f32.tflite mobilenet_v1_075_192_uint8.tflite mobilenet_v2_224_f32.tflite
    mobilenet_v2_224_int8.tflite mobilenet_v2_224_uint8.tflite movenet_lightning_int8.tflite
    palm_detection_lite_fp16.tflite resnet8_cifar10_f32.tflite resnet8_cifar10_int8.tflite
    seanet_conv_16x8.tflite selfie_segmentation_fp16.tflite ssd_traffic_uint8.tflite
    vww_96_f32.tflite vww_96_int8.tflite
    magika.onnx minilm_dynamic_int8.onnx minilm_f32.onnx mobilenet_v2_f32.onnx
    mobilenet_v2_qdq_int8.onnx ppocr_v4_det.onnx resnet18.onnx resnet50.onnx
""".split()  # noqa: SIM905
SAMPLE = ["mobilenet_v2_224_f32.tflite", "vww_96_int8.tflite"]


def prepared(path, **options):
    feeds = dict(np.load(path.with_suffix(".inputs.npz")))
    shapes = {name: array.shape for name, array in feeds.items()}
    return optimize(path, ["GpuAcc", "CpuRef"], input_shapes=shapes, **options), feeds


@pytest.mark.parametrize("name", MODELS)
def test_every_node_is_on_gpuacc_but_detection_post_processing(corpus, name):
    optimized, _ = prepared(corpus / name)
    others = [each.op for each in optimized.placement if each.backend != "GpuAcc"]
    assert others == (["DetectionPostProcess"] if name.startswith("ssd") else [])
    assert len(optimized.placement) > len(others)


@pytest.mark.parametrize("name", MODELS if is_thorough() else SAMPLE)
def test_model_matches_its_oracle(corpus, name):
    optimized, feeds = prepared(path := corpus / name)
    with runtime().load_network(optimized) as session:
        results = session.run(feeds)
    if path.suffix == ".tflite":
        assert_agree(results, LiteRT(path.read_bytes()).run(feeds), hybrid="hybrid" in name)
    elif "int8" in name:
        assert cosine(*results.values(), *run_oracle(path, feeds)) >= 0.99
    else:
        assert_close(list(results.values()), run_oracle(path, feeds))


@pytest.mark.skipif(not is_thorough(), reason="it takes a GPU, or ARMNN_CASES=all")
@pytest.mark.parametrize("mode", ["fp16", "fast_math"])
@pytest.mark.parametrize(
    "name", ["mobilenet_v2_224_f32.tflite", "palm_detection_lite_fp16.tflite", "minilm_f32.onnx"]
)
def test_less_precision_stays_within_2_percent_of_the_largest_output(corpus, name, mode):
    def run(**options):
        optimized, feeds = prepared(corpus / name, **options)
        with runtime().load_network(optimized) as session:
            return session.run(feeds).values()

    for rough, exact in zip(run(**{mode: True}), run(), strict=True):
        np.testing.assert_allclose(rough, exact, rtol=0, atol=0.02 * abs(exact).max())
