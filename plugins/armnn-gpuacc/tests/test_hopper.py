"""What is decided for a Hopper card before its driver is called. Any machine can check that."""

import numpy as np
import pytest

from armnn import ops
from armnn.graph import Graph, Node, Tensor
from armnn_gpuacc.device import splicing
from armnn_gpuacc.execution.ptx import inlined
from armnn_gpuacc.fusion.norms import fuse_norms
from armnn_gpuacc.launch import AWAIT_EARLIER, constant, with_most_registers

KERNEL = """
.entry f(.param .u64 f_param_0) {{
.reg .b64 %rd<2>;
ld.param.u64 %rd1, [f_param_0];
{mark}
st.global.u64 [%rd1], %rd1;
ret;
}}
"""


@pytest.mark.parametrize(("mark", "waits_first"), [("", True), (AWAIT_EARLIER, False)])
def test_a_member_of_a_megakernel_waits_at_its_mark_and_hides_no_operand(mark, waits_first):
    block = inlined(KERNEL.format(mark=mark), "f", [8], 32)
    source = splicing.with_splices("", ["another member", block.text])
    megakernel = splicing.edited("// splice 1 %r1 %r2 %r3 %rd1 %r4\n", source)
    wait, load, store = map(megakernel.index, ("ld.acquire", "ld.shared", "st.global"))
    assert (wait < load, wait < store) == (waits_first, True)
    assert megakernel.index("finished, %rd1") < megakernel.index(".reg .b64 %rd<2>")
    assert "[finished]" in megakernel


def test_a_limit_on_registers_reaches_the_assembler():
    source = with_most_registers("kernel void f() {}", 80)
    assert splicing.needs_editing(source)
    assert ".maxnreg 80\n" in splicing.edited(".entry f()\n.reqntid 256, 1, 1\n{}", source)


@pytest.mark.parametrize(
    ("dtype", "is_also_an_output", "expected"),
    [
        (np.float16, False, ["FullyConnected"]),
        (np.float16, True, ["LayerNorm", "FullyConnected"]),
        (np.float32, False, ["LayerNorm", "FullyConnected"]),
    ],
)
def test_a_norm_over_halves_joins_its_only_reader(dtype, is_also_an_output, expected):
    random = np.random.default_rng(0)
    gain, shift, weights, bias = (
        constant(random.standard_normal(shape), np.float32) for shape in (8, 8, (4, 8), 4)
    )
    x, normal, y = (Tensor((3, width), dtype) for width in (8, 8, 4))
    norm = Node(ops.LayerNorm(), (x, gain, shift), (normal,), name="norm")
    layer = Node(ops.FullyConnected(), (normal, weights, bias), (y,), name="layer")
    graph = Graph((norm, layer), (x,), (y, normal) if is_also_an_output else (y,))
    assert [node.op.label for node in fuse_norms(graph).nodes] == expected
