"""A TFLite model whose signatures share a variable."""

from support.tflite_builder import Model, Type, table


def store():
    """`put` sets the variable, which starts at 1, `add` adds to it and `get` reads it."""
    model = Model()
    put, get, add, start = model, model.subgraph(), model.subgraph(), model.subgraph()

    def handle(subgraph):
        if subgraph is not start:
            once = table("CallOnceOptions", initSubgraphIndex=start.index)
            subgraph.apply("CALL_ONCE", to=[], options=once)
        options = table("VarHandleOptions", container="", sharedName="total")
        return subgraph.apply("VAR_HANDLE", to=Type("resource"), options=options)

    def read(subgraph, variable):
        return subgraph.apply("READ_VARIABLE", variable, to=[subgraph.tensor(Type(), [1])])[0]

    start.apply("ASSIGN_VARIABLE", handle(start), [1.0], to=[])

    value = put.input([1], name="put_value:0")
    put.apply("ASSIGN_VARIABLE", handle(put), value, to=[])
    put.output(echo := put.apply("ABS", value))
    model.signature("put", put, {"value": value}, {"echo": echo})

    get.output(value := read(get, handle(get)))
    model.signature("get", get, {}, {"value": value})

    variable, term = handle(add), add.input([1])
    total = add.apply("ADD", read(add, variable), term, options=table("AddOptions"))
    add.apply("ASSIGN_VARIABLE", variable, total, to=[])
    add.output(total)
    model.signature("add", add, {"term": term}, {"total": total})
    return bytes(model)
