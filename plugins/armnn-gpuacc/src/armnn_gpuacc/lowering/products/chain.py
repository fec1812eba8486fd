"""Launches of kernels/chain.cl."""

from __future__ import annotations

import attrs

from armnn.graph import Tensor
from armnn.sizes import round_up
from armnn_gpuacc.formulas import Expression
from armnn_gpuacc.launch import (
    Divisor,
    Launch,
    SizeStruct,
    Target,
    Variants,
    is_multiple,
    program,
    read_source,
    storage_type,
)
from armnn_gpuacc.lowering.epilogue import Epilogue


@attrs.frozen
class ChainKernel:
    expression: Expression
    output: Tensor

    def variants(self, target: Target) -> Variants:
        return Variants("chain", {"plain": lambda: self.launches(target)})

    def launches(self, target: Target) -> tuple[Launch]:
        output = self.output
        epilogue = Epilogue.of(self.expression, output)
        runs, widths = (output.size, *epilogue.runs), (16 // output.dtype.itemsize, 4, 1)
        width = next(width for width in widths if all(is_multiple(run, width) for run in runs))
        channels = Divisor(output.shape[-1] if output.rank else 1)
        sizes = SizeStruct({"elements": output.size, "channels": channels})
        parts = (sizes.declaration, epilogue.source, read_source("chain.cl"))
        source = program(target, {"WIDTH": width, "OUT": storage_type(output)}, *parts)
        items = min(128, target.max_work_group_size)
        arguments = (output, sizes, *epilogue.arguments)
        return (
            Launch(source, "chain", arguments, (round_up(output.size // width, items),), (items,)),
        )
