"""Matrix products."""

import math
import string
from collections import Counter

from armnn.graph import Tensor, broadcast, refuse_if
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.registry import translates


@translates("MatMul")
def matmul(net: Context, a: Tensor, b: Tensor) -> Tensor:
    if a.rank != 1 and b.rank != 1:
        return net.matmul(a, b)
    rows = net.unsqueeze(a, 0) if a.rank == 1 else a
    product = net.matmul(rows, net.unsqueeze(b, 1) if b.rank == 1 else b)
    columns = b.shape[-1:] if b.rank > 1 else ()
    return net.reshape(product, (*product.shape[:-2], *a.shape[-2:-1], *columns))


@translates("Gemm")
def gemm(
    net: Context,
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    refuse_if(b.rank != 2, "the second input must be a matrix")
    a = net.move_axis(a, -1, -2) if transA and a.rank > 1 else a
    product = matmul(net, a, net.transpose(b, (1, 0)) if transB else b)
    if alpha != 1:
        product = net.multiply(product, alpha)
    if c is None or beta == 0:
        return product
    refuse_if(broadcast(product.shape, c.shape) != product.shape, "C must broadcast to the product")
    return net.add(product, c if beta == 1 else net.multiply(c, beta))


@translates("Einsum")
def einsum(net: Context, *operands: Tensor, equation: str) -> Tensor:
    """Contracts the operands from left to right, each pair by one batched matrix product."""
    terms, output = _parse(equation, operands)
    x, labels = _diagonal(net, operands[0], terms[0])
    for index in range(1, len(operands)):
        wanted = output + "".join(terms[index + 1 :])
        operand = _diagonal(net, operands[index], terms[index])
        x, labels = _contract(net, (x, labels), operand, wanted)
    x, labels = _sum_unwanted(net, x, labels, output)
    return net.transpose(x, [labels.index(label) for label in output])


def _parse(equation: str, operands: tuple[Tensor, ...]) -> tuple[list[str], str]:
    """One label for each axis of each operand and of the result. An ellipsis becomes digits."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    letters = left.replace(",", "").replace("...", "")
    refuse_if(set(letters) - set(string.ascii_letters), f"cannot read the equation {equation!r}")
    refuse_if(len(terms) != len(operands), f"{equation!r} is not for {len(operands)} operands")
    hidden = [
        x.rank - len(term.replace("...", "")) for x, term in zip(operands, terms, strict=True)
    ]
    digits = string.digits[: max(*hidden, 0)]
    terms = [
        term.replace("...", digits[len(digits) - count :])
        for term, count in zip(terms, hidden, strict=True)
    ]
    if not arrow:  # The result then has the labels that occur once, in alphabetical order.
        single = [label for label, count in Counter(letters).items() if count == 1]
        output = "..." + "".join(sorted(single))
    output = output.replace("...", digits)
    misfit = any(len(term) != x.rank for x, term in zip(operands, terms, strict=True))
    refuse_if(
        misfit or set(output) - set("".join(terms)), f"{equation!r} does not fit the operands"
    )
    return terms, output


def _diagonal(net: Context, x: Tensor, labels: str) -> tuple[Tensor, str]:
    """Merge the axes that share a label."""
    for label, count in Counter(labels).items():
        if count > 1:
            others = [axis for axis, other in enumerate(labels) if other != label]
            repeated = [axis for axis, other in enumerate(labels) if other == label]
            size, *sizes = (x.shape[axis] for axis in repeated)
            refuse_if(
                any(each != size for each in sizes), f"the axes labelled {label} differ in size"
            )
            x = net.transpose(x, others + repeated)
            x = net.reshape(x, (*x.shape[: len(others)], math.prod([size] * count)))
            # Once those axes are one, their diagonal is its elements that lie this far apart.
            stride = sum(math.prod([size] * power) for power in range(count))
            x = net.gather(x, net.multiply(net.positions((size,), 0), stride), -1)
            labels = labels.replace(label, "") + label
    return x, labels


def _sum_unwanted(net: Context, x: Tensor, labels: str, wanted: str) -> tuple[Tensor, str]:
    axes = [axis for axis, label in enumerate(labels) if label not in wanted]
    return net.sum(x, axes), "".join(label for label in labels if label in wanted)


def _contract(
    net: Context, left: tuple[Tensor, str], right: tuple[Tensor, str], wanted: str
) -> tuple[Tensor, str]:
    a, a_labels = _sum_unwanted(net, *left, wanted + right[1])
    b, b_labels = _sum_unwanted(net, *right, wanted + left[1])
    batch = [label for label in a_labels if label in b_labels and label in wanted]
    inner = [label for label in a_labels if label in b_labels and label not in wanted]
    rows = [label for label in a_labels if label not in b_labels]
    columns = [label for label in b_labels if label not in a_labels]
    a_sizes = dict(zip(a_labels, a.shape, strict=True))
    b_sizes = dict(zip(b_labels, b.shape, strict=True))
    for label in inner:
        (size,) = broadcast((a_sizes[label],), (b_sizes[label],))
        a_sizes[label] = b_sizes[label] = size

    def matrices(x: Tensor, sizes: dict[str, int], first: list[str], second: list[str]) -> Tensor:
        order = [list(sizes).index(label) for label in batch + first + second]
        x = net.transpose(net.broadcast(x, list(sizes.values())), order)
        sides = (math.prod(sizes[label] for label in side) for side in (first, second))
        return net.reshape(x, (*x.shape[: len(batch)], *sides))

    product = net.matmul(matrices(a, a_sizes, rows, inner), matrices(b, b_sizes, inner, columns))
    sizes = [a_sizes[label] for label in rows] + [b_sizes[label] for label in columns]
    return net.reshape(product, (*product.shape[:-2], *sizes)), "".join(batch + rows + columns)
