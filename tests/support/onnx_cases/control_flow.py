"""Branches and loops, whose subgraphs use values from outside."""

import numpy as np


def _given(g, value):
    """Known when the model is loaded, or only when it runs."""
    return g.pick(g.constant, g.feed)(value)


def branch(g):
    x, first, second = g.input(g.sizes(2)), g.subgraph(), g.subgraph()
    computed = g.Greater(g.ReduceSum(x, keepdims=0), 0.0)
    condition = g.pick(_given(g, g.pick(True, False)), computed)
    then_branch = first.graph(first.Concat(x, first.Tanh(x), axis=0), first.Shape(x))
    else_branch = second.graph(second.Identity(x), second.Identity(second.constant([7, 8])))
    y, sizes = g.If(condition, then_branch=then_branch, else_branch=else_branch, outputs=2)
    return g.Neg(y), sizes


def loop(g):
    width, body = g.size(), g.subgraph()
    x = g.input([9, width])
    trip, _go_on, total = body.feed(0), body.feed(True), body.input([width])
    rows = body.feed(g.random([1, width]), ["rows", width])
    row = body.Gather(x, trip)
    grown = body.Concat(rows, body.Unsqueeze(row, [0]), axis=0)
    graph = body.graph(body.Less(trip, g.size()), body.Add(total, row), grown, body.Neg(total))
    starts = g.input([width]), np.zeros([1, width], np.float32)
    return g.Loop(_given(g, g.size()), _given(g, True), *starts, body=graph, outputs=3)


def scan(g):
    (length, width), axis, body = g.sizes(2), g.pick(0, 1), g.subgraph()
    weights, state, row = g.input([width, width]), body.input([width]), body.input([width])
    state = body.Tanh(body.Add(body.MatMul(state, weights), row))
    return g.Scan(
        g.input([width]),
        g.input([width, length] if axis else [length, width]),
        body=body.graph(state, body.Neg(state)),
        num_scan_inputs=1,
        scan_input_axes=[axis],
        scan_input_directions=[g.pick(0, 1)],
        scan_output_axes=[g.pick(0, -1)],
        scan_output_directions=[g.pick(0, 1)],
        outputs=2,
    )
