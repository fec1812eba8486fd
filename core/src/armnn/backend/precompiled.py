"""The one node of a plan that an earlier process made."""

from collections.abc import Callable
from typing import Any, NoReturn

import attrs

from armnn.graph import Array, Operator


@attrs.frozen(eq=False)
class Precompiled(Operator):
    """Only the backend whose `save_linked` made it is given one, and only to configure and link.

    That may raise `ReplanError`, and the plan is then made anew.
    """

    description: Any  # What `save_linked` returned, by way of JSON.
    nbytes: int  # Of what it wrote, which `PlanContext.precompiled` gives.
    read_into: Callable[[Array], None]

    def infer(self, *inputs: Any) -> NoReturn:
        raise TypeError("a precompiled node is given its outputs")
