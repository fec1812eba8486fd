"""Bounds on what a model may ask for."""

from typing import Any

import attrs

from armnn.errors import InvalidArgumentError, LimitError


def _positive(_limits: object, field: "attrs.Attribute[int]", value: Any) -> None:
    if not isinstance(value, int) or value < 1:
        raise InvalidArgumentError(f"limit {field.name} must be a positive integer, got {value!r}")


@attrs.frozen(kw_only=True)
class Limits:
    """Sizes past which a model is refused. Raise one with `load(..., limits=Limits(...))`."""

    tensor_bytes: int = attrs.field(default=2**32, validator=_positive)
    nodes: int = attrs.field(default=200_000, validator=_positive)
    nesting: int = attrs.field(default=32, validator=_positive)
    loop_trips: int = attrs.field(default=100_000, validator=_positive)

    def check(self, limit: str, amount: int, subject: str) -> None:
        """Refuse `subject` if `amount` is past the named limit."""
        if amount > (allowed := getattr(self, limit)):
            raise LimitError(
                f"{subject} needs {limit} of {amount:,}, past the limit of {allowed:,}; "
                f"if you trust the model, load it with limits=armnn.Limits({limit}=...)"
            )
