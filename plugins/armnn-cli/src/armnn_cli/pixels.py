"""The options that say how a picture becomes an input."""

import dataclasses
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from typer import Option

from armnn import Session
from armnn.graph import refuse_if
from armnn_cli.files import metadata
from armnn_cli.files.framing import Fit, Framing
from armnn_cli.files.images import Preparation, Scaling


@dataclass(frozen=True)
class PixelOptions:
    mean: Annotated[
        list[str] | None,
        Option(metavar="M[,M,M]", help="Taken from each pixel (0 to 255), or from each channel."),
    ] = None
    std: Annotated[
        list[str] | None,
        Option(
            metavar="S[,S,S]",
            help="Then divides it. If it is below 1 and --mean at most 1, both are for pixels from "
            "0 to 1, as in torchvision.",
        ),
    ] = None
    fit: Annotated[
        Fit, Option(help="Stretch a picture to the input, crop its centre, or put bars around it.")
    ] = Fit.STRETCH
    crop_fraction: Annotated[
        float,
        Option(min=0.01, max=1, metavar="F", help="Crop closer: 0.875 takes 224 pixels of 256."),
    ] = 1
    fill: Annotated[
        int, Option(min=0, max=255, metavar="GREY", help="The bars' grey. YOLO's is 114.")
    ] = 0
    bgr: Annotated[bool, Option("--bgr", help="Put blue first and red last, as OpenCV does.")] = (
        False
    )
    from_metadata: Annotated[
        bool,
        Option("--from-metadata", help="Take labels, --mean and --std from the model's metadata."),
    ] = False

    def preparation(self, session: Session) -> Preparation:
        stray_crop = self.crop_fraction != 1 and self.fit is not Fit.CROP
        refuse_if(stray_crop, "--crop-fraction needs --fit crop")
        refuse_if(self.fill and self.fit is not Fit.LETTERBOX, "--fill needs --fit letterbox")
        framing = Framing(self.fit, self.crop_fraction, self.fill)
        given = Preparation(_scaling(self.mean, self.std, "--mean", "--std"), framing, self.bgr)
        return _completed(given, session) if self.from_metadata else given


def _completed(given: Preparation, session: Session) -> Preparation:
    """With what the metadata adds. The flags come first."""
    mean, std = metadata.mean_and_std(session.metadata)
    bgr = metadata.wants_bgr(session.metadata)
    refuse_if(
        not (mean or std or bgr or metadata.label_lines(session.metadata)),
        "the model's metadata has no labels and no normalisation; give --labels, --mean and --std",
    )
    scaling = given.scaling
    takes_reals = any(i.dtype.kind == "f" or i.quantization for i in session.inputs.values())
    if not scaling and takes_reals:
        scaling = _scaling(mean.split(), std.split(), "the metadata's mean", "the metadata's std")
    return dataclasses.replace(given, scaling=scaling, bgr=given.bgr or bgr)


def _scaling(
    means: Sequence[str] | None, stds: Sequence[str] | None, mean_name: str, std_name: str
) -> Scaling | None:
    if not means and not stds:
        return None
    mean, std = _floats(mean_name, means or ["0"]), _floats(std_name, stds or ["1"])
    refuse_if(min(std) <= 0, f"{std_name} must be above 0")
    unit = 255 if max(std) < 1 and max(mean) <= 1 else 1
    if unit == 1 and (0 < max(mean) <= 1 or min(std) < 1):
        warnings.warn(
            f"{mean_name} and {std_name} are taken to be for pixels from 0 to 255; if they are for "
            "pixels from 0 to 1, give 255 times each",
            stacklevel=1,
        )
    return Scaling([each * unit for each in mean], [each * unit for each in std])


def _floats(flag: str, texts: Sequence[str]) -> list[float]:
    try:
        values = [float(word) for word in " ".join(texts).strip("[]()").replace(",", " ").split()]
    except ValueError:
        values = []
    wrong = not values or not all(map(math.isfinite, values))
    refuse_if(wrong, f"{flag} takes a number, or one for each channel; got {' '.join(texts)!r}")
    return values
