"""Editing the PTX that NVIDIA's compiler has written, before its assembler reads it."""

import json
import re
from collections.abc import Sequence

from armnn_gpuacc.launch import HOPPER_ONLY, MOST_REGISTERS

_SPLICES = "\n// Splices: "


def with_splices(source: str, pieces: Sequence[str]) -> str:
    """Piece N will replace the comment `// splice N OPERANDS...`, whose operands are its `@0`...

    As inline PTX, a model's worth of pieces would keep the compiler busy for ten seconds.
    """
    return source + _SPLICES + json.dumps(pieces)


def needs_editing(source: str) -> bool:
    return any(mark in source for mark in (HOPPER_ONLY, MOST_REGISTERS, _SPLICES))


def edited(ptx: str, source: str) -> str:
    pieces = json.loads(source.partition(_SPLICES)[2] or "[]")

    def piece(comment: re.Match[str]) -> str:
        number, *operands = comment[1].split()
        return re.sub(r"@(\d)", lambda found: operands[int(found[1])], pieces[int(number)])

    if HOPPER_ONLY in source:  # The assembler takes sm_90a, but the compiler cannot write that.
        ptx = ptx.replace(HOPPER_ONLY, "").replace(".target sm_90", ".target sm_90a")
    # The compiler's own option for this is ignored in a kernel with a required work-group size.
    if limit := re.match(rf"{MOST_REGISTERS}(\d+)", source):
        ptx = ptx.replace(".reqntid", f".maxnreg {limit[1]}\n.reqntid")
    return re.sub(r"// splice (.*)", piece, ptx)
