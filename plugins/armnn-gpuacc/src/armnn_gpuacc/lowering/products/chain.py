"""Launches of kernels/chain.cl."""

from __future__ import annotations

import attrs

from armnn.graph import Tensor
from armnn_gpuacc.formulas import Expression, tensors_in
from armnn_gpuacc.launch import (
    Divisor,
    Launch,
    Sizes,
    Target,
    Variants,
    program,
    read_source,
    round_up,
    storage_type,
)
from armnn_gpuacc.lowering.epilogue import Epilogue, access


@attrs.frozen
class Chain:
    expression: Expression
    output: Tensor

    def variants(self, target: Target) -> Variants:
        return Variants("chain", {"plain": lambda: self.launches(target)})

    def launches(self, target: Target) -> tuple[Launch]:
        output = self.output
        by_channel = any(access(x, output) == "channel" for x in tensors_in(self.expression))
        run = output.shape[-1] if by_channel else output.size
        width = 4 if run % 4 == 0 else 1
        sizes = Sizes({"elements": output.size, "channels": Divisor(run)})
        epilogue = Epilogue.of(self.expression, output)
        parts = (sizes.declaration, epilogue.source, read_source("chain.cl"))
        source = program(target, {"WIDTH": width, "OUT": storage_type(output)}, *parts)
        items = min(128, target.max_work_group_size)
        arguments = (output, sizes, *epilogue.arguments)
        return (
            Launch(source, "chain", arguments, (round_up(output.size // width, items),), (items,)),
        )
