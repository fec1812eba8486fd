"""`armnn generate`, found through its entry point."""

import io
import re
from importlib.metadata import EntryPoint

import huggingface_hub
import pytest

from armnn_cli import main as cli
from armnn_generate import Generator
from support.language_models import configuration, random_weights, write_model


def run(source, *arguments):
    return cli.main(["generate", str(source), "--backends", "CpuRef", *arguments])


def test_the_reply_is_printed_and_the_speed_is_told(folder, capsys, monkeypatch):
    monkeypatch.setattr(
        "armnn_generate._text.Codec.decode", lambda _, ids, __: (f"\x1b[{len(list(ids))}m",)
    )
    assert run(folder, "--prompt", "Hello", "--max-tokens", "5") == 0
    printed = capsys.readouterr()
    assert printed.out == "\\x1b[5m\n"
    assert re.search(r"read 25 tokens at .* wrote 5 at [\d.]+ tokens/s; cut at", printed.err)


def test_a_chat_reuses_its_prefix_and_outlives_an_interrupt(folder, capsys, monkeypatch):
    text, asked = Generator.text, []

    def interrupted():
        yield "Half"
        raise KeyboardInterrupt

    def replies(generator, messages, **options):
        asked.append([message["content"] for message in messages])
        return interrupted() if asked[-1][-1] == "two" else text(generator, messages, **options)

    monkeypatch.setattr(Generator, "text", replies)
    monkeypatch.setattr("sys.stdin", io.StringIO("one\n\ntwo\r\nthree"))
    assert run(folder, "--max-tokens", "2", "--system", "Be brief") == 0
    assert asked[-1][:2] + asked[-1][3:] == ["Be brief", "one", "two", "Half", "three"]
    assert int(re.findall(r"\((\d+) more were cached", capsys.readouterr().err)[-1]) > 40


def test_a_model_on_the_hub_is_fetched_file_by_file_and_then_needs_no_connection(
    folder, monkeypatch, capsys
):
    fetched, files = {}, [*(path.name for path in folder.iterdir()), "pytorch_model.bin"]

    def download(repo, file, *, repo_type, revision):
        assert (repo, revision) == ("owner/tiny", "v2")
        return fetched.setdefault(file, str(folder / file))

    def offline(repo, **_):
        raise ConnectionError("no route")

    arguments = "hf://owner/tiny@v2/", "--prompt", "Hello", "--max-tokens", "1"
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(
        huggingface_hub, "try_to_load_from_cache", lambda _, f, **__: fetched.get(f)
    )
    for listing, status in ((offline, 2), (lambda repo, **_: files, 0), (offline, 0)):
        monkeypatch.setattr(huggingface_hub, "list_repo_files", listing)
        assert run(*arguments) == status
    assert "cannot download hf://owner/tiny@v2/ (no route)" in capsys.readouterr().err
    assert "pytorch_model.bin" not in fetched


@pytest.mark.parametrize(
    ("absent", "arguments", "message"),
    [
        ("", ["--prompt", "x" * 2000], "past the model's context"),
        ("", ["--top-p", "2"], "top_p"),
        ("tokenizer.json", [], "has no tokenizer.json"),
        ("part1.safetensors", [], "has no shard 'part1.safetensors'"),
    ],
)
def test_a_mistake_is_told_before_weights_are_downloaded(
    tmp_path, monkeypatch, capsys, absent, arguments, message
):
    write_model(tmp_path, configuration(), random_weights(configuration()), shards=2)
    files, fetched = [path.name for path in tmp_path.iterdir() if path.name != absent], []

    def download(repo, file, **_):
        fetched.append(file)
        return str(tmp_path / file)

    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda repo, **_: files)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert run("hf://owner/tiny", *arguments) == 2
    assert message in capsys.readouterr().err
    assert not [file for file in fetched if file.endswith(".safetensors")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--prompt", "x" * 2000], "past the model's context"),
        (["--bits", "3"], "bits must be 4 or 8"),
        (["--raw"], "--raw needs --prompt"),
        (["--prompt", "Hello", "there"], "'there' belongs to no option; give the text after"),
    ],
)
def test_a_mistake_gets_one_line(folder, capsys, arguments, message):
    assert run(folder, *arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_broken_command_leaves_the_others(capsys, monkeypatch):
    installed = cli.entry_points(group="armnn.commands")
    others = [EntryPoint(*pair, "") for pair in (("broken", "absent:f"), ("run", "os:abort"))]
    monkeypatch.setattr(cli, "entry_points", lambda group: [*others, *installed])
    assert cli.main(["--help"]) == 0
    printed = capsys.readouterr()
    assert "generate" in printed.out
    assert "'broken' of absent:f is skipped" in printed.err
    assert "another command has that name" in printed.err
