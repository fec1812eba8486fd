from armnn_adapters.litert import *
