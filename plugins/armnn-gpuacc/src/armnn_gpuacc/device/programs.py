"""Building programs, each once: they are kept in memory, and their binaries on disk."""

import threading
import warnings
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyopencl as cl

from armnn.backend import DiskCache
from armnn.errors import BackendError

_LOG_CHARACTERS = 2000


class Programs:
    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self._context, self._device = context, device
        self._built: dict[str, cl.Program] = {}
        self._options = ["-w"]
        if device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            # Or else 6 / 3 may fall just short of 2, which a floor or a cast turns into 1.
            self._options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        compiler = (device.platform.version, device.name, device.version, device.driver_version)
        self._compiler = repr((*compiler, self._options))

    def build(self, source: str) -> cl.Program:
        """Threads may call this at once. At worst, two of them build the same program."""
        self.build_all([source], threads=1)
        return self._built[source]

    def build_all(self, sources: Iterable[str], threads: int) -> None:
        if missing := set(sources).difference(self._built):
            # PoCL builds one program at a time anyway, and Oclgrind crashes if asked for two.
            on_cpu = self._device.type & cl.device_type.CPU
            pool = ThreadPoolExecutor(1 if on_cpu else threads, "GpuAcc-build")
            # While Python exits, a pool takes no work.
            for_each = pool.map if threading.main_thread().is_alive() else map
            try:
                # NVIDIA's compiler has a remark on every kernel, which PyOpenCL makes a warning.
                with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                    list(for_each(self._add, missing))
            finally:
                pool.shutdown(cancel_futures=True)

    def _add(self, source: str) -> None:
        self._built.setdefault(source, self._load(source) or self._compile(source))

    def _load(self, source: str) -> cl.Program | None:
        if binary := DiskCache("gpuacc").get(self._compiler + source):
            with suppress(cl.Error):  # A driver may refuse a binary of its own after an update.
                program = cl.Program(self._context, [self._device], [binary])
                program.build(self._options)
                return program
        return None

    def _compile(self, source: str) -> cl.Program:
        program = cl.Program(self._context, source)
        try:
            # False turns PyOpenCL's own cache off.
            program.build(self._options, [self._device], cache_dir=False)  # type: ignore[arg-type]
        except cl.Error as error:
            raise BackendError(
                f"a kernel does not build on {self._device.name}; update the driver, or "
                f"use another backend. The compiler says:\n{str(error)[:_LOG_CHARACTERS]}"
            ) from error
        devices = program.get_info(cl.program_info.DEVICES)
        binaries = program.get_info(cl.program_info.BINARIES)
        DiskCache("gpuacc").put(self._compiler + source, binaries[devices.index(self._device)])  # type: ignore
        return program
