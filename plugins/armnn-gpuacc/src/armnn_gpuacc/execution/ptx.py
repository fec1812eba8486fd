"""Turning the PTX of a whole kernel into a block that another kernel can hold."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from armnn_gpuacc.launch import AWAIT_EARLIER

_SHARED = re.compile(r"\.shared\s+(?:\.align\s+\d+\s+)?\.\w(\d+)\s+([\w$]+)(?:\[(\d+)\])?;")
_MODULE_DATA = re.compile(r"^(?:\.\w+ )?\.(?:const|global)\s", re.MULTILINE)
_NEEDS_OWN_LAUNCH = re.compile(r"\bcall\b|%nctaid|%envreg6|wgmma|cvta\.param")
_ALIGNMENT = 128

# One work-item watches the count of finished work-groups, until all the earlier ones are in it.
_AWAIT = """{ .reg .pred waits; .reg .u32 count;
mov.u32 count, %tid.x; setp.ne.u32 waits, count, 0; @waits bra ready;
watch: ld.acquire.gpu.global.u32 count, [finished];
setp.lt.u32 waits, count, earlier; @waits bra watch;
ready: bar.sync 0; }"""
_PLACEHOLDER = "await_earlier_launches;"


class InlinedKernel(NamedTuple):
    text: str
    """To splice into kernels/megakernel.cl's `MEMBER`, whose operands are `@0` to `@4`."""
    local_bytes: int


def inlined(ptx: str, kernel: str, starts: Sequence[int], items: int) -> InlinedKernel | None:
    """`starts` has the first byte of each argument. None if the kernel needs its own launch."""
    ptx = ptx.replace(AWAIT_EARLIER, _PLACEHOLDER)
    ptx = re.sub(r"//.*", "", ptx).partition(".metadata_section")[0]
    found = re.search(rf"\.entry {kernel}\((.*?)\)[^{{]*\{{(.*)\}}", ptx, re.DOTALL)
    if not found or ptx.count(".entry") > 1 or _MODULE_DATA.search(ptx):
        return None
    parameters, body = re.findall(rf"\b{kernel}_param_\d+", found[1]), found[2]
    if _NEEDS_OWN_LAUNCH.search(body) or len(parameters) != len(starts):
        return None

    # Arguments and local arrays alike become addresses in the holder's local memory.
    addresses = {name: f"@1, {start}" for name, start in zip(parameters, starts, strict=True)}
    local_bytes = 0
    for bits, name, count in _SHARED.findall(ptx):
        addresses[name] = f"@2, {local_bytes}"
        local_bytes += int(bits) // 8 * int(count or 1)
        local_bytes += -local_bytes % _ALIGNMENT
    registers = {name: f"address{number}" for number, name in enumerate(addresses)}
    # The kernel's own registers hide those that the operands are in, so each gets a name.
    head = [
        "{ .reg .u32 group; mov.u32 group, @0;",
        ".reg .u64 finished; mov.u64 finished, @3;",
        ".reg .u32 earlier; mov.u32 earlier, @4;",
    ]
    for name, register in registers.items():
        head.append(f".reg .u32 {register}; add.u32 {register}, {addresses[name]};")
        head.append(f".reg .u64 {register}wide; cvt.u64.u32 {register}wide, {register};")

    def relocated(line: str) -> str:
        """An address is as wide as its instruction, unless it is in brackets."""
        is_wide = "[" not in line and re.search(r"\.\w64\s", line)
        suffix = "wide" if is_wide else ""
        return re.sub(
            r"[\w$]+", lambda x: registers[x[0]] + suffix if x[0] in registers else x[0], line
        )

    body = "\n".join(map(relocated, _SHARED.sub("", body).splitlines()))
    body = re.sub(r"\bret;", "bra finish;", body).replace("ld.param", "ld.shared")
    body = body.replace("%ctaid.x", "group").replace("%ntid.x", str(items))
    if _PLACEHOLDER in body:
        body = body.replace(_PLACEHOLDER, _AWAIT)
    else:
        head.append(_AWAIT)
    return InlinedKernel("\n".join([*head, "{", body, "}", "finish: }"]), local_bytes)
