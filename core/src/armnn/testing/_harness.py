"""Loading and running cases on the backend under test."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from armnn._load.backends import start_backend
from armnn._load.optimized import OptimizedNetwork
from armnn._load.options import Options, Settings
from armnn._run.session import Session
from armnn._runtime import Runtime, optimize
from armnn.backend import GraphConfig, IDeviceBackend
from armnn.errors import BackendUnavailableError, InvalidArgumentError, UnsupportedError
from armnn.graph import Node, Operator, Tensor
from armnn.memory import ICustomAllocator
from armnn.network import Network
from armnn.ops import Clamp
from armnn.testing._case import Arrays, Case, CaseNetwork, Setting
from armnn.testing._cases import CASES
from armnn.testing._neighbour import Neighbour, NeighbourPlugin
from armnn.testing._outcome import BlockedError, DeclinedError, FaultError, require
from armnn.testing._reference import Reference, require_same
from armnn.testing._watch import Watch

_MOST_PASSING_CASES = 8


class Harness:
    def __init__(self, name: str, options: Mapping[str, Any], plugins: Iterable[object]) -> None:
        self.name, self._plugins = name, [*plugins, NeighbourPlugin()]
        self._options = Settings.of({"backend_options": {name: options}}).backend_options[name]
        self.runtime = self.new_runtime()
        self.new_backend()  # So one that cannot start is told before any check.
        self.reference = Reference(self.runtime._registry.evaluator)
        x = Tensor((1,), np.float32)
        if self.reference.kernel_for(Node(Clamp(), (x,), (x.like(),))) is None:
            raise BackendUnavailableError(
                "there is no reference to compare with; install armnn-cpuref"
            )

    def new_runtime(self, allocator: ICustomAllocator | None = None) -> Runtime:
        return Runtime({self.name: allocator} if allocator else {}, plugins=self._plugins)

    def new_backend(self, allocator: ICustomAllocator | None = None) -> IDeviceBackend:
        registry = self.runtime._registry
        installed = ", ".join(name for name in registry.backends if name != Neighbour.name)
        outcome: IDeviceBackend | str = (
            f"it is not installed; the installed backends are {installed or 'none'}. A package "
            f"adds its own with an entry point in the group 'armnn'{registry.skipped}"
        )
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
            reason = str(error).partition(f"; {self.name}: ")[2].split("\n")[0]
            if not reason:  # The backend has raised it, as `fixed_point` may.
                raise
            raise DeclinedError(reason) from None

    @contextmanager
    def watched(
        self, network: Network, fail_at: int | None = None, **options: Unpack[Options]
    ) -> Iterator[tuple[Session, Watch]]:
        optimized = self.optimize(network, **options)
        watch = Watch(optimized._source.backends.ready[self.name], fail_at)
        failure = None
        with self._naming_operators(optimized):
            with watch.watching():
                try:
                    with self.runtime.load_network(optimized) as session:
                        yield session, watch
                except Exception as error:  # Even then, nothing may be left allocated.
                    failure = error
            if failure:
                raise failure
            watch.require_margins_intact()

    @contextmanager
    def _naming_operators(self, optimized: OptimizedNetwork) -> Iterator[None]:
        try:
            yield
        except FaultError as fault:
            fault.operators = [each.op for each in optimized.placement if each.backend == self.name]
            raise

    def check(self, network: CaseNetwork, runs: int = 2) -> None:
        """A second run finds whatever the first left behind."""
        with self.watched(network) as (session, watch):
            busy = {each.backend for each in session.placement}
            require(self.name in busy, "the case was optimised away")
            for _ in range(runs):
                feeds = network.feeds()
                try:
                    expected = self.reference.expected(network, feeds)
                except InvalidArgumentError as mistake:
                    _require_refusal(session, feeds, mistake)
                    continue
                results = session.run(feeds)
                for name, array in expected.items():
                    require_same(name, results[name], array)
                watch.require_inputs_intact(feeds)

    def takes(self, network: CaseNetwork) -> bool:
        try:
            self.optimize(network)
        except DeclinedError:
            return False
        return True

    def passes(self, case: Case) -> bool:
        try:
            self.check(CaseNetwork(case, Setting.ALONE))
        except Exception:
            return False
        return True

    @cached_property
    def passing_cases(self) -> list[Case]:
        """Cases that the backend gets right, each of a different operator, for the other checks."""
        found: dict[type[Operator], Case] = {}
        has_faults = False
        for case in CASES:
            network = CaseNetwork(case, Setting.ALONE)
            if (kind := type(network.nodes[0].op)) in found or len(found) == _MOST_PASSING_CASES:
                continue
            try:
                self.check(network)
                found[kind] = case
            except DeclinedError:
                continue
            except Exception:  # It is for the case's own check to report.
                has_faults = True
        if has_faults and not found:
            raise BlockedError("it needs an operator whose own check passes")
        require(found, "it takes none of the suite's cases")
        return list(found.values())

    def check_run(self, session: Session, network: CaseNetwork) -> None:
        feeds = network.feeds()
        self.require_right(network, feeds, session.run(feeds))

    def require_right(self, network: CaseNetwork, feeds: Arrays, results: Arrays) -> None:
        for name, expected in self.reference.expected(network, feeds).items():
            require_same(name, results[name], expected)


def _require_refusal(session: Session, feeds: Arrays, mistake: InvalidArgumentError) -> None:
    try:
        session.run(feeds)
    except InvalidArgumentError:
        return
    raise FaultError(f"it must raise InvalidArgumentError, since {mistake}")
