"""A language model's tokens on GpuAcc in fp16, beside compiled `transformers`."""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from report import DOCS, replace_section, table

from armnn_generate import Generator

TARGET = 0.60  # The most that a token may take of the peer's time.
_PROMPT, _NEW, _ROUNDS = 128, 128, 5
_SMOLLM2 = {
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
    "initializer_range": 1 / 24,
}


def save_random_model(folder: Path) -> None:
    """SmolLM2-135M's architecture."""
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(transformers.LlamaConfig(**_SMOLLM2)).save_pretrained(folder)
    words = tokenizers.models.WordLevel({"?": 0}, unk_token="?")
    tokenizers.Tokenizer(words).save(str(folder / "tokenizer.json"))


def peer_seconds(model: Any, prompt: Any, count: int) -> float:
    lengths = {"min_new_tokens": count, "max_new_tokens": count}
    start = time.perf_counter()
    model.generate(prompt, do_sample=False, cache_implementation="static", **lengths).cpu()
    return time.perf_counter() - start


def agreement(model: Any, prompt: list[int], tokens: list[int]) -> float:
    """The share of `tokens` that a float32 model would choose too, after those before each."""
    with torch.no_grad():
        logits = model.float()(torch.tensor([prompt + tokens], device="cuda")).logits[0]
    return float(
        (logits[len(prompt) - 1 : -1].argmax(-1).cpu() == torch.tensor(tokens)).float().mean()
    )


def compare(folder: Path, write: bool) -> bool:
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float16).cuda()
    ours, theirs = [], []
    with Generator(folder, ["GpuAcc"], fp16=True) as generator:
        for _ in range(_ROUNDS):
            prompt = torch.randint(3, model.config.vocab_size, (1, _PROMPT))
            tokens = list(generator.tokens(prompt[0].tolist(), max_tokens=_NEW, stop=()))
            ours.append(generator.report.later_seconds / (_NEW - 1))
            whole, first = (peer_seconds(model, prompt.cuda(), count) for count in (_NEW, 1))
            theirs.append((whole - first) / (_NEW - 1))
    own, peer = statistics.median(ours[1:]), statistics.median(theirs[1:])  # Round 0 compiles.
    share = agreement(model, prompt[0].tolist(), tokens)
    header = ["GpuAcc", "`transformers`", "Ratio", "Tokens that float32 chooses too"]
    cells = [f"{own * 1e3:.2f} ms", f"{peer * 1e3:.2f} ms", f"**{own / peer:.2f}**", f"{share:.0%}"]
    machine = f"{torch.cuda.get_device_name()}, transformers {transformers.__version__}."
    print(text := f"{table(header, [cells])}\n\n{machine}")
    if write:
        replace_section(DOCS / "gpu-performance.md", "tokens", text)
    return own <= TARGET * peer and share >= 0.9


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="by default, random weights")
    parser.add_argument("--write", action="store_true", help="update docs/gpu-performance.md")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if not options.folder:
            save_random_model(Path(name))
        return 0 if compare(options.folder or Path(name), options.write) else 1


if __name__ == "__main__":
    sys.exit(main())
