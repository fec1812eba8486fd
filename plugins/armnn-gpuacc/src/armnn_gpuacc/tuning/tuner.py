"""Which variant of each node to run."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from tqdm import tqdm

from armnn.backend import ForkSafeLock
from armnn.errors import InvalidArgumentError
from armnn.sizes import is_open
from armnn_gpuacc.launch import Launch, Variants
from armnn_gpuacc.tuning.file import TunedVariant, TuningFile
from armnn_gpuacc.tuning.ranges import by_range

# The untuned choice is measured first, and gives way only to one that is faster beyond noise.
_CLEARLY_FASTER = 0.98


class TuningLevel(enum.IntEnum):
    NONE = 0
    """Measure nothing, but follow the tuning file."""
    RAPID = 1
    NORMAL = 2
    EXHAUSTIVE = 3

    @classmethod
    def parse(cls, value: object) -> TuningLevel:
        """From a level's number or name."""
        for level in cls:
            if str(value).upper() in (level.name, str(level.value)):
                return level
        levels = ", ".join(f"{level.value} or {level.name.lower()!r}" for level in cls)
        raise InvalidArgumentError(f"tuning_level must be one of {levels}; got {value!r}")


_VARIANTS_TRIED = {TuningLevel.RAPID: 3, TuningLevel.NORMAL: 8, TuningLevel.EXHAUSTIVE: None}


class Tuner:
    """`measure` gives the seconds that launches take, or infinity if the device refuses them."""

    def __init__(
        self,
        device: str,
        file: TuningFile,
        level: TuningLevel,
        measure: Callable[[Sequence[Launch]], float],
    ) -> None:
        if level is TuningLevel.NONE and not file.is_cache and not file.path.exists():
            raise InvalidArgumentError(
                f"the tuning file {str(file.path)!r} does not exist. "
                "Check the path, or give a `tuning_level` to create it."
            )
        self._device, self._file, self._level, self._measure = device, file, level, measure
        self._choices = file.read(device)
        if level is not TuningLevel.NONE and not file.path.exists():
            file.add(device, {})  # Level 0 needs the file, even if there is nothing to measure.
        self._lock = ForkSafeLock()

    @property
    def needs_fixed_sizes(self) -> bool:
        """Each measurement is of one shape, so a user who asks for tuning gets a plan for each."""
        return self._level is not TuningLevel.NONE or not self._file.is_cache

    def tune(self, nodes: Iterable[Variants]) -> None:
        """Measure what has not been measured at this level, and save the results."""
        if self._level is TuningLevel.NONE:
            return
        with self._lock:
            pending = {node.problem: node for node in nodes if self._needs_tuning(node)}
            if not pending:
                return
            self._file.add(self._device, {})  # Better to fail now than after minutes of work.
            found = {}
            try:
                for problem in tqdm(
                    pending, "Tuning GpuAcc", unit="layer", leave=False, disable=None
                ):
                    found[problem] = TunedVariant(
                        self._fastest(pending[problem]), self._level.value
                    )
            finally:
                self._choices.update(found)
                self._file.add(self._device, found)

    def launches(self, node: Variants) -> tuple[Launch, ...]:
        if node.times and is_open(node.extent):
            return by_range(node)
        return node.ways[self._chosen(node).variant]()

    def _chosen(self, node: Variants) -> TunedVariant:
        choice = self._choices.get(node.problem)
        # A file from another release may name a variant that this one lacks.
        return (
            choice
            if choice and choice.variant in node.ways
            else TunedVariant(next(iter(node.ways)), 0)
        )

    def _needs_tuning(self, node: Variants) -> bool:
        return len(node.ways) > 1 and max(self._chosen(node).level, 0) < self._level

    def _fastest(self, node: Variants) -> str:
        names = islice(node.ways, _VARIANTS_TRIED[self._level])
        seconds = {name: self._measure(node.ways[name]()) for name in names}
        default, best = next(iter(seconds)), min(seconds, key=seconds.__getitem__)
        return best if seconds[best] < _CLEARLY_FASTER * seconds[default] else default
