"""Oclgrind as a card with tensor cores: ptx.cl imitates their instructions, but not Hopper's."""

from pathlib import Path

import attrs

from armnn_gpuacc.device import Device
from armnn_gpuacc.device.programs import Programs
from armnn_gpuacc.launch import MOST_REGISTERS, read_source


def imitate_tensor_cores(monkeypatch):
    target = attrs.evolve(Device.open().target, is_gpu=True, ptx=True, compute_units=2)
    compile_ = Programs._compile
    monkeypatch.setattr(Device, "target", target)
    monkeypatch.setattr(Programs, "_load", lambda *_: None)
    monkeypatch.setattr(Programs, "_compile", lambda self, text: compile_(self, _portable(text)))


def _portable(source):
    storage, imitation = read_source("storage.h"), Path(__file__).with_suffix(".cl").read_text()
    source = source.replace(read_source("ptx.h"), "").replace(MOST_REGISTERS, "//")
    return source.replace(storage, f"#undef PTX\n{storage}\n{imitation}")
