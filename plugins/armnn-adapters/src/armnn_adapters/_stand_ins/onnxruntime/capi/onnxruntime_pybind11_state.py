from armnn_adapters.onnxruntime import *
from armnn_adapters.onnxruntime.errors import *
