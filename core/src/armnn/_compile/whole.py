"""Planning a network in one piece: a library has no planner to go on where a plan ends."""

from collections.abc import Iterable

from armnn._plan.entry import Entry
from armnn._plan.placement import unsupported
from armnn._plan.planner import Planner
from armnn._plan.tracer import Tracer
from armnn.errors import UnsupportedError
from armnn.graph import Node, Tensor
from armnn.graph.tensor import ValueNeededError
from armnn.network import ControlFlow
from armnn.network.control_flow import NotInlinableError

_CONTROL_FLOW = "it is control flow, whose course only a run decides"
_DATA_DEPENDENT = "its sizes depend on values that only a run gives"


class _WholeTracer(Tracer):
    """Refuses a node that would end the plan, and goes on to find the others."""

    def _copy(self, node: Node) -> tuple[Tensor, ...]:
        try:
            return super()._copy(node)
        except (ValueNeededError, NotInlinableError) as error:
            if self._depth:  # The macro around it may know another way.
                raise
            reason = _CONTROL_FLOW if isinstance(node.op, ControlFlow) else _DATA_DEPENDENT
            raise UnsupportedError(reason) from error


class WholePlanner(Planner):
    _tracer = _WholeTracer

    def _refusal(
        self, entry: Entry, tracer: Tracer, refused: Iterable[tuple[Node, str]]
    ) -> UnsupportedError:
        unreached = (node for node in entry.graph.nodes if node.outputs[0] not in tracer.copies)
        unreported = (node for node in unreached if node not in tracer.refused)
        flows = [(node, _CONTROL_FLOW) for node in unreported if isinstance(node.op, ControlFlow)]
        return unsupported(
            [*refused, *flows],
            "be compiled",
            "Export the model without them, or run it with armnn.load.",
        )
