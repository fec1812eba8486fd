"""The large libraries that only some commands need."""

from importlib.util import find_spec

from armnn.graph import refuse_if

# For each extra of armnn-cli: the module that it brings, and how pip knows that.
_EXTRAS = {
    "batch": ("pyarrow", "pyarrow"),
    "hub": ("huggingface_hub", "huggingface-hub"),
    "ray": ("ray", "'ray[data]~=2.61.0'"),
}


def require_extra(extra: str, feature: str) -> None:
    module, requirement = _EXTRAS[extra]
    refuse_if(
        not find_spec(module),
        f"{feature} needs the extra armnn-cli[{extra}]; install it with: pip install {requirement}",
    )
