"""Turn a WAV file into text with Whisper, as Optimum exports it to ONNX.

optimum-cli export onnx -m openai/whisper-tiny whisper
python examples/transcribe.py whisper speech.wav
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from tokenizers import Tokenizer

import armnn
from armnn.graph import Array

RATE, WINDOW, HOP = 16_000, 400, 160  # In samples.
CHUNK = 30 * RATE  # Whisper hears this much at a time.


def chunks(path: Path) -> Iterator[Array]:
    """The sound in one channel at Whisper's rate, in pieces padded with silence."""
    with soundfile.SoundFile(path) as sound:
        size = CHUNK * sound.samplerate // RATE
        for block in sound.blocks(size, dtype="float32", always_2d=True, fill_value=0):
            # Cutting or padding the spectrum changes the rate.
            yield np.fft.irfft(np.fft.rfft(block.mean(axis=1)), CHUNK) * (CHUNK / size)


def mel_filters(count: int) -> Array:
    """Slaney's triangles of equal area, on a scale that is linear to 1 kHz and then logarithmic."""
    growth = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / growth, count + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * growth))
    bins = np.fft.rfftfreq(WINDOW, 1 / RATE)
    triangles = [np.interp(bins, edges[first : first + 3], [0, 1, 0]) for first in range(count)]
    return np.asarray(np.array(triangles) * 2 / (edges[2:] - edges[:-2])[:, None])


def log_mel(samples: Array, filters: Array) -> Array:
    padded = np.pad(samples, WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[::HOP][:-1]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(filters @ power.T, 1e-10))
    return np.asarray((np.maximum(levels, levels.max() - 8)[None] + 4) / 4, np.float32)


class Whisper:
    def __init__(self, folder: Path) -> None:
        self.encoder = armnn.load(folder / "encoder_model.onnx")
        self.first_step = armnn.load(folder / "decoder_model.onnx")
        self.later_step = armnn.load(folder / "decoder_with_past_model.onnx")
        self.settings = json.loads((folder / "generation_config.json").read_bytes())
        config = json.loads((folder / "config.json").read_bytes())
        self.filters = mel_filters(config["num_mel_bins"])
        tokenizer: Any = Tokenizer.from_file(str(folder / "tokenizer.json"))
        # Version 1 of `tokenizers` needs this step. Beside `transformers`, it is still version 0.
        self.tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def opening(self, language: str) -> list[int]:
        """The tokens that ask for a transcription without timestamps."""
        settings, task = self.settings, []
        if settings.get("is_multilingual"):
            if (token := settings["lang_to_id"].get(f"<|{language}|>")) is None:
                raise ValueError(f"Whisper has no language {language!r}; give a code such as en")
            task = [token, settings["task_to_id"]["transcribe"]]
        return [settings["decoder_start_token_id"], *task, settings["no_timestamps_token_id"]]

    def transcribe(self, samples: Array, opening: list[int]) -> str:
        heard = self.encoder.run(log_mel(samples, self.filters))["last_hidden_state"]
        results = self.first_step.run(
            {"input_ids": np.array([opening]), "encoder_hidden_states": heard}
        )
        results["logits"][..., self.settings["begin_suppress_tokens"]] = -np.inf
        tokens: list[int] = []
        cache: dict[str, Array] = {}
        for _ in range(self.settings["max_length"] - len(opening)):
            logits = results.pop("logits")[0, -1]
            logits[self.settings["suppress_tokens"]] = -np.inf
            if (token := int(logits.argmax())) == self.settings["eos_token_id"]:
                break
            tokens.append(token)
            cache |= {name.replace("present", "past_key_values"): x for name, x in results.items()}
            results = self.later_step.run({"input_ids": np.array([[token]]), **cache})
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True)).strip()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the exported model")
    parser.add_argument("sound", type=Path, help="a WAV file, of any rate and any channels")
    parser.add_argument("--language", default="en")
    given = parser.parse_args()
    try:
        whisper = Whisper(given.folder)
        opening = whisper.opening(given.language)
        for samples in chunks(given.sound):
            print(whisper.transcribe(samples, opening), flush=True)
    except (armnn.ArmnnError, soundfile.SoundFileError, OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
