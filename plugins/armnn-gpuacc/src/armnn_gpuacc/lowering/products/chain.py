"""Launches of kernels/chain.cl."""

from __future__ import annotations

import attrs

from armnn.graph import Tensor
from armnn.sizes import round_up
from armnn_gpuacc.formulas import LOOK_UP, Expression, Formula, tensors_in, terms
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
from armnn_gpuacc.lowering.epilogue import Epilogue, access


@attrs.frozen
class ChainKernel:
    expression: Expression
    output: Tensor

    def variants(self, target: Target) -> Variants:
        return Variants("chain", {"plain": lambda: self.launches(target)})

    def launches(self, target: Target) -> tuple[Launch]:
        output = self.output
        reads = {access(x, output) for x in tensors_in(self.expression)}
        looks_up = any(x.text == LOOK_UP for x in terms(self.expression) if isinstance(x, Formula))
        run = output.shape[-1] if looks_up or reads & {"channel", "period"} else output.size
        width = next(
            width for width in (16 // output.dtype.itemsize, 4, 1) if is_multiple(run, width)
        )
        sizes = SizeStruct({"elements": output.size, "channels": Divisor(run)})
        epilogue = Epilogue.of(self.expression, output)
        parts = (sizes.declaration, epilogue.source, read_source("chain.cl"))
        source = program(target, {"WIDTH": width, "OUT": storage_type(output)}, *parts)
        items = min(128, target.max_work_group_size)
        arguments = (output, sizes, *epilogue.arguments)
        return (
            Launch(source, "chain", arguments, (round_up(output.size // width, items),), (items,)),
        )
