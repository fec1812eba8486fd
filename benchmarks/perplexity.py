"""Perplexity on a text: of a 4-bit ONNX decoder here and in ONNX Runtime, and of our own rounding.

    python benchmarks/perplexity.py opticks.txt smollm2_q4 smollm2_hf [--write]

The ONNX folder is one from onnxruntime-genai's builder, and the other has the model's safetensors.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from engines import CPU_BACKENDS
from report import DOCS, replace_section, table
from tokenizers import Tokenizer

from armnn.graph import Array
from armnn_generate import Generator

Scorer = Callable[[list[int]], Array]  # Gives the logits after each token.


def ours(folder: Path, bits: int | None = None) -> Scorer:
    generator = Generator(folder, CPU_BACKENDS, threads=1, bits=bits)
    return lambda ids: np.array([generator.logits(ids[: end + 1]) for end in range(len(ids))])


def peer(folder: Path) -> Scorer:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    decoder = json.loads((folder / "genai_config.json").read_bytes())["model"]["decoder"]
    empty = np.zeros((1, decoder["num_key_value_heads"], 0, decoder["head_size"]), np.float32)
    pasts = {each.name: empty for each in session.get_inputs() if each.name.startswith("past")}

    def score(ids: list[int]) -> Array:
        feeds = {"input_ids": np.array([ids]), "attention_mask": np.ones((1, len(ids)), np.int64)}
        return np.asarray(session.run(["logits"], feeds | pasts)[0][0])

    return score


def perplexity(score: Scorer, passages: Array) -> float:
    losses = []
    for passage in passages:
        logits = score(passage[:-1].tolist())
        logits -= logits.max(1, keepdims=True)
        losses.append(np.log(np.exp(logits).sum(1)) - logits[np.arange(len(logits)), passage[1:]])
    return float(np.exp(np.mean(losses)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("text", "onnx", "safetensors"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--passages", type=int, default=8, help="of 256 tokens, evenly spread")
    parser.add_argument("--write", action="store_true", help="put the table in the docs")
    given = parser.parse_args()
    tokenizer: Any = Tokenizer.from_file(str(given.onnx / "tokenizer.json"))
    ids = np.array(tokenizer.compile().encode(given.text.read_text("utf-8")).ids, np.int64)
    starts = np.linspace(0, len(ids), given.passages + 2, dtype=int)[1:-1]
    passages = ids[starts[:, None] + np.arange(256)]
    scorers: dict[str, Callable[[], Scorer]] = {
        "The 4-bit ONNX file, in ONNX Runtime": lambda: peer(given.onnx),
        "The same file, here": lambda: ours(given.onnx),
        "Safetensors, `bits=4`": lambda: ours(given.safetensors, 4),
        "Safetensors, `bits=8`": lambda: ours(given.safetensors, 8),
        "Safetensors, as they are": lambda: ours(given.safetensors),
    }
    rows = [[name, f"{perplexity(make(), passages):.2f}"] for name, make in scorers.items()]
    print(text := table(["Weights", "Perplexity"], rows))
    if given.write:
        replace_section(DOCS / "generate.md", "perplexity", text)


if __name__ == "__main__":
    main()
