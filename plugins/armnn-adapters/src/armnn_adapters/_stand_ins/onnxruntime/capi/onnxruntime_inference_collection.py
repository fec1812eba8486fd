from armnn_adapters.onnxruntime import *
