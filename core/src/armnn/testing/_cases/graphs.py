"""Several nodes at once, which invite fusion, views and the reuse of memory."""

from collections.abc import Iterator

from armnn import ops
from armnn.graph import Tensor
from armnn.testing._case import Case, CaseNetwork


def cases() -> Iterator[Case]:
    yield Case("graph, an inverted residual block", _inverted_residual)
    yield Case("graph, a result that is also read on", _shared_result)
    yield Case("graph, a split and a concatenation", _split_and_join)
    yield Case("Random, seeded", _noise)


def _inverted_residual(network: CaseNetwork) -> Tensor:
    x = network.given((1, 14, 13, 8))
    wide = network.clamp(
        network.conv2d(x, network.fixed((48, 1, 1, 8)), network.fixed((48,))), 0, 6
    )
    wide = network.depthwise_conv2d(wide, network.fixed((48, 3, 3, 1)), padding="same")
    return network.add(network.conv2d(network.clamp(wide, 0, 6), network.fixed((8, 1, 1, 48))), x)


def _shared_result(network: CaseNetwork) -> list[Tensor]:
    dense = network.fully_connected(network.given((3, 5, 37)), network.fixed((21, 37)))
    active = network.relu(dense)
    return [active, network.add(network.multiply(active, active), dense)]


def _split_and_join(network: CaseNetwork) -> Tensor:
    x = network.relu(network.given((3, 5, 37)))
    first, second = network.split(x, (16, 21), -1)
    joined = network.concat([network.multiply(second, second), network.add(first, first)], -1)
    return network.add(joined, x)


def _noise(network: CaseNetwork) -> Tensor:
    """Generators differ, so the result is only whether each value is in range."""
    noise = network.apply(ops.Random((3, 37), "float32", seed=7))
    return network.apply(ops.Unary(ops.UnaryKind.FLOOR), noise)
