"""Networks: graphs that may hold unknown sizes, subgraphs, state and a reader's own operators."""

from armnn.network.control_flow import Call, ControlFlow, If, Loop, While
from armnn.network.macro import Custom, CustomOperator, Macro
from armnn.network.network import Network

__all__ = [
    "Call",
    "ControlFlow",
    "Custom",
    "CustomOperator",
    "If",
    "Loop",
    "Macro",
    "Network",
    "While",
]
