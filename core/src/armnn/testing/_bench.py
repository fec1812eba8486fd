"""The backend under test, and the reference that it is held to."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
from armnn.errors import BackendUnavailableError, InvalidArgumentError, UnsupportedError
from armnn.graph import Array, Builder, Node, Operator, Tensor
from armnn.graph.operator import as_tensors
from armnn.memory import ICustomAllocator
from armnn.network import Network
from armnn.ops import Clamp
from armnn.plugin import CONTRACT_VERSION, hookimpl
from armnn.testing._cases import CASES
from armnn.testing._draft import Arrays, Case, Draft, Neighbour, Setting, relay
from armnn.testing._outcome import BlockedError, DeclinedError, FaultError, require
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
            reason = str(error).partition(f"; {self.name}: ")[2].split("\n")[0]
            if not reason:  # The backend has raised it, as `fixed_point` may.
                raise
            raise DeclinedError(reason) from None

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

    def check(self, draft: Draft, runs: int = 2) -> None:
        """A second run finds whatever the first left behind."""
        with self.watched(draft) as (session, watch):
            busy = {each.backend for each in session.placement}
            require(self.name in busy, "the case was optimised away")
            for _ in range(runs):
                feeds = draft.feeds()
                try:
                    expected = self.expected(draft, feeds)
                except InvalidArgumentError as mistake:
                    _require_refusal(session, feeds, mistake)
                    continue
                results = session.run(feeds)
                for name, array in expected.items():
                    require_same(name, results[name], array)
                watch.require_inputs_intact(feeds)

    def takes(self, draft: Draft) -> bool:
        try:
            self.optimize(draft)
        except DeclinedError:
            return False
        return True

    def passes(self, case: Case) -> bool:
        try:
            self.check(Draft(case, Setting.ALONE))
        except Exception:
            return False
        return True

    @cached_property
    def specimens(self) -> list[Case]:
        """Cases that the backend gets right, each of a different operator, for the other checks."""
        found: dict[type[Operator], Case] = {}
        is_spoilt = False
        for case in CASES:
            draft = Draft(case, Setting.ALONE)
            if (kind := type(draft.nodes[0].op)) in found or len(found) == _MOST_SPECIMENS:
                continue
            try:
                self.check(draft)
                found[kind] = case
            except Exception as error:  # A fault here is for the case's own check to report.
                is_spoilt |= not isinstance(error, DeclinedError)
        if is_spoilt and not found:
            raise BlockedError("it needs an operator whose own check passes")
        require(found, "it takes none of the suite's cases")
        return list(found.values())

    def reference(self, node: Node) -> Callable[..., Sequence[Array]] | None:
        """The reference's kernel. For a composite that has none, those of its parts."""
        if node.name == Neighbour.name:
            return partial(relay, node)
        if compute := self.runtime._registry.evaluator(node):
            return compute
        parts = Builder()
        results = node.op.decompose(parts, *node.inputs)
        if results is None or not all(map(self.reference, parts.nodes)):
            return None

        def in_parts(*arrays: Array) -> list[Array]:
            values = self._evaluate(parts.nodes, dict(zip(node.inputs, arrays, strict=True)))
            return [values[tensor] for tensor in as_tensors(results)]

        return in_parts

    def expected(self, draft: Draft, feeds: Arrays) -> dict[str, Array]:
        """The reference's kernels, node by node, with no optimiser in between."""
        values = {draft.inputs[name]: array for name, array in feeds.items()}
        values = self._evaluate(draft.nodes, values)
        return {name: values[tensor] for name, tensor in draft.outputs.items()}

    def _evaluate(self, nodes: Sequence[Node], values: dict[Tensor, Array]) -> dict[Tensor, Array]:
        for node in nodes:
            compute = self.reference(node)
            assert compute, f"the reference has no kernel for {node}"
            arrays = compute(
                *(each.value if each.constant else values[each] for each in node.inputs)
            )
            values.update(zip(node.outputs, arrays, strict=True))
        return values

    def require_right(self, draft: Draft, feeds: Arrays, results: Arrays) -> None:
        for name, expected in self.expected(draft, feeds).items():
            require_same(name, results[name], expected)


def _require_refusal(session: Session, feeds: Arrays, mistake: InvalidArgumentError) -> None:
    try:
        session.run(feeds)
    except InvalidArgumentError:
        return
    raise FaultError(f"it must raise InvalidArgumentError, since {mistake}")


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
