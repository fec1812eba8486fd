"""Checking what operators compute, against the reference."""

from collections.abc import Iterator
from contextlib import contextmanager

import attrs
import numpy as np

from armnn import ops
from armnn.errors import ArmnnError, InvalidArgumentError
from armnn.graph import Array
from armnn.testing._case import OTHER_SIZES, Case, CaseNetwork, Setting
from armnn.testing._forms.form import Form, Numbers, most_changed_first
from armnn.testing._harness import Harness
from armnn.testing._outcome import BlockedError, DeclinedError, FaultError, require

_DRAWS = 4096


def check(harness: Harness, case: Case) -> None:
    for setting in Setting:
        with _prefixing_faults(setting):
            harness.check(CaseNetwork(case, setting))


def check_attributes(harness: Harness, form: Form) -> str:
    """Every variant that the backend takes must be right. Says how many those are."""
    taken, refusals = 0, []
    for variant in (each for numbers in form.numbers for each in form.variants(numbers)):
        if network := _meaningful(harness, form.case(variant)):
            try:
                with _prefixing_faults(f"with {variant}"):
                    harness.check(network, runs=1)
                taken += 1
            except DeclinedError as refusal:
                refusals.append(refusal)
    if not taken:
        raise refusals[0]
    return f"it takes {taken} of {taken + len(refusals)} cases" if refusals else ""


def check_open_sizes(harness: Harness, form: Form) -> None:
    """For each type, the variant with the most changes that the backend takes."""
    cases = [case for numbers in form.numbers if (case := _most_changed(harness, form, numbers))]
    if not cases:
        raise DeclinedError("it takes none of its cases")
    for case in cases:
        try:
            with _prefixing_faults(f"with {case.name.removeprefix(form.name + ', ')}"):
                check_sizes_of(harness, case)
        except FaultError:
            if not harness.passes(case):
                raise BlockedError("it fails with fixed sizes too") from None
            raise


def check_sizes_of(harness: Harness, case: Case) -> None:
    """One session runs sizes that grow, shrink and come back."""
    with harness.watched(CaseNetwork(case, Setting.ALONE, sizes=None)) as (session, _):
        for sizes in OTHER_SIZES:
            network = CaseNetwork(case, Setting.ALONE, sizes)
            feeds = network.feeds()
            with _prefixing_faults(f"on shapes {[list(x.shape) for x in feeds.values()]}"):
                harness.require_right(network, feeds, session.run(feeds))
        if all(each.backend != harness.name for each in session.placement):
            raise DeclinedError("it takes no open sizes")


def check_noise(harness: Harness) -> None:
    """Generators differ, so only the distribution and the use of the seed can be checked."""

    def drawn_twice(op: ops.Random) -> list[Array]:
        network = CaseNetwork(Case("noise", lambda network: network.apply(op)), Setting.ALONE)
        with harness.watched(network) as (session, _):
            return [session.run({})["y0"] for _ in range(2)]

    uniform = ops.Random((_DRAWS,), "float32")
    first, again = drawn_twice(uniform)
    require(not np.array_equal(first, again), "without a seed, two runs drew the same")
    first, again = drawn_twice(attrs.evolve(uniform, seed=7))
    other, _ = drawn_twice(attrs.evolve(uniform, seed=8))
    require(np.array_equal(first, again), "with a seed, two runs drew differently")
    require(not np.array_equal(first, other), "two seeds gave the same numbers")
    normal, _ = drawn_twice(attrs.evolve(uniform, seed=7, normal=True))
    for kind, noise, expected in (("uniform", first, (0.5, 12**-0.5)), ("normal", normal, (0, 1))):
        found = float(noise.mean()), float(noise.std())
        is_near = np.allclose(found, expected, 0, 6 * expected[1] / _DRAWS**0.5)
        require(is_near, f"{kind} noise has the mean and deviation {found}")


def _meaningful(harness: Harness, case: Case) -> CaseNetwork | None:
    """None if the attributes contradict each other, or mean nothing for this type."""
    try:
        network = CaseNetwork(case, Setting.ALONE)
    except InvalidArgumentError:
        return None
    return network if all(map(harness.reference.kernel_for, network.nodes)) else None


def _most_changed(harness: Harness, form: Form, numbers: Numbers) -> Case | None:
    for case in map(form.case, most_changed_first(list(form.variants(numbers)))):
        if (network := _meaningful(harness, case)) and harness.takes(network):
            return case
    return None


@contextmanager
def _prefixing_faults(circumstance: str) -> Iterator[None]:
    try:
        yield
    except (FaultError, ArmnnError) as fault:
        raise FaultError(f"{circumstance}, {fault}") from fault
