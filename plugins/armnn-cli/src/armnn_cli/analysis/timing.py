"""The time of each layer, over several runs."""

import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from armnn import LayerEvent, MemoryBlock, Placement, Session
from armnn.graph import Array, Node, Shape
from armnn_cli.analysis.flops import count_flops
from armnn_cli.summary import memory_totals


@dataclass(frozen=True)
class LayerTime:
    """What a backend runs as one step. In a loop, the time and work are those of all its calls."""

    name: str
    op: str
    backend: str
    shape: Shape
    calls: int
    ms: float
    share: float
    flops: int
    gflops_per_second: float | None


@dataclass(frozen=True)
class Profile:
    runs: int
    run_ms: float  # An ordinary run, in which no layer waits to be timed.
    layers_ms: float
    layers: list[LayerTime]
    memory: dict[str, int]
    blocks: Sequence[MemoryBlock]


def measure(session: Session, inputs: Mapping[str, Array], runs: int) -> Profile:
    """Medians over `runs` runs, after one more that is not counted."""
    whole: list[float] = []
    samples: defaultdict[Node, list[float]] = defaultdict(list)
    for _ in range(runs + 1):
        start = time.perf_counter()
        session.run(inputs)
        whole.append(time.perf_counter() - start)
        events = session.profile(inputs)
        totals: defaultdict[Node, float] = defaultdict(float)
        for event in events:
            totals[event.node] += event.seconds
        for node, seconds in totals.items():
            samples[node].append(seconds)
    medians = {node: statistics.median(samples[node][-runs:]) for node in totals}
    layers = _layers(events, medians, session.placement)
    run_ms, layers_ms = statistics.median(whole[1:]) * 1e3, sum(medians.values()) * 1e3
    return Profile(runs, run_ms, layers_ms, layers, memory_totals(session), session.memory.blocks)


def _layers(
    events: Sequence[LayerEvent], seconds: Mapping[Node, float], placement: Sequence[Placement]
) -> list[LayerTime]:
    calls = Counter(event.node for event in events)
    work, total = _flops_by_step(placement, seconds), sum(seconds.values())
    layers = []
    for node, event in {event.node: event for event in events}.items():
        taken, flops = seconds[node], work[node] * calls[node]
        layers.append(
            LayerTime(
                event.name,
                event.op,
                event.backend,
                node.outputs[0].shape,
                calls[node],
                ms=taken * 1e3,
                share=taken / (total or 1),
                flops=flops,
                gflops_per_second=flops / taken / 1e9 if flops and taken else None,
            )
        )
    return layers


def _flops_by_step(placement: Sequence[Placement], seconds: Mapping[Node, float]) -> Counter[Node]:
    """Backends fuse nodes into operators of their own, so count the work before they did."""
    by_name: defaultdict[str, list[Node]] = defaultdict(list)
    for step in seconds:
        for name in step.sources:
            by_name[name].append(step)
    work: Counter[Node] = Counter()
    for node in (entry.node for entry in placement):
        if (flops := count_flops(node)) and (steps := by_name[node.name]):
            # One node of a model can become several steps, which all bear its name. The work is
            # that of the step which shares the most tensors with it, or else of the slowest.
            tensors = {*node.inputs[1:], *node.outputs}
            likeness = {s: (len(tensors & {*s.inputs, *s.outputs}), seconds[s]) for s in steps}
            work[max(steps, key=likeness.__getitem__)] += flops
    return work
