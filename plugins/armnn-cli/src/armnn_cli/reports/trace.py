"""A profile in the Trace Event format, which Perfetto and chrome://tracing open."""

import dataclasses
import json

from armnn_cli.analysis.timing import Profile


def as_trace(profile: Profile, title: str) -> str:
    """The layers' median times end to end, on a track for each backend."""
    backends = dict.fromkeys(layer.backend for layer in profile.layers)
    tracks = {backend: track for track, backend in enumerate(backends, 1)}
    events: list[dict[str, object]] = [
        {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": title}}
    ]
    events += [
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": backend}}
        for backend, track in tracks.items()
    ]
    start = 0  # Whole nanoseconds, or rounding would make neighbours overlap.
    for layer in profile.layers:
        duration = round(layer.ms * 1e6)
        place = {"pid": 1, "tid": tracks[layer.backend], "ts": start / 1e3, "dur": duration / 1e3}
        about = {"name": layer.op, "cat": layer.backend, "args": dataclasses.asdict(layer)}
        events.append({"ph": "X", **place, **about})
        start += duration + 1
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"})
