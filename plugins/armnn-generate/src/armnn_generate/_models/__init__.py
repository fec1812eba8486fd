"""Each kind of model folder, as a network that takes tokens and gives the next one's logits."""

from collections.abc import Callable
from functools import partial

from armnn import InvalidArgumentError, Limits, UnsupportedError
from armnn_generate._folder import Folder
from armnn_generate._models import exported, llama
from armnn_generate._models.architecture import Architecture
from armnn_generate._models.checkpoint import Checkpoint, shard_names
from armnn_generate._models.config import Config
from armnn_generate._models.model import LanguageModel

__all__ = ["Config", "LanguageModel", "builder"]


def builder(
    folder: Folder, config: Config, bits: int | None
) -> Callable[[Limits | None], LanguageModel]:
    """What will fetch the weights and build the model. Safetensors are preferred."""
    if bits not in (None, 4, 8):
        raise InvalidArgumentError(f"bits must be 4 or 8, not {bits!r}")
    refusal: Exception = folder.missing(
        folder.chosen or "model.safetensors or model.onnx",
        "name its ONNX file, or convert its weights to safetensors (a pickle is never loaded)",
    )
    if not folder.chosen and "decoder" not in config:
        try:
            architecture = Architecture(config)
        except UnsupportedError as error:
            refusal = error
        else:
            if shards := shard_names(folder):
                return lambda limits: llama.build(
                    architecture, Checkpoint(folder, shards), bits, limits
                )
    if (name := exported.file_name(folder, config)) is None:
        raise refusal
    if bits:
        raise InvalidArgumentError(
            f"{folder.name} is an ONNX model, whose precision is settled; leave bits out, "
            "or give a folder of safetensors"
        )
    return partial(exported.build, folder, name, config)
