"""Where the sessions of an optimised network get their plans: from the store, or the planner."""

import os
import sys
import weakref
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import attrs
import numpy as np

from armnn._load.model import Model
from armnn._load.options import Settings
from armnn._plan.backends import Backends
from armnn._plan.plan import Plan
from armnn._store.dependencies import Dependencies
from armnn._store.store import PlanStore, most_model_bytes
from armnn.backend.digests import Digests
from armnn.plugin import Registry

if TYPE_CHECKING:
    from armnn._plan.placement import Placement
    from armnn._plan.planner import Planner

# A link on the way to the running code may later be pointed at another release.
_INSTALLED_AT = os.path.realpath(__file__)


class PlanSource:
    def __init__(
        self, model: Model, settings: Settings, backends: Backends, registry: Registry
    ) -> None:
        self.backends, self.limits = backends, settings.limits or model.limits
        self._evaluator = registry.evaluator
        self._made_again: weakref.WeakKeyDictionary[Plan, Plan] = weakref.WeakKeyDictionary()
        self.store: PlanStore | None = None
        file = model.file
        if file and file.size <= most_model_bytes() and _may_store(settings, backends, registry):
            self.backends = attrs.evolve(backends, digests=Digests())
            packages = {"armnn", *(plugin.package for plugin in registry.plugins)}
            key = repr((str(file.path), model.signature, _setup(settings, backends, registry)))
            self.store = PlanStore(key, Dependencies(file, packages), self.backends)

    @cached_property
    def planner(self) -> "Planner":
        from armnn._plan.planner import Planner

        return Planner(self.backends, self.limits, self._evaluator)

    def placements(self, plan: Plan, sizes: Sequence[int]) -> "tuple[Placement, ...]":
        """A stored plan has none, so it is made again."""
        if not plan.is_stored:
            return plan.placements_at(sizes)
        values = plan.values_at(sizes)
        whole = self._made_again.get(plan)
        its_sizes = whole.assumptions.bind(values) if whole else None
        if whole is None or not isinstance(its_sizes, tuple):
            whole = self._made_again[plan] = self.planner.plan(plan.entry, values)
            its_sizes = whole.example
        return whole.placements_at(its_sizes)


def _may_store(settings: Settings, backends: Backends, registry: Registry) -> bool:
    is_able = backends.saves_functions(next(iter(backends.ready)))
    options = [value for given in settings.backend_options.values() for value in given.values()]
    are_plain = all(type(value) in (bool, int, float, str) for value in options)
    # What a custom operator builds may depend on any file or setting.
    is_customised = registry.operators or registry.allocators or registry.memory_managers
    return is_able and are_plain and not is_customised


def _setup(settings: Settings, backends: Backends, registry: Registry) -> object:
    """All that decides a model's plans, besides the contents of files."""
    devices = {name: backend.describe_device() for name, backend in backends.ready.items()}
    plugins = [(each.name, each.distribution, each.problem) for each in registry.plugins]
    installation = os.geteuid(), _INSTALLED_AT, sys.version, np.__version__, plugins
    return settings, devices, installation
