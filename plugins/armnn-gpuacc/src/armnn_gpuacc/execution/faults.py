"""Bad data that kernels meet, such as an index out of range, raised when the run is waited for."""

from collections.abc import Mapping

import numpy as np
import pyopencl as cl

from armnn.backend import GraphContext
from armnn.errors import InvalidArgumentError
from armnn_gpuacc.device import Stream, driver_errors
from armnn_gpuacc.launch import FaultReport
from armnn_gpuacc.memory import pinned


class Faults:
    """A flag and a value for each report, in one buffer. `reports` gives their layers' labels."""

    def __init__(self, reports: Mapping[FaultReport, str], context: GraphContext) -> None:
        stream = Stream.of(context)
        self._reports, self._stream, self._context = reports, stream, context
        self._rows = {report: row for row, report in enumerate(reports)}
        self._seen = pinned.empty(stream.device, (len(reports), 2), np.int64)
        self._seen[...] = 0
        self._may_be_raised = False
        with driver_errors("allocate its fault flags"):
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
            self._buffer = cl.Buffer(stream.device.context, flags, hostbuf=self._seen)

    def locate(self, report: FaultReport) -> tuple[cl.Buffer, int]:
        return self._buffer, 2 * self._rows[report]

    def clear(self) -> None:
        """Queue lowering the flags, unless the last run is known to have raised none."""
        if self._may_be_raised:
            zero = np.zeros(1, np.int32)
            with driver_errors("clear its fault flags"):
                cl.enqueue_fill_buffer(self._stream.queue, self._buffer, zero, 0, self._seen.nbytes)
        self._may_be_raised = True

    def collect(self) -> None:
        """Queue reading the flags."""
        self._stream.read(self._buffer, 0, self._seen)
        self._stream.afterwards.append(self._raise_first)

    def _raise_first(self) -> None:
        rows = zip(self._reports.items(), self._seen.tolist(), strict=True)
        for (report, label), (flag, value) in rows:
            if flag:
                limits = " x ".join(map(str, self._context.sizes.evaluate(report.limits)))
                raise InvalidArgumentError(f"{label}: {report.name.format(value, limits)}")
        self._may_be_raised = False
