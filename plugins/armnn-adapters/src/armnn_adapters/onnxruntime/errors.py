"""ONNX Runtime's exception types. Each of ours is raised as one of these, with its own message."""

from armnn import ArmnnError


class Fail(ArmnnError):
    """A model needs something that is not supported, or goes past a limit."""


class InvalidArgument(ArmnnError):
    """An input, an output's name or an option is wrong."""


class NoSuchFile(ArmnnError):
    """The model's file is missing."""


class InvalidProtobuf(ArmnnError):
    """The file is not an ONNX model, or is a damaged one."""


class RuntimeException(ArmnnError):
    """A backend failed at its work."""


# Programs import and catch the rest, but nothing here raises them.


class InvalidGraph(ArmnnError): ...


class NotImplemented(ArmnnError): ...


class NoModel(ArmnnError): ...


class NotFound(ArmnnError): ...


class ModelLoaded(ArmnnError): ...


class EngineError(ArmnnError): ...


class EPFail(ArmnnError): ...
