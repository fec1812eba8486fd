"""Build ResNet-50 layer by layer from Hugging Face's microsoft/resnet-50, and classify a photo."""

import argparse
import json
import statistics
import timeit
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.numpy import load_file
from skimage.data import chelsea

import armnn
from armnn.graph import Array, Tensor

REPOSITORY = "microsoft/resnet-50"
SIDE = 224
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def build(weights: Mapping[str, Array], depths: list[int]) -> armnn.Network:
    network = armnn.Network()

    def convolve(x: Tensor, name: str, stride: int = 1) -> Tensor:
        kernel = weights[f"{name}.convolution.weight"].transpose(0, 2, 3, 1)  # To channels last.
        x = network.conv2d(x, kernel, stride=stride, padding=kernel.shape[1] // 2, name=name)
        parts = ("running_mean", "running_var", "weight", "bias")
        return network.batch_norm(x, *(weights[f"{name}.normalization.{part}"] for part in parts))

    def bottleneck(x: Tensor, name: str, stride: int) -> Tensor:
        y = network.relu(convolve(x, f"{name}.layer.0"))
        y = network.relu(convolve(y, f"{name}.layer.1", stride))
        y = convolve(y, f"{name}.layer.2")
        if f"{name}.shortcut.convolution.weight" in weights:
            x = convolve(x, f"{name}.shortcut", stride)
        return network.relu(network.add(x, y))

    x = network.input("image", (None, SIDE, SIDE, 3))
    x = network.relu(convolve(x, "resnet.embedder.embedder", stride=2))
    x = network.max_pool(x, 3, stride=2, padding=1)
    for stage, depth in enumerate(depths):
        for layer in range(depth):
            stride = 2 if stage > 0 and layer == 0 else 1
            x = bottleneck(x, f"resnet.encoder.stages.{stage}.layers.{layer}", stride)
    x = network.mean(x, axes=(1, 2))
    x = network.fully_connected(x, weights["classifier.1.weight"], weights["classifier.1.bias"])
    network.output("probabilities", network.softmax(x))
    return network


def prepare(photo: Image.Image) -> Array:
    """The middle of the photo, scaled and normalised as in training."""
    upright = ImageOps.exif_transpose(photo).convert("RGB")
    middle = ImageOps.crop(ImageOps.fit(upright, (256, 256)), (256 - SIDE) // 2)
    return np.asarray([(np.asarray(middle) / 255 - MEAN) / STD], np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path, help="by default, scikit-image's cat")
    path = parser.parse_args().photo
    try:
        image = prepare(Image.open(path) if path else Image.fromarray(chelsea()))
    except OSError as error:
        parser.error(f"cannot read the photo: {error}")
    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_bytes())
    weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))

    with armnn.load(build(weights, config["depths"])) as session:
        (probabilities,) = session.run(image)["probabilities"]
        seconds = statistics.median(timeit.repeat(lambda: session.run(image), number=1, repeat=15))
        backends = dict.fromkeys(node.backend for node in session.placement)
    for index in np.argsort(-probabilities)[:5]:
        print(f"{probabilities[index]:6.1%}  {config['id2label'][str(index)]}")
    print(f"Backend: {', '.join(backends)}\nLatency: {seconds * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
