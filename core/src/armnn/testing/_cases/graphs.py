"""Several nodes at once, which invite fusion, views and the reuse of memory."""

from collections.abc import Iterator

from armnn import ops
from armnn.graph import Tensor
from armnn.testing._draft import Case, Draft


def cases() -> Iterator[Case]:
    yield Case("graph, an inverted residual block", _inverted_residual)
    yield Case("graph, a result that is also read on", _shared_result)
    yield Case("graph, a split and a concatenation", _split_and_join)
    yield Case("Random, seeded", _noise)


def _inverted_residual(draft: Draft) -> Tensor:
    x = draft.given((1, 14, 13, 8))
    wide = draft.clamp(draft.conv2d(x, draft.fixed((48, 1, 1, 8)), draft.fixed((48,))), 0, 6)
    wide = draft.depthwise_conv2d(wide, draft.fixed((48, 3, 3, 1)), padding="same")
    return draft.add(draft.conv2d(draft.clamp(wide, 0, 6), draft.fixed((8, 1, 1, 48))), x)


def _shared_result(draft: Draft) -> list[Tensor]:
    dense = draft.fully_connected(draft.given((3, 5, 37)), draft.fixed((21, 37)))
    active = draft.relu(dense)
    return [active, draft.add(draft.multiply(active, active), dense)]


def _split_and_join(draft: Draft) -> Tensor:
    x = draft.relu(draft.given((3, 5, 37)))
    first, second = draft.split(x, (16, 21), -1)
    joined = draft.concat([draft.multiply(second, second), draft.add(first, first)], -1)
    return draft.add(joined, x)


def _noise(draft: Draft) -> Tensor:
    """Generators differ, so the result is only whether each value is in range."""
    noise = draft.apply(ops.Random((3, 37), "float32", seed=7))
    return draft.apply(ops.Unary(ops.UnaryKind.FLOOR), noise)
