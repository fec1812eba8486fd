"""CpuAcc with every tensor, weight and scratch buffer beside a page that may not be touched."""

import ctypes
import mmap

import numpy as np

import armnn
from armnn.backend import HostTensor
from armnn.memory import Region
from armnn.sizes import round_up
from armnn_cpuacc.backend import CpuAcc

_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def guarded_bytes(size, flush_with):
    """Bytes that read as NaN, whose "start" or "end" touches a forbidden page."""
    page = mmap.PAGESIZE
    room = round_up(size, page)
    pages = np.frombuffer(mmap.mmap(-1, room + 2 * page, mmap.MAP_PRIVATE), np.uint8)
    pages[:] = 0xFF
    for guard in (0, page + room):
        assert _protect(pages.ctypes.data + guard, page, 0) == 0
    return pages[page + (room - size) * (flush_with == "end") :][:size]


class _GuardedTensor(HostTensor):
    """Ignores its place in the arena, where its neighbours would hide a stray access."""

    flush_with = "end"

    def attach(self, region, offset):
        if self.root is self:
            size = self.capacity
            region, offset = Region(guarded_bytes(size, self.flush_with), size), 0
        super().attach(region, offset)


class Guarded(CpuAcc):
    name = "Guarded"
    takes_open_sizes = True
    default_options = {**CpuAcc.default_options, "flush_with": "end"}  # noqa: RUF012

    def create_tensor(self, tensor):
        handle = _GuardedTensor(tensor, self.backend_allocator())
        handle.flush_with = self.options["flush_with"]
        return handle


def load_on(backend, model, fallback=(), backend_options=None, **options):
    """Load a model on a backend class that is not installed."""

    class Plugin:
        ARMNN_CONTRACT = 1

        @armnn.hookimpl
        def armnn_backends(self):
            return [backend]

    runtime = armnn.Runtime(plugins=[Plugin()])
    network = model if isinstance(model, armnn.Network) else armnn.read_model(model)
    options["backend_options"] = {backend.name: backend_options or {}}
    optimized = armnn.optimize(network, [backend.name, *fallback], runtime, **options)
    return runtime.load_network(optimized)


def run_guarded(model, inputs, fallback=(), **options):
    """Run against both guards, which kill the process if touched. Returns the outputs."""
    runs = []
    for flush_with in ("start", "end"):
        with load_on(Guarded, model, fallback, {"flush_with": flush_with}, **options) as session:
            runs.append(session.run(inputs))
    np.testing.assert_equal(*runs)
    return runs[0]
