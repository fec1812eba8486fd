"""CpuAcc ahead of time. Methods import the kernels, so that discovery stays light."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from armnn.backend import Function, ICompiler, Library, PlanContext
from armnn_cpuacc.backend import CpuAcc

if TYPE_CHECKING:
    from armnn_cpuacc.linking import Configured


class CpuAccCompiler(CpuAcc, ICompiler):
    """Plans as CpuAcc does, and links the same kernels and tables into a library."""

    takes_open_sizes = True

    @classmethod
    @contextlib.contextmanager
    def targeting(cls, target: str | None) -> Iterator[None]:
        from armnn_cpuacc.jit.target import targeting
        from armnn_cpuacc.library.toolchain import building_for

        with building_for(target) as cpu, targeting(cpu):
            yield

    def initialize_backend(self) -> None:
        super().initialize_backend()
        self._threads = self.config.threads  # The target may have more cores than this machine.

    def link_ahead(self, functions: Sequence[Function], context: PlanContext) -> object:
        from armnn_cpuacc.linking import join

        return join(cast("Sequence[Configured]", functions), self._threads, context)

    def write_library(self, library: Library, binary: Path, header: Path) -> None:
        from armnn_cpuacc.library.writer import write

        write(library, binary, header)
