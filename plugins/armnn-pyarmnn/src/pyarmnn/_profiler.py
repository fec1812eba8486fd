"""Timing each layer."""

import itertools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import armnn

__all__ = ["IProfiler", "ProfilerData", "get_profiling_data"]


class ProfilerData(NamedTuple):
    inference_data: dict[str, Any]
    per_workload_execution_data: dict[str, dict[str, Any]]


class _Workload(NamedTuple):
    position: int
    op: str
    layer: str
    backend: str


class IProfiler:
    """Times are in microseconds. A run's time is the sum of its layers'."""

    def __init__(self) -> None:
        self._enabled = False
        self._totals: list[float] = []
        self._workloads: dict[_Workload, list[float]] = {}

    def EnableProfiling(self, enableProfiling: bool) -> None:
        self._enabled = bool(enableProfiling)

    def IsProfilingEnabled(self) -> bool:
        return self._enabled

    def as_json(self) -> str:
        numbers = itertools.count(1)

        def event(name: str, times: list[float], **details: str) -> tuple[str, dict[str, Any]]:
            number = next(numbers)
            clock = {"type": "Measurement", "raw": times, "unit": "us"}
            return f"{name}_#{number}", {
                "type": "Event",
                f"Wall clock time_#{number}": clock,
                **details,
            }

        name, inference = event("inference_measurements", self._totals)
        idle = [0.0] * len(self._totals)
        stages = dict([event("PrepareInputs", idle), event("PrepareOutputs", idle)])
        execute_name, execute = event("Execute", self._totals)
        stages[execute_name] = execute
        execute.update(
            event(_title(each), times, layer=each.layer, backend=each.backend)
            for each, times in self._workloads.items()
        )
        runs = {name: inference | stages} if self._totals else {}
        return json.dumps({"ArmNN": runs}, indent="\t")

    def event_log(self) -> str:
        rows = (
            f"{_title(each):>50} {sum(times) / len(times):>14.3f} {len(times):>6} "
            f"{each.backend:>10}  {each.layer!r}\n"
            for each, times in self._workloads.items()
        )
        return (
            f"Event Sequence - Name | Mean duration (us) | Runs | Device | Layer\n{''.join(rows)}"
        )

    def _record(self, events: Sequence[armnn.LayerEvent]) -> None:
        self._totals.append(sum(event.seconds for event in events) * 1e6)
        for position, event in enumerate(events):
            workload = _Workload(position, event.op, event.name, event.backend)
            self._workloads.setdefault(workload, []).append(event.seconds * 1e6)


def get_profiling_data(profiler: IProfiler) -> ProfilerData:
    def timing(times: list[float], **details: str) -> dict[str, Any]:
        return {"time_unit": "us", "execution_time": list(times), **details}

    workloads = {
        f"{_title(each)}_#{number}": timing(times, backend=each.backend, layer=each.layer)
        for number, (each, times) in enumerate(profiler._workloads.items(), 5)  # As in `as_json`.
    }
    return ProfilerData(timing(profiler._totals), workloads)


def _title(workload: _Workload) -> str:
    return f"{workload.backend}{workload.op}Workload_Execute"
