"""Session and run options. Tuning hints are accepted; what would change results is refused."""

from enum import IntEnum
from typing import Any, NoReturn

import attrs

from armnn_adapters.onnxruntime.errors import InvalidArgument

_STORE_WEIGHTS = "store the weights in the model or beside it, and load it by its path"
# The entries that matter unless they are "0" -> what to do instead.
_REFUSED_ENTRIES = {
    "mlas.enable_gemm_fastmath_arm64_bfloat16": "leave it out, and products keep float32",
    "optimization.enable_gelu_approximation": "leave it out, and GELU is as the model has it",
    "session.model_external_initializers_file_folder_path": _STORE_WEIGHTS,
}


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def refusal(option: str, remedy: str) -> InvalidArgument:
    return InvalidArgument(f"armnn does not support {option}; {remedy}")


@attrs.define
class _CommonOptions:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = attrs.field(factory=dict, init=False)

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"{type(self).__name__} has no entry {key!r}; add it first")
        return self._entries[key]


@attrs.define
class SessionOptions(_CommonOptions):
    intra_op_num_threads: int = 0
    optimized_model_filepath: str = ""
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _sizes: dict[str, int] = attrs.field(factory=dict, init=False)  # By the dimension's name.

    def add_session_config_entry(self, key: str, value: str) -> None:
        if key in _REFUSED_ENTRIES and value != "0":
            raise refusal(key, _REFUSED_ENTRIES[key])
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """A hint: the dimension stays open, and gives the same results."""

    def register_custom_ops_library(self, path: str) -> NoReturn:
        raise refusal("register_custom_ops_library", "install an armnn plugin with the operators")

    def add_initializer(self, name: str, value: Any) -> NoReturn:
        raise refusal("add_initializer", _STORE_WEIGHTS)

    def add_external_initializers(self, *arguments: Any) -> NoReturn:
        raise refusal("add_external_initializers", _STORE_WEIGHTS)

    def add_external_initializers_from_files_in_memory(self, *arguments: Any) -> NoReturn:
        raise refusal("add_external_initializers_from_files_in_memory", _STORE_WEIGHTS)


@attrs.define
class RunOptions(_CommonOptions):
    terminate: bool = False  # Looked at as a run starts.
    only_execute_path_to_fetches: bool = False

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_active_adapter(self, adapter: Any) -> NoReturn:
        raise refusal("add_active_adapter", "feed the LoRA weights as inputs")
