"""Each kind of model folder, as a network that takes tokens and gives the next one's logits."""

from armnn import InvalidArgumentError, Limits, UnsupportedError
from armnn_generate._folder import Folder
from armnn_generate._models import exported, llama
from armnn_generate._models.architecture import Architecture
from armnn_generate._models.checkpoint import Checkpoint
from armnn_generate._models.config import Config
from armnn_generate._models.model import Model

__all__ = ["Config", "Model", "read"]


def read(folder: Folder, config: Config, bits: int | None, limits: Limits | None) -> Model:
    """Safetensors are preferred. They are not downloaded for a model that we cannot build."""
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
            if checkpoint := Checkpoint.of(folder):
                return llama.build(architecture, checkpoint, bits, limits)
    if (path := exported.find(folder, config)) is None:
        raise refusal
    if bits:
        raise InvalidArgumentError(
            f"{folder.name} is an ONNX model, whose precision is settled; leave bits out, "
            "or give a folder of safetensors"
        )
    return exported.build(path, config, limits)
