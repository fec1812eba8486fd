"""Tiny image classifiers, as files: from `image`, 32 by 32 by 3, to ten `scores`."""

import numpy as np

from support.onnx_builder import OnnxGraph
from support.tflite_builder import Model, table

_RANDOM = np.random.default_rng(0)
_FILTERS = _RANDOM.standard_normal((8, 3, 3, 3), np.float32) / 4
_CLASSES = _RANDOM.standard_normal((10, 8), np.float32)


def tflite_classifier():
    model = Model()

    def apply(kind, shape, *inputs, options, name=None):
        return model.apply(kind, *inputs, to=model.tensor(shape=shape, name=name), options=options)

    x = model.input((1, 32, 32, 3), name="image")
    window = table("Conv2DOptions", strideW=2, strideH=2, padding=1, fusedActivationFunction=1)
    x = apply("CONV_2D", (1, 15, 15, 8), x, _FILTERS, [0.0] * 8, options=window)
    x = apply("MEAN", (1, 8), x, [1, 2], options=table("ReducerOptions"))
    dense = table("FullyConnectedOptions")
    x = apply("FULLY_CONNECTED", (1, 10), x, _CLASSES, [0.0] * 10, options=dense)
    softmax = table("SoftmaxOptions", beta=1.0)
    model.output(apply("SOFTMAX", (1, 10), x, options=softmax, name="scores"))
    return bytes(model)


def onnx_classifier():
    """The same network in NCHW, for any batch size."""
    graph = OnnxGraph()
    x = graph.feed(np.zeros((1, 3, 32, 32), np.float32), ["batch", 3, 32, 32], name="image")
    x = graph.Relu(graph.Conv(x, _FILTERS.transpose(0, 3, 1, 2), strides=[2, 2]))
    graph.Softmax(graph.Gemm(graph.ReduceMean(x, [2, 3], keepdims=0), _CLASSES, transB=1))
    graph.nodes[-1].output[0] = "scores"
    model = graph.model("scores")
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    del (sizes := model.graph.output[0].type.tensor_type.shape.dim)[2:]
    sizes[1].dim_value = 10
    return model.SerializeToString()
