"""The options of `load` and `optimize`, checked."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self, TypeAlias, TypedDict

import attrs
import numpy as np

from armnn.backend.config import GraphConfig, available_cpus
from armnn.errors import InvalidArgumentError
from armnn.graph import Limits, Shape, refuse_if

_MOST_THREADS = 1024
_WORKING_MEMORY = 512 * 2**20

LimitsLike: TypeAlias = Limits | Mapping[str, int] | None


class Options(TypedDict, total=False):
    threads: int | None
    fp16: bool
    fast_math: bool
    import_enabled: bool
    export_enabled: bool | None
    backend_options: Mapping[str, Mapping[str, Any]] | None
    input_shapes: Mapping[str, Sequence[int]] | None
    limits: LimitsLike
    working_memory: int | None


@attrs.frozen
class Settings:
    config: GraphConfig
    backend_options: Mapping[str, Mapping[str, Any]]
    input_shapes: Mapping[str, Shape]
    limits: Limits | None
    working_memory: int

    @classmethod
    def of(cls, options: Options) -> Self:
        for name in options:
            if name not in Options.__annotations__:
                known = ", ".join(Options.__annotations__)
                raise InvalidArgumentError(
                    f"unknown option {name!r}; the options are {known}, "
                    "and signature for load and read_model"
                )
        importing = _flag(options, "import_enabled", False)
        config = GraphConfig(
            threads=_threads(options.get("threads")),
            fp16=_flag(options, "fp16", False),
            fast_math=_flag(options, "fast_math", False),
            import_enabled=importing,
            export_enabled=_flag(options, "export_enabled", importing),
        )
        by_backend = _mapping(options.get("backend_options"), "backend_options")
        shapes = _mapping(options.get("input_shapes"), "input_shapes")
        return cls(
            config,
            {
                name: _mapping(each, f"backend_options[{name!r}]")
                for name, each in by_backend.items()
            },
            {name: _shape(name, shape) for name, shape in shapes.items()},
            as_limits(options.get("limits")),
            _working_memory(options.get("working_memory")),
        )


def as_limits(limits: LimitsLike) -> Limits | None:
    if limits is None or isinstance(limits, Limits):
        return limits
    known = attrs.fields_dict(Limits)
    for name in _mapping(limits, "limits"):
        refuse_if(name not in known, f"unknown limit {name!r}; the limits are {', '.join(known)}")
    return Limits(**limits)


def _flag(options: Mapping[str, object], name: str, default: bool) -> bool:
    value = options.get(name)
    is_flag = isinstance(value, int | np.bool_) and value in (0, 1)
    refuse_if(value is not None and not is_flag, f"{name} must be True or False, got {value!r}")
    return default if value is None else bool(value)


def _threads(count: object) -> int:
    if count is None:
        return available_cpus()
    if not isinstance(count, Integral) or not 1 <= int(count) <= _MOST_THREADS:
        raise InvalidArgumentError(
            f"threads must be a whole number from 1 to {_MOST_THREADS}, or None for one on each "
            f"CPU; got {count!r}"
        )
    return int(count)


def _working_memory(size: object) -> int:
    if size is None:
        return _WORKING_MEMORY
    if not isinstance(size, Integral) or int(size) < 0:
        raise InvalidArgumentError(f"working_memory must be a number of bytes, got {size!r}")
    return int(size)


def _mapping(value: object, name: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise InvalidArgumentError(f"{name} must be a dict, got {value!r}")
    return dict(value or {})


def _shape(name: str, sizes: object) -> Shape:
    if not isinstance(sizes, Sequence | np.ndarray) or not all(
        isinstance(size, int | np.integer) and size >= 0 for size in sizes
    ):
        raise InvalidArgumentError(f"input_shapes[{name!r}] must be a list of sizes, got {sizes!r}")
    return tuple(map(int, sizes))
