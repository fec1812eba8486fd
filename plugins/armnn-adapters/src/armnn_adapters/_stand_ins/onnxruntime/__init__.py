from pkgutil import extend_path

from armnn_adapters.onnxruntime import *
from armnn_adapters.onnxruntime import __version__

from . import capi

__path__ = extend_path(__path__, __name__)  # The real package's tools, if it is installed.
