"""Ordinary uses of libraries that call ONNX Runtime or LiteRT. None of them knows of armnn.

Each loads its library, and then yields the result of one piece of work after another.
"""

import json
import wave
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Workload = Callable[[Path], Iterator[Any]]


def _sentences(streams: Path) -> list[str]:
    return list(json.loads((streams / "piper/piper_phonemes.json").read_text("utf-8")))


def _clips(streams: Path) -> Iterator[NDArray[np.int16]]:
    for path in sorted((streams / "speech").glob("*.wav")):
        with wave.open(str(path)) as clip:
            yield np.frombuffer(clip.readframes(clip.getnframes()), np.int16)


def piper(streams: Path) -> Iterator[Any]:
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(next((streams / "piper").glob("*.onnx")))
    without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    for sentence in _sentences(streams):
        chunks = voice.synthesize(sentence, without_noise)
        yield np.concatenate([chunk.audio_float_array for chunk in chunks])


def rapidocr(streams: Path) -> Iterator[Any]:
    from PIL import Image, ImageDraw
    from rapidocr_onnxruntime import RapidOCR

    engine, sentences = RapidOCR(), _sentences(streams)
    for index in range(6):
        page = Image.new("RGB", (760 + 90 * index, 400 + 70 * index), "white")
        text = "\n".join(sentence[:60] for sentence in sentences[index : 2 * index + 3])
        ImageDraw.Draw(page).text((20, 20), text, "black", font_size=24, spacing=24)
        lines, _ = engine(np.asarray(page))
        yield [text for _, text, _ in lines]


def openwakeword(streams: Path, *, framework: str) -> Iterator[Any]:
    from openwakeword import Model

    np.random.seed(0)  # noqa: NPY002 (it starts its buffer with noise)
    model = Model(inference_framework=framework, vad_threshold=0.5)
    for clip in _clips(streams):
        yield np.array([list(scores.values()) for scores in model.predict_clip(clip)], np.float32)


def magika(streams: Path) -> Iterator[Any]:
    from magika import Magika

    classifier, files = Magika(), sorted(Path(__file__).parents[1].glob("[db]*/*.*"))
    for file in files:
        yield classifier.identify_path(file).output.label


def faster_whisper_vad(streams: Path) -> Iterator[Any]:
    from faster_whisper.vad import get_speech_timestamps

    for clip in _clips(streams):
        yield get_speech_timestamps(clip / np.float32(32768))


WORKLOADS: dict[str, tuple[str, Workload]] = {
    "piper": ("`piper-tts`, 12 sentences", piper),
    "rapidocr": ("`rapidocr-onnxruntime`, 6 pages", rapidocr),
    "wake-onnx": ("`openwakeword` on ONNX, 5 clips", partial(openwakeword, framework="onnx")),
    "wake-tflite": ("`openwakeword` on TFLite, 5 clips", partial(openwakeword, framework="tflite")),
    "magika": ("`magika`, the files of docs/ and benchmarks/", magika),
    "vad": ("`faster-whisper`'s voice detector, 5 clips", faster_whisper_vad),
}
