"""Generating: the cache, sampling, text, and what is refused."""

import numpy as np
import pytest

import armnn
from armnn import InvalidArgumentError, ModelFormatError, UnsupportedError
from armnn_generate import Generator
from support.language_models import (
    END,
    VOCABULARY,
    assert_follows,
    configuration,
    random_weights,
    reference_logits,
    some_tokens,
    write_json,
    write_model,
)

CONFIG = configuration("llama 3")
WEIGHTS = random_weights(CONFIG)
PROMPT = some_tokens(6)


def greedy(prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(reference_logits(CONFIG, WEIGHTS, tokens)[-1].argmax()))
    return tokens[len(prompt) :]


def scripted(monkeypatch, generator, tokens):
    """Make the model say these, and return the list that gets each sequence it is shown."""
    script, shown = iter(tokens), []

    def logits(sequence):
        shown.append(list(sequence))
        return np.eye(VOCABULARY)[next(script)]

    monkeypatch.setattr(generator._decoder, "logits", logits)
    return shown


def test_greedy_tokens_end_at_a_stop_or_the_count(generator):
    expected = greedy(PROMPT, 8)
    assert list(generator.tokens(PROMPT, max_tokens=8, stop=())) == expected
    assert generator.report.ending == "max_tokens"
    assert list(generator.tokens(np.array(PROMPT), stop=[expected[3]])) == expected[:3]
    assert generator.report.ending == "stop"
    assert list(generator.tokens(PROMPT, max_tokens=0)) == []


def test_a_long_prompt_goes_in_pieces_and_the_cache_grows_under_it(generator, monkeypatch):
    prompt, run, lengths = some_tokens(514), generator.session.run, []

    def counting(feeds):
        lengths.append(feeds["tokens"].size)
        return run(feeds)

    monkeypatch.setattr(generator.session, "run", counting)
    expected = reference_logits(CONFIG, WEIGHTS, prompt)
    assert_follows(generator, prompt, expected, first=511)
    assert lengths == [1, 256, 255, 1, 1, 1]  # The first run prepares.


def test_a_shared_prefix_is_reused_even_by_calls_that_take_turns(generator):
    other = [*PROMPT[:4], 9, 9, 9]
    pairs = list(zip(*(generator.tokens(each, 3) for each in (PROMPT, other)), strict=True))
    assert pairs == list(zip(greedy(PROMPT, 3), greedy(other, 3), strict=True))
    assert (generator.report.prompt_tokens, generator.report.reused_tokens) == (7, 4)


@pytest.mark.parametrize("method", ["run", "update_state"])
def test_an_interrupt_leaves_it_usable(generator, monkeypatch, method):
    original, prompt = getattr(generator.session, method), [*PROMPT[:3], *some_tokens(520)]
    expected = list(generator.tokens(PROMPT, 3))

    def interrupted(values):
        original(values)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(generator.session, method, interrupted)
        next(generator.tokens(prompt))
    assert list(generator.tokens(PROMPT, 3)) == expected


def test_a_seed_repeats_a_sample(generator):
    first, again, other = (list(generator.tokens(PROMPT, 6, 1.5, seed=s)) for s in (3, 3, 4))
    assert first == again != other


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ({"temperature": 1}, [0.1, 0.4, 0.2, 0.3]),
        ({"temperature": 0.5}, np.array([1, 16, 4, 9]) / 30),
        ({"temperature": 1, "top_k": 2}, [0, 4 / 7, 0, 3 / 7]),
        ({"temperature": 1, "top_p": 0.75}, [0, 4 / 9, 2 / 9, 3 / 9]),
        ({"temperature": 1, "top_k": 3, "top_p": 0.75}, [0, 4 / 7, 0, 3 / 7]),
        ({"temperature": 1e-320}, [0, 1, 0, 0]),
    ],
)
def test_samples_follow_their_distribution(generator, monkeypatch, options, shares):
    monkeypatch.setattr(generator._decoder, "logits", lambda _: np.log([1.0, 4, 2, 3]))
    drawn = np.bincount(list(generator.tokens([0], 1000, seed=0, **options)), minlength=4) / 1000
    np.testing.assert_allclose(drawn, shares, atol=0.04)
    assert list(drawn == 0) == [share == 0 for share in shares]


def test_a_character_is_never_given_in_halves(generator, monkeypatch):
    scripted(monkeypatch, generator, [*"é😀!".encode(), *"€".encode()[:2], END])
    assert list(generator.text("Hello")) == ["é", "😀", "!"]


def test_a_reply_cut_inside_a_character_keeps_the_whole_ones(generator, monkeypatch):
    scripted(monkeypatch, generator, [0, 1, END])
    spellings = [b"a", "é€".encode()[:-1]]

    def text(tokens):
        return b"".join(spellings[token] for token in tokens).decode(errors="replace")

    monkeypatch.setattr(generator._source.codec, "_text", text)
    assert list(generator.text("Hello")) == ["a", "é"]


