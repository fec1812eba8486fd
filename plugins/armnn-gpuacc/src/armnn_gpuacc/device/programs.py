"""Building programs, each once: they are kept in memory, and their binaries on disk."""

import threading
import warnings
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, cast

import pyopencl as cl

from armnn.backend import DiskCache
from armnn.errors import BackendError
from armnn_gpuacc.device import splicing
from armnn_gpuacc.device.choice import is_nvidia
from armnn_gpuacc.launch import Launch

_LOG_CHARACTERS = 2000
_CORRECTLY_ROUNDED = cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT


class Programs:
    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self._context, self._device = context, device
        self._built: dict[str, cl.Program] = {}
        self._options = ["-w"]
        self.exact_division = bool(device.single_fp_config & _CORRECTLY_ROUNDED)
        if self.exact_division:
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

    def misfit(self, launches: Iterable[Launch]) -> str:
        """Why the device would refuse one of these, by its kernel's own limits. Empty if none."""
        device, ask = self._device, cl.kernel_work_group_info
        for source, name, (items,) in {(x.source, x.kernel, x.local_size) for x in launches}:
            kernel = cl.Kernel(self.build(source), name)
            # NVIDIA's driver says 256 of any kernel, and its assembler refuses what cannot run.
            if is_nvidia(device):
                continue
            most = kernel.get_work_group_info(ask.WORK_GROUP_SIZE, device)
            if items > most:
                return f"its kernel {name} needs {items} work-items in a group, and may have {most}"
            needed = kernel.get_work_group_info(ask.LOCAL_MEM_SIZE, device)
            present = device.local_mem_size
            if needed > present:
                return f"its kernel {name} needs {needed:,} bytes of local memory, of {present:,}"
        return ""

    def _add(self, source: str) -> None:
        self._built.setdefault(source, self._load(source) or self._compile(source))

    def _load(self, source: str) -> cl.Program | None:
        if binary := DiskCache("gpuacc").get(self._compiler + source):
            with suppress(cl.Error):  # A driver may refuse a binary of its own after an update.
                return self._from_binary(binary)
        return None

    def _compile(self, source: str) -> cl.Program:
        try:
            program = cl.Program(self._context, source)
            # False turns PyOpenCL's own cache off.
            program.build(self._options, [self._device], cache_dir=False)  # type: ignore[arg-type]
            binary = self.binary(program)
            if splicing.needs_editing(source):
                binary = splicing.edited(binary.decode("latin-1"), source).encode("latin-1")
                program = self._from_binary(binary)
        except cl.Error as error:
            raise BackendError(
                f"a kernel does not build on {self._device.name}; update the driver, or "
                f"use another backend. The compiler says:\n{str(error)[:_LOG_CHARACTERS]}"
            ) from error
        DiskCache("gpuacc").put(self._compiler + source, binary)
        return program

    def binary(self, program: cl.Program) -> bytes:
        """NVIDIA's is PTX text."""
        devices: Any = program.get_info(cl.program_info.DEVICES)
        binaries: Any = program.get_info(cl.program_info.BINARIES)
        return cast("bytes", binaries[devices.index(self._device)])

    def _from_binary(self, binary: bytes) -> cl.Program:
        program = cl.Program(self._context, [self._device], [binary])
        program.build(self._options)
        return program
