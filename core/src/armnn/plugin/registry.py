"""Loading plugins one by one, so that a broken one harms no other."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

import attrs
import pluggy

from armnn.backend import ICompiler, IDeviceBackend
from armnn.graph import Array, Evaluator, Node
from armnn.memory import ICustomAllocator
from armnn.plugin.hooks import CONTRACT_VERSION, Hooks, MemoryManagerFactory
from armnn.reader import IModelReader

if TYPE_CHECKING:
    from armnn.network import CustomOperator


@attrs.frozen
class Plugin:
    """What one plugin supplies, or the `problem` for which it was skipped."""

    name: str
    distribution: str = ""
    problem: str = ""
    backends: Mapping[str, type[IDeviceBackend]] = attrs.field(factory=dict)
    readers: Mapping[str, IModelReader] = attrs.field(factory=dict)
    operators: Mapping[str, CustomOperator] = attrs.field(factory=dict)
    allocators: Mapping[str, ICustomAllocator] = attrs.field(factory=dict)
    memory_managers: Mapping[str, MemoryManagerFactory] = attrs.field(factory=dict)
    evaluators: Sequence[Evaluator] = ()
    compilers: Sequence[type[ICompiler]] = ()
    package: str = attrs.field(default="", repr=False)  # The top-level one that it imports as.

    def __attrs_post_init__(self) -> None:
        functions = self.operators.values(), self.memory_managers.values(), self.evaluators
        if not all(callable(each) for group in functions for each in group):
            raise TypeError("operators, memory managers and evaluators must be callable")
        if not all(isinstance(each, IModelReader) for each in self.readers.values()):
            raise TypeError("armnn_readers must return instances of IModelReader")
        if not all(isinstance(each, ICustomAllocator) for each in self.allocators.values()):
            raise TypeError("armnn_allocators must return instances of ICustomAllocator")
        if not all(issubclass(each, ICompiler) for each in self.compilers):
            raise TypeError("armnn_compilers must return subclasses of ICompiler")


_NAMED_THINGS = ("backends", "readers", "operators", "allocators", "memory_managers")


class Registry:
    """The installed plugins, then `extra` ones: modules or objects with hooks."""

    def __init__(self, extra: Iterable[object] = ()) -> None:
        self.plugins: list[Plugin] = []
        self.backends: dict[str, type[IDeviceBackend]] = {}
        self.readers: dict[str, IModelReader] = {}
        self.operators: dict[str, CustomOperator] = {}
        self.allocators: dict[str, ICustomAllocator] = {}
        self.memory_managers: dict[str, MemoryManagerFactory] = {}
        self._evaluators: list[Evaluator] = []
        installed = (
            _load(entry.name, entry.dist.name if entry.dist else "", entry.load)
            for entry in entry_points(group="armnn")
        )
        for plugin in (*sorted(installed, key=_precedence), *map(_load_object, extra)):
            self._admit(plugin)

    @property
    def skipped(self) -> str:
        """A sentence for each skipped plugin, to add to an error that it may explain."""
        return "".join(
            f"\nThe plugin {plugin.name!r} was skipped: {plugin.problem}"
            for plugin in self.plugins
            if plugin.problem
        )

    @property
    def compiler(self) -> type[ICompiler] | None:
        compilers = (each for plugin in self.plugins for each in plugin.compilers)
        return max(compilers, key=lambda each: each.priority, default=None)

    def evaluator(self, node: Node) -> Callable[..., Sequence[Array]] | None:
        return next(filter(None, (evaluator(node) for evaluator in self._evaluators)), None)

    def _admit(self, plugin: Plugin) -> None:
        for kind in _NAMED_THINGS:
            for name in getattr(plugin, kind).keys() & getattr(self, kind).keys():
                owner = next(other for other in self.plugins if name in getattr(other, kind))
                problem = f"the name {name!r} among its {kind} is already taken by {owner.name!r}"
                self.plugins.append(Plugin(plugin.name, plugin.distribution, problem))
                return
        self.plugins.append(plugin)
        self._evaluators += plugin.evaluators
        for kind in _NAMED_THINGS:
            getattr(self, kind).update(getattr(plugin, kind))


def _precedence(plugin: Plugin) -> tuple[bool, str]:
    """A contested name goes to the distribution that is named after it."""
    namesakes = {f"armnn-{name}".lower() for name in (*plugin.backends, *plugin.readers)}
    return plugin.distribution.lower().replace("_", "-") not in namesakes, plugin.name


def _load_object(plugin: object) -> Plugin:
    return _load(getattr(plugin, "__name__", type(plugin).__name__), "", lambda: plugin)


def _load(name: str, distribution: str, load: Callable[[], object]) -> Plugin:
    try:
        module = load()
        version = getattr(module, "ARMNN_CONTRACT", None)
        if not isinstance(version, int):
            problem = f"it names no contract version; add ARMNN_CONTRACT = {CONTRACT_VERSION} to it"
        elif version > CONTRACT_VERSION:
            problem = (
                f"it was written for contract {version}, which is newer than this armnn's "
                f"{CONTRACT_VERSION}; upgrade armnn-core"
            )
        else:
            return _ask_hooks(name, distribution, module)
    except (Exception, SystemExit) as error:
        problem = f"it failed to load with {type(error).__name__}: {error}"
    return Plugin(name, distribution, problem)


def _ask_hooks(name: str, distribution: str, module: object) -> Plugin:
    manager = pluggy.PluginManager("armnn")
    manager.add_hookspecs(Hooks)
    manager.register(module)
    manager.check_pending()
    if not manager.get_hookcallers(module):
        problem = "it has no hook; put @armnn.hookimpl above a function such as armnn_backends"
        return Plugin(name, distribution, problem)

    def answer(hook: pluggy.HookCaller) -> Any:
        return next(iter(hook()), ())

    backends = list(answer(manager.hook.armnn_backends))
    if not all(isinstance(each, type) and issubclass(each, IDeviceBackend) for each in backends):
        raise TypeError("armnn_backends must return subclasses of IDeviceBackend")
    for each in backends:
        if not isinstance(getattr(each, "name", None), str) or not isinstance(each.priority, int):
            raise TypeError(f"{each.__name__} needs a `name` that is a str, and an int `priority`")
    return Plugin(
        name,
        distribution,
        backends={backend.name: backend for backend in backends},
        readers={reader.format_name: reader for reader in answer(manager.hook.armnn_readers)},
        operators=dict(answer(manager.hook.armnn_operators)),
        allocators=dict(answer(manager.hook.armnn_allocators)),
        memory_managers=dict(answer(manager.hook.armnn_memory_managers)),
        evaluators=manager.hook.armnn_evaluator(),
        compilers=list(answer(manager.hook.armnn_compilers)),
        package=getattr(module, "__name__", type(module).__module__).partition(".")[0],
    )
