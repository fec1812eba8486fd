"""A session in brief: where its nodes ran, and the memory that it holds."""

from collections import Counter
from collections.abc import Mapping

from armnn import Session
from armnn_cli.terminal import format_bytes


def nodes_by_backend(session: Session) -> dict[str, int]:
    return dict(Counter(entry.backend for entry in session.placement).most_common())


def describe_placement(counts: Mapping[str, int]) -> str:
    shares = (f"{n} node{'s' * (n != 1)} on {backend}" for backend, n in counts.items())
    return ", ".join(shares) or "no nodes"


def memory_totals(session: Session) -> dict[str, int]:
    report = session.memory
    totals = ("weights_bytes", "arena_bytes", "lower_bound_bytes", "scratch_bytes", "copied_bytes")
    return {name: getattr(report, name) for name in totals}


def describe_memory(totals: Mapping[str, int]) -> str:
    sizes = {name: format_bytes(count) for name, count in totals.items()}
    return (
        "weights {weights_bytes}, arena {arena_bytes} (lower bound {lower_bound_bytes}), "
        "scratch {scratch_bytes}"
    ).format_map(sizes)
