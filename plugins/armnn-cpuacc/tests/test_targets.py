"""Finding the target from what the operating system reports. Linux on Arm is in `test_boards`."""

import platform
import sys

import pytest

from armnn_cpuacc.jit import machine
from armnn_cpuacc.jit.target import TARGETS, _host_target
from armnn_cpuacc.native.cores import choose_team

detect = _host_target.__wrapped__

# A Mac with eight performance cores and two efficiency cores.
MAC = {
    **{f"hw.optional.arm.FEAT_{name}": 1 for name in ("LSE", "FP16", "RDM", "DotProd")},
    "hw.optional.arm.FEAT_I8MM": 0,
    "hw.perflevel0.logicalcpu": 8,
    "hw.perflevel1.logicalcpu": 2,
    "hw.perflevel0.l2cachesize": 12 << 20,
    "hw.perflevel0.cpusperl2": 4,
}


def test_a_feature_that_no_kernel_uses_does_not_change_their_names(monkeypatch):
    def name_with(*more):
        monkeypatch.setattr(machine, "features", lambda: {"avx2", "fma", *more})
        return repr(detect(""))

    assert name_with("rdseed", "sha") == name_with() != name_with("avxvnni")


@pytest.mark.parametrize("is_granted", [True, False])
def test_amx_is_used_only_if_the_system_grants_it(monkeypatch, is_granted):
    monkeypatch.setattr(machine, "features", lambda: set(TARGETS["sapphirerapids"].features))
    monkeypatch.setattr(machine, "request_amx", lambda: is_granted)
    assert detect("").names == ["sapphirerapids" if is_granted else "icelake"]


def test_a_mac_is_asked_through_sysctl(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(platform, "machine", lambda: "arm64")
        patch.setattr(machine, "sysctl", lambda name: MAC.get(name, 0))
        found, team = detect(""), choose_team(10)
    assert (found.names, found.cache_bytes, team.threads) == (["pi5"], 2 << 20, 8)
