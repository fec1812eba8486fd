"""Real libraries give their usual results on the adapters. `tox -e libraries` installs them."""

import json
import wave

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from libraries import race

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


@pytest.fixture(scope="module")
def streams(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")
    for name in ("piper", "speech"):
        (folder / name).mkdir()
    for suffix in ("", ".json"):
        path = hf_hub_download("rhasspy/piper-voices", VOICE + suffix)
        (folder / f"piper/voice.onnx{suffix}").symlink_to(path)
    (folder / "piper/piper_phonemes.json").write_text(json.dumps({"Switch in one line.": []}))
    with wave.open(str(folder / "speech/chirp.wav"), "wb") as clip:
        clip.setparams((1, 2, 16_000, 0, "NONE", ""))
        clip.writeframes((8000 * np.sin(np.linspace(0, 60, 8000) ** 2)).astype("<i2").tobytes())
    return folder


@pytest.mark.parametrize("name", ["piper", "rapidocr", "wake-onnx", "wake-tflite"])
def test_the_first_result_is_the_usual_one(name, streams, monkeypatch):
    monkeypatch.setenv("ARMNN_BACKENDS", "CpuRef")  # It has nothing to compile.
    _, difference = race(name, streams, pieces=1)
    assert difference < 1e-3
