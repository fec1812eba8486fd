"""The `onnx.backend` adapter: pass this module to `onnx.backend.test.BackendTest`, for one.

Keyword arguments are those of `armnn.load`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import armnn

__all__ = [
    "Backend",
    "PreparedModel",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]

_TEST_RUNNER_OPTIONS = ("rtol", "atol")  # `BackendTest` hands its tolerances on to `prepare`.


class PreparedModel(base.BackendRep):
    """A loaded model. `session` is the `armnn` session behind it."""

    def __init__(self, session: armnn.Session) -> None:
        self.session = session
        self._results = base.namedtupledict("Outputs", list(session.outputs))

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a mapping by name, a sequence in the model's order, or one array."""
        if isinstance(inputs, list | tuple):
            names = list(self.session.inputs)
            if len(inputs) != len(names):
                raise armnn.InvalidArgumentError(
                    f"the model takes {len(names)} inputs, {names}, but got {len(inputs)}"
                )
            inputs = dict(zip(names, inputs, strict=True))
        results = self.session.run(inputs, **kwargs)
        return self._results(*results.values())


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Arrays live on the CPU. The `backends` option says where they are computed."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        if not cls.supports_device(device):
            raise armnn.InvalidArgumentError(
                f"the device must be 'CPU', not {device!r}; for a GPU, pass backends=['GpuAcc']"
            )
        options = {key: value for key, value in kwargs.items() if key not in _TEST_RUNNER_OPTIONS}
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return PreparedModel(armnn.load(source, **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Run one node, of the opset `opset_version` (by default the newest)."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=False))
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], node.op_type, declared, outputs),
            opset_imports=[helper.make_opsetid(node.domain, opset)],
        )
        return cls.run_model(model, arrays, device, **kwargs)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
