"""The backend under test, and the reference that it is held to."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, Unpack

import numpy as np

from armnn._load.backends import start_backend
from armnn._load.optimized import OptimizedNetwork
from armnn._load.options import Options, Settings
from armnn._run.session import Session
from armnn._runtime import Runtime, optimize
from armnn.backend import GraphConfig, IDeviceBackend
from armnn.errors import BackendUnavailableError, UnsupportedError
from armnn.graph import Array, Node, Tensor
from armnn.memory import ICustomAllocator
from armnn.network import Network
from armnn.ops import Clamp
from armnn.plugin import CONTRACT_VERSION, hookimpl
from armnn.testing._cases import CASES
from armnn.testing._draft import Arrays, Case, Draft, Neighbour, Setting, relay
from armnn.testing._outcome import DeclinedError, FaultError, require
from armnn.testing._watch import Watch

_MOST_SPECIMENS = 8


class _NeighbourPlugin:
    ARMNN_CONTRACT = CONTRACT_VERSION

    @hookimpl
    def armnn_backends(self) -> list[type[IDeviceBackend]]:
        return [Neighbour]


class Bench:
    def __init__(self, name: str, options: Mapping[str, Any], plugins: Iterable[object]) -> None:
        self.name, self._plugins = name, [*plugins, _NeighbourPlugin()]
        self._options = Settings.of({"backend_options": {name: options}}).backend_options[name]
        self.runtime = self.new_runtime()
        self.new_backend()
        x = Tensor((1,), np.float32)
        if self.runtime._registry.evaluator(Node(Clamp(), (x,), (x.like(),))) is None:
            raise BackendUnavailableError(
                "there is no reference to compare with; install armnn-cpuref"
            )

    def new_runtime(self, allocator: ICustomAllocator | None = None) -> Runtime:
        return Runtime({self.name: allocator} if allocator else {}, plugins=self._plugins)

    def new_backend(self, allocator: ICustomAllocator | None = None) -> IDeviceBackend:
        registry = self.runtime._registry
        outcome: IDeviceBackend | str = f"it is not installed{registry.skipped}"
        if kind := registry.backends.get(self.name):
            outcome = start_backend(kind, GraphConfig(), self._options, allocator)
        if isinstance(outcome, str):
            raise BackendUnavailableError(f"cannot check {self.name}: {outcome}")
        return outcome

    def optimize(
        self, network: Network, runtime: Runtime | None = None, **options: Unpack[Options]
    ) -> OptimizedNetwork:
        """Nothing can fall back, so a case passes only on the backend's own work."""
        options.setdefault("threads", 1)
        options["backend_options"] = {self.name: self._options}
        order = [Neighbour.name, self.name]
        try:
            return optimize(network, order, runtime or self.runtime, **options)
        except UnsupportedError as error:
            raise DeclinedError(
                str(error).partition(f"; {self.name}: ")[2].split("\n")[0]
            ) from None

    @contextmanager
    def watched(
        self, network: Network, fail_at: int | None = None, **options: Unpack[Options]
    ) -> Iterator[tuple[Session, Watch]]:
        optimized = self.optimize(network, **options)
        watch = Watch(optimized._planner.backends.ready[self.name], fail_at)
        failure = None
        with watch.watching():
            try:
                with self.runtime.load_network(optimized) as session:
                    yield session, watch
            except Exception as error:  # Even then, nothing may be left allocated.
                failure = error
        if failure:
            raise failure
        watch.require_margins_intact()

    @cached_property
    def specimens(self) -> list[Case]:
        """Cases that the backend takes, each of a different operator, for the other checks."""
        found: dict[str, Case] = {}
        for case in CASES:
            draft = Draft(case, Setting.ALONE)
            kind = type(draft.nodes[0].op).__name__
            if kind not in found and len(found) < _MOST_SPECIMENS:
                try:
                    self.optimize(draft)
                except DeclinedError:
                    continue
                found[kind] = case
        require(found, "it takes none of the suite's cases")
        return list(found.values())

    def expected(self, draft: Draft, feeds: Arrays) -> dict[str, Array]:
        """The reference's kernels, node by node, with no optimiser in between."""
        values = {draft.inputs[name]: array for name, array in feeds.items()}
        for node in draft.nodes:
            is_relay = node.name == Neighbour.name
            compute = partial(relay, node) if is_relay else self.runtime._registry.evaluator(node)
            assert compute, f"the reference has no kernel for {node}"
            arrays = compute(
                *(each.value if each.constant else values[each] for each in node.inputs)
            )
            values.update(zip(node.outputs, arrays, strict=True))
        return {name: values[tensor] for name, tensor in draft.outputs.items()}

    def require_right(self, draft: Draft, feeds: Arrays, results: Arrays) -> None:
        for name, expected in self.expected(draft, feeds).items():
            require_same(name, results[name], expected)


def require_same(name: str, got: Array, expected: Array) -> None:
    """Integers exactly, and floats within 1e-4 of the largest (half floats: 4e-3)."""
    given, wanted = (f"{each.dtype}{list(each.shape)}" for each in (got, expected))
    require(given == wanted, f"{name} is {given}, not {wanted}")
    right = got == expected
    if expected.dtype.kind == "f":
        share = 4e-3 if expected.dtype == np.float16 else 1e-4
        largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        right = np.isclose(got, expected, 0, share * largest + 1e-6, equal_nan=True)
    if not right.all():
        first = tuple(np.argwhere(~right)[0].tolist())
        raise FaultError(
            f"{np.count_nonzero(~right)} of {right.size} values of {name} are wrong; "
            f"at {list(first)} it has {got[first]}, not {expected[first]}",
        )
