"""Every error that armnn raises on purpose."""


class ArmnnError(Exception):
    """The base of all armnn errors."""


class InvalidArgumentError(ArmnnError, ValueError):
    """The caller passed something that cannot work."""


class ModelFormatError(ArmnnError):
    """A file is not a model, or is a damaged one."""


class UnsupportedError(ArmnnError):
    """A valid model needs something that no reader or chosen backend offers."""


class LimitError(ArmnnError):
    """A model goes past one of its `Limits`."""


class BackendUnavailableError(InvalidArgumentError):
    """No backend that the caller asked for is installed and able to run here."""


class BackendError(ArmnnError):
    """A backend or an allocator failed at its work."""


class ReplanError(BackendError):
    """A backend found, while it was configured or linked, that it cannot run what it accepted.

    The plan is made once more, so `validate_node` and `rewrite` must know better by then.
    """


class MemoryImportError(ArmnnError):
    """A caller's buffer cannot be used in place."""
