"""A session in brief: where its nodes ran, and the memory that it holds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import attrs

from armnn import Placement, Session, TensorInfo
from armnn_cli.terminal import format_bytes, show

_MOST_PLANS_SHOWN = 8


def nodes_by_backend(placement: Sequence[Placement]) -> dict[str, int]:
    return dict(Counter(entry.backend for entry in placement).most_common())


def describe_placement(counts: Mapping[str, int]) -> str:
    shares = (
        f"{count} {'node' if count == 1 else 'nodes'} on {backend}"
        for backend, count in counts.items()
    )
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


def named_shape(info: TensorInfo) -> list[int | str | None] | None:
    """The shape, with the model's name for each unknown size that has one."""
    if info.shape is None:
        return None
    sizes = zip_longest(info.shape, info.dimension_names[: len(info.shape)])
    return [(name or None) if size is None else size for size, name in sizes]


def plans_made(session: Session) -> list[dict[str, Any]]:
    return [attrs.asdict(plan) for plan in session.plans]


def show_plans(plans: Sequence[Mapping[str, Any]], indent: int) -> None:
    """How many were made and, if several, why. The values of a summary start at `indent`."""
    show("plans".ljust(indent) + f"{plans[-1]['number'] if plans else 0} made")
    if len(plans) <= 1:
        return
    for plan in plans[:_MOST_PLANS_SHOWN]:
        show(" " * indent + f"{plan['number']}: {plan['reason']}")
    if len(plans) > _MOST_PLANS_SHOWN:
        show(" " * indent + "... (--json has the rest)")
