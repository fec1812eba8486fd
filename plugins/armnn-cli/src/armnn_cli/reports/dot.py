"""The placed graph, for Graphviz."""

from collections.abc import Sequence

from armnn import Placement
from armnn.graph import Tensor
from armnn_cli.reports.colors import backend_colors
from armnn_cli.terminal import format_shape, plain

_LONGEST_LINE = 48
_LONGEST_TOOLTIP = 1000  # Graphviz refuses strings past 16 kB.


def as_dot(placement: Sequence[Placement]) -> str:
    colors = backend_colors(entry.backend for entry in placement)
    lines = ['node [shape=box, style="filled,rounded", fontname=sans, fontsize=11]']
    lines.append("edge [fontname=sans, fontsize=9]")
    sources: dict[Tensor, str] = {}
    used: set[Tensor] = set()

    def add_port(tensor: Tensor) -> str:
        port = f"port{len(lines)}"
        lines.append(f"{port} [shape=ellipse, fillcolor=white, label={_text(tensor.name)}]")
        return port

    def add_edge(tensor: Tensor, target: str) -> None:
        label = _text(f"{tensor.dtype}{format_shape(tensor.shape)}")
        lines.append(f"{sources[tensor]} -> {target} [label={label}]")

    for index, entry in enumerate(placement):
        label = _text(f"{entry.op} on {entry.backend}", entry.name)
        tooltip = _text(entry.name, entry.reason, longest=_LONGEST_TOOLTIP)
        color = colors[entry.backend]
        lines.append(f'node{index} [label={label}, tooltip={tooltip}, fillcolor="{color}"]')
        for tensor in entry.node.inputs:
            if not tensor.is_constant:
                sources[tensor] = sources.get(tensor) or add_port(tensor)
                add_edge(tensor, f"node{index}")
        used.update(entry.node.inputs)
        sources.update(dict.fromkeys(entry.node.outputs, f"node{index}"))
    for tensor in sources:
        if tensor not in used:
            add_edge(tensor, add_port(tensor))
    return "digraph placed {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _text(*lines: str, longest: int = _LONGEST_LINE) -> str:
    """Graphviz reads backslash escapes and HTML entities even between quotes."""
    shortened = (line if len(line) <= longest else f"...{line[3 - longest :]}" for line in lines)
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(plain(line).translate(escapes) for line in shortened) + '"'
