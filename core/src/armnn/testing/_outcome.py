"""How a check can end."""

from collections.abc import Sequence
from enum import StrEnum, auto

import attrs


class Verdict(StrEnum):
    PASSED = auto()
    DECLINED = auto()  # The backend said that it does not offer this.
    FAILED = auto()
    BLOCKED = auto()  # By a fault that another check reports.


@attrs.frozen
class Outcome:
    check: str
    verdict: Verdict
    detail: str = ""


class DeclinedError(Exception):
    pass


class BlockedError(Exception):
    pass


class FaultError(Exception):
    operators: Sequence[str] = ()  # The labels of those that the backend was running.


def require(holds: object, fault: str) -> None:
    if not holds:
        raise FaultError(fault)
