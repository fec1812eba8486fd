"""Work whose sizes change from call to call, written once for any engine.

A workload is a generator that yields after each piece of work: a sentence, a picture, a token or
a clip. It is given a way to open a model, and the folders of the corpus and of the larger models.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray

Arrays: TypeAlias = dict[str, NDArray[Any]]
Opener: TypeAlias = Callable[[Path | bytes], Callable[[Arrays], Arrays]]
Workload: TypeAlias = Callable[[Opener, Path, Path], Iterator[object]]

_PROMPT, _NEW_TOKENS = 32, 96


def _sentences(random: np.random.Generator, batch: int, length: int) -> Arrays:
    ids = random.integers(1000, 20_000, (batch, length))
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


def sentences(open_model: Opener, corpus: Path, _: Path) -> Iterator[object]:
    """Lengths as in prose: a median of 22 tokens, and a long tail."""
    run, random = open_model(corpus / "minilm_f32.onnx"), np.random.default_rng(0)
    for length in random.lognormal(np.log(22), 0.6, 301).clip(3, 256).astype(int):
        yield run(_sentences(random, 1, length))


def batches(open_model: Opener, corpus: Path, _: Path) -> Iterator[object]:
    run, random = open_model(corpus / "minilm_f32.onnx"), np.random.default_rng(0)
    for length in random.integers(16, 257, 16):
        yield run(_sentences(random, 16, length))


def pictures(open_model: Opener, corpus: Path, _: Path) -> Iterator[object]:
    run, random = open_model(corpus / "ppocr_v4_det.onnx"), np.random.default_rng(0)
    pixels = random.random(3 * 960 * 960, np.float32)
    for height, width in 32 * random.integers(4, 31, (31, 2)):
        yield run({"x": pixels[: 3 * height * width].reshape(1, 3, height, width)})


def speech(open_model: Opener, _: Path, streams: Path) -> Iterator[object]:
    run = open_model(streams / "piper" / "en_US-ljspeech-medium.onnx")
    phonemes = list(json.loads((streams / "piper" / "piper_phonemes.json").read_bytes()).values())
    for ids in [phonemes[1][:-4], *phonemes]:
        lengths, scales = np.array([len(ids)]), np.array([0, 1, 0], np.float32)
        yield run({"input": np.array([ids]), "input_lengths": lengths, "scales": scales})


def _as_past(outputs: Mapping[str, NDArray[Any]]) -> Arrays:
    pairs = outputs.items()
    return {n.replace("present", "past_key_values"): a for n, a in pairs if n.startswith("present")}


def tokens(open_model: Opener, _: Path, streams: Path) -> Iterator[object]:
    """The prompt is the piece that is not timed."""
    run = open_model(streams / "smollm2" / "model.onnx")
    config = json.loads((streams / "smollm2" / "config.json").read_bytes())
    size = config["hidden_size"] // config["num_attention_heads"]
    empty = np.zeros((1, config["num_key_value_heads"], 0, size), np.float32)
    layers = range(config["num_hidden_layers"])
    past: Arrays = {f"past_key_values.{n}.{k}": empty for n in layers for k in ("key", "value")}
    ids = np.random.default_rng(0).integers(100, 20_000, (1, _PROMPT))
    for total in range(_PROMPT, _PROMPT + _NEW_TOKENS + 1):
        positions = np.arange(total - ids.size, total)[None]
        mask = np.ones((1, total), np.int64)
        outputs = run({"input_ids": ids, "attention_mask": mask, "position_ids": positions, **past})
        ids, past = outputs["logits"][:, -1:].argmax(-1), _as_past(outputs)
        yield ids


def clips(open_model: Opener, _: Path, streams: Path) -> Iterator[object]:
    """Noise stands in for the sound, and each clip is decoded for as long as a spoken one is."""
    names = "encoder_model", "decoder_model", "decoder_with_past_model"
    encode, start, go_on = (open_model(streams / "whisper_tiny" / f"{n}.onnx") for n in names)
    random = np.random.default_rng(0)
    for count in (2, 25, 9, 16, 22, 10):
        features = random.standard_normal((1, 80, 3000), np.float32)
        (hidden,) = encode({"input_features": features}).values()
        prompt = np.array([[50258, 50259, 50359, 50363]])
        outputs = start({"input_ids": prompt, "encoder_hidden_states": hidden})
        past = _as_past(outputs)
        for _token in range(count - 1):
            outputs = go_on({"input_ids": outputs["logits"][:, -1:].argmax(-1), **past})
            past |= _as_past(outputs)
        yield outputs


def _tiny_model(graph: str, **weights: NDArray[Any]) -> bytes:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20]> tiny {graph}')
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return bytes(model.SerializeToString())


def _noise(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(shape).standard_normal(shape, np.float32) / np.float32(9)


def gru_lengths(open_model: Opener, *_: Path) -> Iterator[object]:
    node = 'y = GRU <hidden_size = 64, direction = "bidirectional"> (x, w, r)'
    weights = {"w": _noise(2, 192, 32), "r": _noise(2, 192, 64)}
    run = open_model(_tiny_model(f"(float[T,1,32] x) => (float[] y) {{ {node} }}", **weights))
    x = _noise(300, 1, 32)
    for length in range(200, 300):
        yield run({"x": x[:length]})


def slice_positions(open_model: Opener, *_: Path) -> Iterator[object]:
    nodes = ["stop = Add(start, one) row = Slice(table, start, stop) y0 = Add(x, row)"]
    nodes += [f"product{n} = MatMul(y{n}, w) y{n + 1} = Tanh(product{n})" for n in range(100)]
    graph = f"(float[16,128] x, int64[1] start) => (float[] y100) {{ {' '.join(nodes)} }}"
    run = open_model(
        _tiny_model(graph, one=np.array([1]), table=_noise(512, 128), w=_noise(128, 128))
    )
    x = _noise(16, 128)
    for start in range(100):
        yield run({"x": x, "start": np.array([start])})


def detection_counts(open_model: Opener, *_: Path) -> Iterator[object]:
    nodes = "kept = Compress <axis = 0> (c, keep) logits = MatMul(kept, masks) y = Sigmoid(logits)"
    inputs = "bool[300] keep, float[300,32] c, float[32,6400] masks"
    run = open_model(_tiny_model(f"({inputs}) => (float[] y) {{ {nodes} }}"))
    others = {"c": _noise(300, 32), "masks": _noise(32, 6400)}
    for count in np.random.default_rng(0).integers(2, 100, 100):
        yield run({"keep": np.arange(300) < count, **others})


WORKLOADS: dict[str, tuple[str, Workload]] = {
    "sentences": ("MiniLM, 300 sentences", sentences),
    "pictures": ("PP-OCR detection, 30 pictures", pictures),
    "speech": ("Piper, 12 sentences", speech),
    "tokens": (f"SmolLM2 float, {_NEW_TOKENS} tokens after a prompt of {_PROMPT}", tokens),
    "clips": ("Whisper-tiny, 5 clips", clips),
    "gru": ("A GRU's length", gru_lengths),
    "slice": ("A slice's position", slice_positions),
    "detections": ("A number of detections", detection_counts),
}
