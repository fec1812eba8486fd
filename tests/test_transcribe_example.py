"""The sound's way to Whisper's input. The model itself is too large to export here."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import soundfile

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "transcribe.py"))
EXPECTED = [1.1422, 1.3411, 1.4397, 1.2833, -0.5603]  # Of the bands around 1 kHz.


def features(path, rate, channels, subtype, seconds=31):
    tone = 0.5 * np.sin(2 * np.pi * 1000 * np.arange(seconds * rate) / rate)
    soundfile.write(path, np.tile(tone[:, None], channels), rate, subtype)
    filters = EXAMPLE["mel_filters"](80)
    return [EXAMPLE["log_mel"](chunk, filters)[0] for chunk in EXAMPLE["chunks"](path)]


@pytest.mark.parametrize(
    "form", [(16_000, 1, "PCM_16"), (44_100, 2, "PCM_24"), (8_000, 1, "FLOAT")], ids=str
)
def test_a_tone_gives_the_features_of_transformers_however_it_is_saved(form, tmp_path):
    first, second = features(tmp_path / "tone.wav", *form)
    assert first.shape == second.shape == (80, 3000)
    np.testing.assert_allclose(first[24:29, 50], EXPECTED, atol=2e-3)
    np.testing.assert_allclose(second[24:29, 50], EXPECTED, atol=2e-3)
    assert second[:, 200:].max() < 0
