"""Real models lie wholly on CpuAcc, stay inside their tensors, and ignore the thread count."""

import numpy as np
import pytest

import armnn
from support.cpuacc.guarded import run_guarded

MODELS = """
    deeplabv3_dm05_513_uint8.tflite dtln_lstm_int8.tflite face_detection_short_fp16.tflite
    kws_dscnn_hybrid.tflite kws_dscnn_int8.tflite magika.onnx minilm_dynamic_int8.onnx
    minilm_f32.onnx mnist_lstm_f32.tflite mobilenet_v1_075_192_uint8.tflite
    mobilenet_v2_224_f32.tflite mobilenet_v2_224_int8.tflite mobilenet_v2_224_uint8.tflite
    mobilenet_v2_qdq_int8.onnx movenet_lightning_int8.tflite palm_detection_lite_fp16.tflite
    ppocr_v4_det.onnx resnet18.onnx resnet50.onnx resnet8_cifar10_f32.tflite
    resnet8_cifar10_int8.tflite seanet_conv_16x8.tflite selfie_segmentation_fp16.tflite
    ssd_traffic_uint8.tflite vww_96_f32.tflite vww_96_int8.tflite
"""


@pytest.mark.parametrize("name", MODELS.split())
def test_model_runs_on_cpuacc_alone_between_guard_pages(corpus, name):
    path = corpus / name
    feeds = dict(np.load(path.with_suffix(".inputs.npz")))
    with armnn.load(path, ["CpuAcc"], threads=2) as session:
        expected = session.run(feeds)
    np.testing.assert_equal(run_guarded(path, feeds, threads=1), expected)
