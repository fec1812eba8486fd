"""Tiny stand-ins for the files that the docs ask their reader to bring."""

import numpy as np
from flatbuffers import flexbuffers
from PIL import Image

from support.classifiers import onnx_classifier, tflite_classifier
from support.tflite_builder import Model, Type

LABELS = ["cat", "dog", *(f"class {number}" for number in range(2, 10))]
_PROGRAM = "import onnxruntime; print(type(onnxruntime.InferenceSession('model.onnx')))"


def tflite_detector():
    """In any picture it finds a dog, and scores a cat at 0.3."""
    model = Model()
    nothing = model.apply("REDUCE_MIN", model.input([1, 30, 30, 3]), np.int32([0, 1, 2, 3]))
    offsets = model.apply("ADD", nothing, np.zeros((1, 2, 4), "f"))
    scores = model.apply("ADD", nothing, np.float32([[[0, 0.1, 0.9], [0, 0.3, 0]]]))
    anchors = np.float32([[0.5, 0.75, 0.2, 0.5], [0.5, 0.1, 0.1, 0.1]])
    options = dict.fromkeys(["y_scale", "x_scale", "h_scale", "w_scale", "nms_iou_threshold"], 1.0)
    options |= {"num_classes": 2, "max_detections": 3, "max_classes_per_detection": 1}
    kind, options = "TFLite_Detection_PostProcess", flexbuffers.Dumps(options)
    outputs = model.apply(kind, offsets, scores, anchors, to=[Type()] * 4, options=options)
    model.output(*reversed(outputs))
    return model


def lay_out(folder):
    (folder / "model.tflite").write_bytes(tflite_classifier())
    (folder / "model.onnx").write_bytes(onnx_classifier())
    (folder / "detector.tflite").write_bytes(bytes(tflite_detector()))
    (folder / "labels.txt").write_text("\n".join(LABELS), "utf-8")
    (folder / "objects.txt").write_text("cat\ndog", "utf-8")
    (folder / "input.txt").write_text("0.5 " * 32 * 32 * 3, "utf-8")
    (folder / "program.py").write_text(_PROGRAM, "utf-8")
    random = np.random.default_rng(0)
    for name in ["photo", "photos/1", "photos/2", "labelled/cat/1", "labelled/dog/1"]:
        path = folder / f"{name}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = random.integers(0, 256, (6, 8, 3), np.uint8)
        pixels[0, 0] = 0  # The detector adds the darkest value to its scores.
        Image.fromarray(pixels.repeat(16, 0).repeat(16, 1)).save(path)
