"""Making plans until every point of a domain has one."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack, suppress

import attrs
import numpy as np

from armnn._compile.domain import Domain
from armnn._compile.plan_builder import BuiltPlan, PlanBuilder
from armnn._plan.entry import Argument, Entry
from armnn._plan.networks import graph_of
from armnn._plan.plan import Plan
from armnn._plan.planner import Planner
from armnn.errors import InvalidArgumentError, LimitError, UnsupportedError
from armnn.graph import UNKNOWN, Tensor
from armnn.network import Network
from armnn.sizes import is_known_shape, is_known_to_be, is_open

MOST_PLANS = 32


def require_bounds(network: Network, domain: Domain, planner: Planner) -> None:
    """Ask for the shapes that are missing, unless no shape would help."""
    if not domain.unbounded:
        return
    tensors = [network.inputs[name] for name in domain.unbounded]
    if all(tensor.has_rank for tensor in tensors):  # A node that cannot be compiled is told first.
        with suppress(InvalidArgumentError, LimitError):
            _plan(network, domain, planner, domain.largest)
    raise InvalidArgumentError(
        f"a library needs bounds for the unknown sizes of {', '.join(map(str, tensors))}; give "
        f"them as in --shape {domain.unbounded[0]}={_suggested_shape(tensors[0])}, "
        "or with shapes= in Python"
    )


def _suggested_shape(tensor: Tensor) -> str:
    sizes = ["1..512" if size is UNKNOWN else str(size) for size in tensor.shape]
    if tensor.rank > 1 and tensor.shape[0] is UNKNOWN:
        sizes[0] = "1"
    return ",".join(sizes) or "1,1..512"


def with_ties(network: Network, domain: Domain, planner: Planner) -> Domain:
    """Tie the dimensions that have one range, if the network needs them to be equal."""
    pairs = [
        (earlier, later)
        for (earlier, a), (later, b) in itertools.combinations(enumerate(domain.dimensions), 2)
        if a.sizes == b.sizes and len(a.sizes) > 1 and (a.input != b.input or a.name == b.name)
    ]
    if not pairs:
        return domain
    plan = _plan(network, domain, planner, domain.largest)
    sizes = [size for argument in plan.arguments for size in argument.shape]
    ties = list(domain.ties)
    for earlier, later in pairs:
        if is_open(sizes[later]) and is_known_to_be(sizes[earlier], sizes[later]):
            ties[later] = ties[earlier]
    return attrs.evolve(domain, ties=ties)


def cover(
    network: Network, domain: Domain, planner: Planner, cleanup: ExitStack
) -> list[BuiltPlan]:
    """Guards are checked at every point, so no size is taken on trust."""
    built: list[BuiltPlan] = []
    remaining = domain.points()
    while len(remaining):
        plan = _plan(network, domain, planner, domain.first_of(remaining))
        _require_steady_state(network, plan)
        builder = PlanBuilder(plan, planner.backends, domain, cleanup)
        is_served = builder.serves(remaining)
        built.append(builder.build(remaining[is_served]))
        remaining = remaining[~is_served]
        is_hopeless = plan.assumptions.why_fixed and len(remaining) > MOST_PLANS * is_served.sum()
        if len(remaining) and (is_hopeless or len(built) == MOST_PLANS):
            raise _too_many_plans(network, domain, plan, remaining)
    return built


def _plan(network: Network, domain: Domain, planner: Planner, sizes: Sequence[int]) -> Plan:
    is_fixed = all(len(each.sizes) == 1 for each in domain.dimensions)
    try:
        return planner.plan(_entry(network, domain), _values(network, domain, sizes))
    except InvalidArgumentError as error:
        if is_fixed:
            raise
        raise InvalidArgumentError(
            f"{error}\nA library must take every size in its ranges. Narrow them, or give them "
            "a step: 32..640:32, or range(32, 641, 32) in Python."
        ) from error


def _entry(network: Network, domain: Domain) -> Entry:
    """Open sizes are named by their place, so that only tied ones are taken to be equal."""
    sizes = [UNKNOWN if len(each.sizes) > 1 else each.sizes.start for each in domain.dimensions]
    leaders = (domain.dimensions[index] for index in domain.ties)
    names = (f"{each.input}[{each.axis}]" for each in leaders)
    start = Entry.start(graph_of(network), _values(network, domain, sizes))
    arguments: list[Argument] = []
    for argument in start.arguments:
        shape = []
        for dimension in argument.shape or ():
            name = next(names, "")  # The variables come last, and have no open sizes.
            shape.append(dimension._replace(name=name) if dimension else None)
        arguments.append(argument._replace(shape=tuple(shape)))
    return attrs.evolve(start, arguments=tuple(arguments), variables=len(network.variables))


def _values(network: Network, domain: Domain, sizes: Sequence[int]) -> list[Tensor]:
    state = (each.tensor.like(each.initial.shape) for each in network.variables)
    return [*domain.stand_ins(sizes), *state]


def _require_steady_state(network: Network, plan: Plan) -> None:
    updates = plan.results[len(network.outputs) :]
    for variable, (_, update) in zip(network.variables, updates, strict=True):
        if not is_known_shape(variable.initial.shape, update.shape):
            raise UnsupportedError(
                f"the variable {variable.tensor} changes its shape, so it cannot be compiled; "
                "make it an input and an output, or run the model with armnn.load"
            )


def _too_many_plans(
    network: Network, domain: Domain, last: Plan, remaining: np.ndarray
) -> UnsupportedError:
    mismatch = last.assumptions.bind(_values(network, domain, domain.first_of(remaining)))
    return UnsupportedError(
        f"these ranges need more than {MOST_PLANS} plans: {getattr(mismatch, 'reason', '')}\n"
        "Narrow them, give them a step, or fix the sizes."
    )
