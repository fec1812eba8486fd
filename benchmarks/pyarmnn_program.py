"""An ordinary PyArmNN program, which times itself: `python pyarmnn_program.py MODEL BACKEND...`.

It prints a line of JSON with its outputs, and then the seconds of one run for each line of input.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

import pyarmnn as ann

path, *backends = sys.argv[1:]
parser = ann.ITfLiteParser()
network = parser.CreateNetworkFromBinaryFile(path)
runtime = ann.IRuntime(ann.CreationOptions())
preferences = [ann.BackendId(name) for name in backends]
options = ann.OptimizerOptions()
optimized, messages = ann.Optimize(network, preferences, runtime.GetDeviceSpec(), options)
network_id, _ = runtime.LoadNetwork(optimized)

input_names, saved = parser.GetSubgraphInputTensorNames(0), Path(path).with_suffix(".inputs.npz")
arrays = [np.load(saved)[name] for name in input_names]
inputs = ann.make_input_tensors(
    [parser.GetNetworkInputBindingInfo(0, x) for x in input_names], arrays
)
output_names = parser.GetSubgraphOutputTensorNames(0)
outputs = ann.make_output_tensors([parser.GetNetworkOutputBindingInfo(0, y) for y in output_names])

runtime.EnqueueWorkload(network_id, inputs, outputs)
print(json.dumps([y.tolist() for y in ann.workload_tensors_to_ndarray(outputs)]), flush=True)
for _ in sys.stdin:
    start = time.perf_counter()
    runtime.EnqueueWorkload(network_id, inputs, outputs)
    print(time.perf_counter() - start, flush=True)
