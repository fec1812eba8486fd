import json
import math

import pytest

from armnn import InvalidArgumentError, ops
from armnn_gpuacc import lowering
from armnn_gpuacc.launch import Launch, Variants
from armnn_gpuacc.tuning import Stopwatch, Tuner, TuningFile, TuningLevel


def node(*seconds):
    """Variants whose launches are just their times."""
    return Variants(
        "a problem", {f"v{i}": lambda time=time: time for i, time in enumerate(seconds)}
    )


def tuner(path, level, device="a card", measure=float, **options):
    return Tuner(device, TuningFile(path, **options), TuningLevel.parse(level), measure)


def tuned(path, level, variants, **options):
    chooser = tuner(path, level, **options)
    chooser.tune([variants])
    return chooser.launches(variants)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "tuning.json"


def test_each_level_searches_further(path):
    falling = node(*range(20, 0, -1))
    assert [tuned(path, level, falling) for level in ("rapid", 2, "Exhaustive")] == [18, 13, 1]


def test_a_file_is_followed_without_measuring(path):
    tuned(path, 2, node(5, 3, 4))
    for level in (0, 1, 2):
        assert tuned(path, level, node(5, 3, 4), measure=pytest.fail) == 3


def test_a_search_with_nothing_to_measure_leaves_a_file_to_follow(path):
    tuner(path, 1)
    assert tuned(path, 0, node(2, 1), measure=pytest.fail) == 2


def test_a_file_keeps_each_devices_choices(path):
    tuned(path, 1, node(5, 3, 4))
    assert tuned(path, 0, node(5, 3, 4), device="another card") == 5
    tuned(path, 1, node(5, 3, 1), device="another card")
    assert tuned(path, 0, node(5, 3, 4)) == 3


def test_the_default_stays_unless_clearly_beaten(path):
    assert tuned(path, 3, node(100, 99.5, math.inf)) == 100


def test_a_variant_that_no_longer_exists_gives_the_default(path):
    tuned(path, 1, node(5, 4, 3))
    assert tuned(path, 0, node(5, 4)) == 5


def test_an_interrupted_search_keeps_what_it_found(path):
    def measure(time):
        if time == 0:
            raise KeyboardInterrupt
        return time

    with pytest.raises(KeyboardInterrupt):
        tuner(path, 1, measure=measure).tune([node(5, 3), Variants("next", node(1, 0).ways)])
    assert tuned(path, 0, node(5, 3)) == 3


def test_a_terminal_shows_progress(path, monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    tuned(path, 1, node(2, 1))
    assert "Tuning GpuAcc" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "damaged"),
        ("gemm_G71_MP8;1;2;1\n", "Arm NN's own"),
        ("[1]", "damaged"),
        (json.dumps({"format": "armnn GpuAcc tuning", "version": 2, "devices": {}}), "version 2"),
        (json.dumps({"format": "a map", "version": 1, "devices": {}}), "format 'a map'"),
    ],
)
def test_a_bad_file_is_refused_and_kept_unless_it_is_the_cache(tmp_path, content, message):
    path = tmp_path / "tuning.json"
    path.write_text(content)
    with pytest.raises(InvalidArgumentError, match=message):
        tuner(path, 1)
    assert path.read_text() == content
    assert tuned(path, 1, node(2, 1), is_cache=True) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_still_works(path, encoding):
    tuned(path, 1, node(2, 1))
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert tuned(path, 0, node(2, 1)) == 1


def test_mistaken_options_are_named(path):
    with pytest.raises(InvalidArgumentError, match="does not exist"):
        tuner(path, 0)
    with pytest.raises(InvalidArgumentError, match=r"'exhaustive'.*got 4"):
        tuner(path, 4)
    path.parent.write_text("not a folder")
    with pytest.raises(InvalidArgumentError, match="cannot be written"):
        tuned(path, 1, node(2, 1), measure=pytest.fail)


def test_the_stopwatch_times_what_runs_and_rules_out_what_does_not(bench, device):
    y = bench.apply(ops.Clamp(), bench.input(64))
    (way,) = lowering.variants(bench.fused(y).nodes[0], bench.target()).ways.values()
    (launch,) = way()
    oversized = Launch(launch.source, launch.kernel, launch.arguments, (2**20,), (2**20,))
    assert 0 < Stopwatch(*device)([launch]) < math.inf
    assert Stopwatch(*device)([oversized]) == math.inf
