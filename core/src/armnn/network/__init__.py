"""Networks: graphs that may hold unknown sizes, subgraphs, state and a reader's own operators."""

from armnn.network.control_flow import Call, ControlFlow, If, Loop, While
from armnn.network.expansion import Expansion, Integers, integer, integers
from armnn.network.macro import Custom, CustomOperator, Macro
from armnn.network.network import Network

__all__ = [
    "Call",
    "ControlFlow",
    "Custom",
    "CustomOperator",
    "Expansion",
    "If",
    "Integers",
    "Loop",
    "Macro",
    "Network",
    "While",
    "integer",
    "integers",
]
