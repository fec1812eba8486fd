"""Layers with state."""

import numpy as np

from support.tflite_builder import Type, table
from support.tflite_cases.case import family

WEIGHTS = ("float32", "int8")
TANH = 4
LSTM_PARTS = ("plain", "coupled", "peepholes", "projection", "normalized", "everything")


def sequence_shape(case, options, batch, features, time_major=False):
    options.timeMajor, steps = time_major or case.flip(), case.between(1, 5)
    return [steps, batch, features] if options.timeMajor else [batch, steps, features]


def configure(case, kind, name):
    case.is_hybrid = name == "int8"
    activation = case.pick(TANH, TANH, 1, 3)
    return table(kind, fusedActivationFunction=activation, asymmetricQuantizeInputs=case.flip())


def rnn_parameters(case, name, batch, features, units):
    matrices = (case.weights([units, size], name, size) for size in (features, units))
    return *matrices, case.fixed([units], "float32", -1, 1), case.variable([batch, units])


@family(("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN"), WEIGHTS)
def rnn(case, kind, name):
    options = configure(case, "RNNOptions" if kind == "RNN" else "SequenceRNNOptions", name)
    batch, features, units = case.between(1, 3), case.between(4, 9), case.between(4, 9)
    shape = [batch, features] if kind == "RNN" else sequence_shape(case, options, batch, features)
    parameters = rnn_parameters(case, name, batch, features, units)
    return case.apply(kind, case.fed(shape, "float32"), *parameters, options=options)


@family(("alone", "crossed", "stacked"), ("float32",))  # LiteRT's hybrid kernel crashes.
def bidirectional_rnn(case, wiring, name):
    options = configure(case, "BidirectionalSequenceRNNOptions", name)
    # Batch-major, LiteRT feeds a stacked backward pass from the wrong input.
    options.mergeOutputs, shape = (
        case.flip(),
        sequence_shape(case, options, 2, 6, wiring == "stacked"),
    )
    inputs = [case.fed(shape, "float32")]
    inputs += [x for units in (5, 7) for x in rnn_parameters(case, name, 2, 6, units)]
    inputs.append(None if wiring == "alone" else case.fed(shape, "float32"))
    inputs += [case.weights([n, 6], name, 6) if wiring == "crossed" else None for n in (5, 7)]
    to = [Type()] * (2 - options.mergeOutputs)
    return case.apply("BIDIRECTIONAL_SEQUENCE_RNN", *inputs, to=to, options=options)


@family((*WEIGHTS, "integer"))
def svdf(case, name):
    batch, features, units, rank, memory = (size + 1 for size in case.shape(5, 5, 3))
    options, filters = configure(case, "SVDFOptions", name), units * rank
    options.rank, is_integer = rank, name == "integer"
    x = case.fed([batch, features], "int8" if is_integer else "float32")
    weights = case.weights([filters, features], "int8" if is_integer else name, features)
    taps = case.weights([filters, memory], "int16" if is_integer else name, memory * rank)
    state = case.variable([batch, memory * filters], Type("int16", 0.01) if is_integer else Type())
    if is_integer:
        options.fusedActivationFunction = 1
    bias = case.pick(case.bias(units, state, taps), None)
    return case.apply(
        "SVDF", x, weights, taps, bias, state, to=case.type(x.type.name), options=options
    )