def test_the_default_of_several_templates_is_used(folder, monkeypatch):
    (folder / "chat_template.jinja").unlink(missing_ok=True)
    templates = ["?", {"name": "tools", "template": "no"}, {"name": "default", "template": "yes"}]
    write_json(folder / "tokenizer_config.json", {"chat_template": templates})
    with Generator(folder, ["CpuRef"]) as generator:
        shown = scripted(monkeypatch, generator, [END])
        assert (list(generator.text("Hello")), shown) == ([], [[*b"yes"]])


def test_a_prompt_goes_through_the_chat_template_unless_raw(generator, monkeypatch):
    shown = scripted(monkeypatch, generator, [END] * 3)
    for prompt in ("Hi {{ x }}", [{"role": "user", "content": "Hi {{ x }}"}]):
        assert list(generator.text(prompt)) == []
    list(generator.text("Hi there", raw=True))
    chat = [256, *b"user: Hi {{ x }}", END, 256, *b"assistant: "]
    assert shown == [chat, chat, [*b"Hi there"]]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("{% for", "chat template failed"),
    ],
)
def test_a_template_cannot_leave_its_sandbox_and_its_errors_are_told(folder, template, message):
    (folder / "chat_template.jinja").write_text(template)
    with pytest.raises(InvalidArgumentError, match=message):
        Generator(folder, ["CpuRef"]).text("Hello")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.tokens([1] * 1025), "1,025 tokens, past the model's context of 1,024"),
        (lambda g: g.text("x" * 2000), "past the model's context"),
        (lambda g: g.tokens([]), "empty"),
        (lambda g: g.tokens([1, -1]), "token -1 is outside"),
        (lambda g: g.tokens([VOCABULARY]), "outside the vocabulary"),
        (lambda g: g.tokens("Hello"), "token ids"),
        (lambda g: g.tokens([1], max_tokens=-1), "max_tokens"),
        (lambda g: g.tokens([1], temperature=float("nan")), "temperature"),
        (lambda g: g.tokens([1], top_p=0), "top_p"),
        (lambda g: g.text(["Hello"]), "a role and a content"),
        (lambda g: g.text("\udcff"), "not valid Unicode"),
    ],
)
def test_a_bad_call_is_refused_before_the_model_is_loaded(folder, monkeypatch, call, message):
    load, sizes = armnn.load, []

    def counting(network, *backends, **options):
        sizes.append(len(network.nodes))
        return load(network, *backends, **options)

    monkeypatch.setattr(armnn, "load", counting)
    with pytest.raises(InvalidArgumentError, match=message), Generator(folder, ["CpuRef"]) as each:
        call(each)
    assert not any(sizes)


def test_a_wrong_option_is_refused_at_once(folder):
    with pytest.raises(InvalidArgumentError, match="threads"):
        Generator(folder, ["CpuRef"], threads=-1)


def test_a_closed_generator_loads_nothing(generator):
    generator.close()
    with pytest.raises(InvalidArgumentError, match="closed"):
        generator.logits(PROMPT)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"model_type": "mamba"}, UnsupportedError, "'mamba'.*llama, mistral"),
        ({"rope_scaling": {"rope_type": "longrope"}}, UnsupportedError, "rope scaling 'longrope'"),
        ({"hidden_act": "gelu"}, UnsupportedError, "hidden_act"),
        ({"quantization_config": {"bits": 4}}, UnsupportedError, "bits=4"),
        ({"vocab_size": None}, ModelFormatError, "no vocab_size.*give a language model"),
        ({"hidden_size": "wide"}, ModelFormatError, "hidden_size is 'wide'"),
        ({"intermediate_size": 7}, ModelFormatError, r"gate_proj.*implies \(7, 64\)"),
        ({"num_hidden_layers": 10**9}, ModelFormatError, "no weight 'model.layers.2"),
    ],
)
def test_a_configuration_that_we_cannot_build(folder, changes, error, message):
    write_json(folder / "config.json", CONFIG | changes)
    with pytest.raises(error, match=message):
        Generator(folder)


@pytest.mark.parametrize("content", [None, b"version https://git-lfs.github.com/spec/v1\n"])
@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "part1.safetensors"])
def test_a_missing_or_damaged_file_is_named(tmp_path, name, content):
    path = write_model(tmp_path, CONFIG, WEIGHTS, shards=2) / name
    path.write_bytes(content) if content else path.unlink()
    with pytest.raises(ModelFormatError, match=name):
        Generator(tmp_path, ["CpuRef"]).text("Hello")


def test_a_pickle_is_never_loaded_nor_a_shard_from_elsewhere(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(ModelFormatError, match="a pickle is never loaded"):
        Generator(folder)
    write_json(folder / "model.safetensors.index.json", {"weight_map": {"a": "../other"}})
    with pytest.raises(ModelFormatError, match="outside its folder"):
        Generator(folder)


def test_logits_that_are_not_numbers_are_an_error(tmp_path):
    write_model(tmp_path, CONFIG, WEIGHTS | {"model.norm.weight": np.full(64, np.nan, "f4")})
    with pytest.raises(armnn.BackendError, match="logits are nan"):
        next(Generator(tmp_path, ["CpuRef"]).tokens(PROMPT))
