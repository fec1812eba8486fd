"""armnn profile: its figures, its trace, and its page in a real browser."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

from support.cli import offline
from support.cli.browser import chromium
from support.cli.models import HOSTILE, SPELT_OUT, convnet, formula

PROFILE = ("profile", "--runs", 2, "--backends")
FLOPS = 2 * 16 * 16 * (8 * 27 + 4 * 8)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with chromium(tmp_path_factory.mktemp("chromium"), offline.prefix() or ()) as page:
        yield page


@pytest.fixture
def shown(armnn, page):
    """The profile whose page is open."""
    report = armnn.json(*PROFILE, "CpuRef", convnet(HOSTILE), "--html", "page 1.html")
    page.open(Path("page 1.html"))
    return report


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc", "GpuAcc"])
def test_each_layer_has_its_time_share_and_rate(armnn, backend):
    backends = ",".join(dict.fromkeys([backend, "CpuRef"]))
    report = armnn.json(*PROFILE, backends, convnet())
    layers = report["layers"]
    assert sum(layer["flops"] for layer in layers if layer["backend"] == backend) == FLOPS
    assert sum(layer["ms"] for layer in layers) == pytest.approx(report["layers_ms"])
    for layer in layers:
        assert layer["share"] == pytest.approx(layer["ms"] / report["layers_ms"])
        if layer["flops"]:
            assert layer["gflops_per_second"] == pytest.approx(layer["flops"] / layer["ms"] / 1e6)


def test_gpuacc_layers_are_timed_by_the_device(armnn, monkeypatch):
    with monkeypatch.context() as patch:  # An hour passes whenever the host looks at its clock.
        patch.setattr("time.perf_counter", itertools.count(step=3600).__next__)
        layers = armnn.json(*PROFILE, "GpuAcc,CpuRef", convnet())["layers"]
    times = [layer["ms"] for layer in layers if layer["backend"] == "GpuAcc" and layer["flops"]]
    assert times
    assert all(0 < ms < 3600e3 for ms in times)


def test_the_trace_has_a_slice_for_each_layer(armnn):
    layers = armnn.json(*PROFILE, "CpuRef", convnet(HOSTILE), "--trace", "trace.json")["layers"]
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert [each["args"] for each in slices] == layers
    microseconds = [layer["ms"] * 1e3 for layer in layers]
    assert [each["dur"] for each in slices] == pytest.approx(microseconds, abs=1e-3)
    # Perfetto drops slices that overlap on one track.
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(slices))
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert {tracks[each["tid"]] for each in slices} == {"CpuRef"}


def test_the_page_loads_nothing_else_and_logs_no_error(page, shown):
    requests = [each["request"]["url"] for each in page.seen("Network.requestWillBeSent")]
    assert requests == [Path("page 1.html").resolve().as_uri()]
    assert page.seen("Log.entryAdded") == page.seen("Runtime.exceptionThrown") == []


def test_hostile_names_stay_text_in_the_page(page, shown):
    names = page.each("tbody td:last-child", "e.textContent")
    assert len(names) == len(shown["layers"])
    assert f"second{SPELT_OUT}" in names
    assert any(text.endswith(SPELT_OUT) for text in page.each(".arena title", "e.textContent"))
    assert page.each("script, img", "e.localName") == ["script"]


def test_bars_stand_as_high_as_the_times(page, shown):
    (frame,) = page.boxes(".times svg")
    times = [layer["ms"] for layer in shown["layers"]]
    heights = [ms / max(times) * frame["height"] for ms in times]
    assert [bar["height"] for bar in page.boxes(".times rect")] == pytest.approx(heights, abs=1)


def test_the_memory_plan_draws_lifetimes_against_offsets(page, shown):
    (frame,) = page.boxes(".arena svg")
    blocks = shown["blocks"]
    step = frame["width"] / len(shown["layers"])
    byte = frame["height"] / max(block["offset"] + block["size"] for block in blocks)
    assert len({block["offset"] for block in blocks}) > 1
    for block, box in zip(blocks, page.boxes(".arena rect"), strict=True):
        across = [box["left"] - frame["left"], box["right"] - frame["left"]]
        up = [frame["bottom"] - box["bottom"], box["height"]]
        lifetime = [block["first_step"] * step, (block["last_step"] + 1) * step]
        assert across == pytest.approx(lifetime, abs=1)
        assert up == pytest.approx([block["offset"] * byte, block["size"] * byte], abs=1)


def test_a_click_on_a_heading_sorts_the_layers(page, shown):
    for is_descending in (True, False):
        page.click("th:nth-child(2) button")
        times = page.each("tbody td:nth-child(2)", "+e.dataset.value")
        assert times == sorted((each["ms"] for each in shown["layers"]), reverse=is_descending)


def test_pointing_at_a_layer_marks_the_tensors_that_are_alive(page, shown):
    page.mouse("tr[data-step='2']")
    alive = [block["first_step"] <= 2 <= block["last_step"] for block in shown["blocks"]]
    assert page.each(".arena rect", "e.classList.contains('current')") == alive
    assert set(alive) == {True, False}


@pytest.mark.parametrize("command", ["profile", "inspect", "compare"])
def test_long_names_stay_short_in_a_piped_table_and_whole_in_json(armnn, command):
    name = ";".join(["/model/block" * 20] * 5)
    words = command, formula(lambda g, x: g.Sin(x, name=name), x=[3]), "--backends", "CpuRef"
    assert "/block/model/block (+4)" in (text := armnn(*words))
    assert max(map(len, text.splitlines())) < 120
    assert name in armnn(*words, "--json")