def lstm_parameters(case, parts, name, features, units, x=None):
    """The 17 inputs that all LSTMs have, the gains, and the width of the output."""

    def has(part):
        return parts in (part, "everything")

    def gates(make, present=True):
        return [make() if present and (gate or not has("coupled")) else None for gate in range(4)]

    def bias(count):
        return (
            case.fixed([count], Type("int32"), -3000, 3000)
            if x
            else case.fixed([count], "float32", -1, 1)
        )

    def gain():
        return (
            case.fixed([units], Type("int16", 2**-15), 9000)
            if x
            else case.fixed([units], "float32", 0.3, 1)
        )

    # LiteRT's integer peepholes take the number of cells from the projection.
    width = units - 2 if has("projection") and not (x and has("peepholes")) else units
    peepholes = gates(lambda: case.weights([units], "int16" if x else name, 4), has("peepholes"))
    projection = [None, None]
    if has("projection"):
        projection = [case.weights([width, units], name, units), case.pick(bias(width), None)]
    inputs = [
        *gates(lambda: case.weights([units, features], name, features)),
        *gates(lambda: case.weights([units, width], name, width)),
        *peepholes[:2],
        peepholes[3],
        *gates(lambda: bias(units)),
        *projection,
    ]
    return inputs, gates(gain, has("normalized")), width


@family(("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"), LSTM_PARTS, (*WEIGHTS, "integer"))
def lstm(case, kind, parts, name):
    options = configure(
        case, "LSTMOptions" if kind == "LSTM" else "UnidirectionalSequenceLSTMOptions", name
    )
    options.cellClip, options.projClip = case.pick(0, 0.8, 10), case.pick(0, 0.3)
    batch, features, units = case.between(1, 3), case.between(4, 20), case.pick(8, 13, 16)
    shape = [batch, features] if kind == "LSTM" else sequence_shape(case, options, batch, features)
    x = case.fed(shape, "int8" if name == "integer" else "float32")
    hidden, cell, intermediates = Type(), Type(), ()
    if name == "integer":
        hidden, cell = case.type("int8", 1), Type("int16", 2.0 ** -case.between(9, 15))
        product = case.type("int8", 1) if parts in ("projection", "everything") else hidden
        intermediates = [*(case.type("int16", 8) for _ in range(4)), product]
        options.fusedActivationFunction = TANH
        inputs, gains, width = lstm_parameters(case, parts, "int8", features, units, x)
    else:
        inputs, gains, width = lstm_parameters(case, parts, name, features, units)
    state = case.variable([batch, width], hidden), case.variable([batch, units], cell)
    gains = gains if any(gains) or case.flip() else []
    return case.apply(
        kind, x, *inputs, *state, *gains, to=hidden, options=options, intermediates=intermediates
    )


@family(("alone", "crossed", "stacked"), WEIGHTS)
def bidirectional_lstm(case, wiring, name):
    options = configure(case, "BidirectionalSequenceLSTMOptions", name)
    options.mergeOutputs = case.flip()  # Batch-major, LiteRT then mixes up the rows of its state.
    shape = sequence_shape(case, options, 2, 6, options.mergeOutputs)
    parts = case.pick("plain", "coupled", "peepholes", "projection")
    passes = [lstm_parameters(case, parts, name, 6, 8) for _ in range(2)]
    inputs = [case.fed(shape, "float32"), *passes[0][0], *passes[1][0]]
    inputs += [case.variable([2, size]) for _, _, width in passes for size in (width, 8)]
    inputs.append(None if wiring == "alone" else case.fed(shape, "float32"))
    crossed = [x and wiring == "crossed" for x in passes[0][0][:4]] * 2
    inputs += [case.weights([8, 6], name, 6) if wanted else None for wanted in crossed]
    to = [Type()] * (2 - options.mergeOutputs)
    return case.apply("BIDIRECTIONAL_SEQUENCE_LSTM", *inputs, to=to, options=options)


@family()
def diagonal_lstm(case):
    options = configure(case, "UnidirectionalSequenceLSTMOptions", "float32")
    options.diagonalRecurrentTensors = True
    inputs, _, _ = lstm_parameters(case, "plain", "float32", 5, 8)
    inputs[4:8] = [case.weights([8], "float32", 1) for _ in range(4)]
    x, state = case.fed(sequence_shape(case, options, 2, 5), "float32"), np.full((2, 2), (2, 8))
    states = (case.variable(shape) for shape in state.tolist())
    return case.apply("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *inputs, *states, options=options)
