"""Rotary embedding, in the standard's form and in ONNX Runtime's."""

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.registry import translates


@translates("RotaryEmbedding")
def rotary_embedding(
    net: Context,
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    """The tables have an entry for each pair, and a row for each position or each token."""
    refuse_if(x.rank not in (3, 4), "the input must have 3 or 4 dimensions")
    heads = x.shape[1] if x.rank == 4 else num_heads
    refuse_if(heads < 1, "an input of 3 dimensions needs num_heads")
    rows = side_by_side(net, x)
    pairs = (rotary_embedding_dim or rows.shape[2] // heads) // 2

    def by_feature(table: Tensor) -> Tensor:
        table = net.gather(table, positions, 0) if positions else table
        refuse_if(table.rank != 3 or table.shape[2] < pairs, f"{table} does not fit the input")
        table = net.take(table, 2, 0, pairs)
        twice = net.stack([table, table], 3) if interleaved else net.concat([table, table], 2)
        return net.reshape(twice, (*table.shape[:2], 2 * pairs))

    op = ops.RotaryEmbedding(heads, bool(interleaved))
    result = net.apply(op, rows, by_feature(cos), by_feature(sin))
    return head_major(net, result, heads) if x.rank == 4 else result


@translates("com.microsoft::RotaryEmbedding")
def microsoft_rotary_embedding(
    net: Context,
    x: Tensor,
    positions: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    is_packed_batching: int = 0,  # It lifts only a check that the tables are long enough.
) -> Tensor:
    refuse_if(x.rank not in (3, 4) or cos.rank != 2 or not cos.size, "the inputs do not fit")
    if positions.rank < 2:  # That of the first token.
        positions = net.add(net.reshape(positions, (1, 1)), net.arange(x.shape[-2]))
    return rotary_embedding(
        net,
        x,
        cos,
        sin,
        positions,
        interleaved=interleaved,
        num_heads=num_heads or x.shape[-1] // (2 * cos.shape[1]),
        rotary_embedding_dim=rotary_embedding_dim,
    )


def side_by_side(net: Context, x: Tensor) -> Tensor:
    """[batch, length, heads * size], from that or from [batch, heads, length, size]."""
    if x.rank == 3:
        return x
    batch, heads, length, size = x.shape
    return net.reshape(net.transpose(x, (0, 2, 1, 3)), (batch, length, heads * size))


def split_heads(net: Context, x: Tensor, heads: int) -> Tensor:
    refuse_if(x.rank != 3 or heads < 1 or x.shape[2] % heads, f"cannot make {heads} heads of {x}")
    return net.reshape(x, (*x.shape[:2], heads, x.shape[2] // heads))


def head_major(net: Context, x: Tensor, heads: int) -> Tensor:
    """[batch, heads, length, size], from that or from [batch, length, heads * size]."""
    return x if x.rank == 4 else net.transpose(split_heads(net, x, heads), (0, 2, 1, 3))
