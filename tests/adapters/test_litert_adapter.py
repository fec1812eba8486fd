"""The same calls on LiteRT and on its adapter."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

from armnn_adapters import litert as adapter
from support.signatures import store
from support.tflite_builder import Model, Type, table

X = np.int8([[-3, 9]])


@pytest.fixture(autouse=True)
def on_the_reference(monkeypatch):
    monkeypatch.setenv("ARMNN_BACKENDS", "CpuRef")


def doubler():
    """The input is not tensor 0, and only its first size is open."""
    model = Model()
    two, x = model.constant([2.0]), model.input([None, 2], Type("int8", 0.5, 1), "x")
    real = model.apply("DEQUANTIZE", x, to=model.tensor(Type(), [1, 2], shapeSignature=[-1, 2]))
    y = model.tensor(Type(), [1, 2], "y", shapeSignature=[-1, 2])
    model.output(model.apply("MUL", real, two, to=y, options=table("MulOptions")))
    model.signature("serve", model, {"value": x}, {"double": y})
    return bytes(model)


def allocated(runtime, content=None, **options):
    interpreter = runtime.Interpreter(model_content=content or doubler(), **options)
    interpreter.allocate_tensors()
    return interpreter


def details(runtime):
    interpreter = allocated(runtime)
    runner = interpreter.get_signature_runner()
    return [
        interpreter.get_input_details(),
        interpreter.get_output_details(),
        interpreter.get_tensor_details(),
        interpreter.get_signature_list(),
        runner.get_input_details(),
        runner.get_output_details(),
    ]


def tensors(runtime):
    interpreter, x = allocated(runtime, num_threads=2), X.copy()
    interpreter.set_tensor(1, x)
    x[...] = 0
    interpreter.invoke()
    first = interpreter.get_tensor(3)
    interpreter.tensor(1)()[0, 0] = 5
    interpreter.invoke()
    return first, interpreter.tensor(3)().copy(), interpreter.get_tensor(0)


def intermediates(runtime):
    kernels = runtime.OpResolverType.BUILTIN_REF
    interpreter = allocated(
        runtime, experimental_preserve_all_tensors=True, experimental_op_resolver_type=kernels
    )
    interpreter.set_tensor(1, X)
    interpreter.invoke()
    return interpreter.get_tensor(2)


def resizes(runtime):
    interpreter, seen = allocated(runtime), []
    for shape, strict in [((3, 2), True), ((2, 5), False), ((1, 2), True)]:
        interpreter.resize_tensor_input(1, shape, strict=strict and len(seen) == 0)
        interpreter.allocate_tensors()
        seen += [interpreter.get_output_details()[0]["shape"]]
        interpreter.set_tensor(1, np.full(shape, 7, np.int8))
        interpreter.invoke()
        seen += [interpreter.get_tensor(3), interpreter.get_input_details()]
    return seen


def runner(runtime):
    serve = runtime.Interpreter(model_content=doubler()).get_signature_runner("serve")
    return serve(value=X), serve(value=X.repeat(4, 0))


def shared_variables(runtime):
    interpreter = runtime.Interpreter(model_content=store())
    put, get, add = map(interpreter.get_signature_runner, ("put", "get", "add"))
    seen = [get(), put(value=np.float32([5])), get(), add(term=np.float32([2])), get()]
    interpreter.reset_all_variables()
    assert seen[2]["value"] == 5
    return seen, get()


def layer_state(runtime):
    model = Model()
    options = table("RNNOptions")
    x, state, y = model.input([1, 1]), model.variable([1, 1]), model.tensor(Type(), [1, 1])
    model.output(model.apply("RNN", x, [[1.0]], [[1.0]], [0.0], state, to=y, options=options))
    interpreter, seen = allocated(runtime, bytes(model)), []
    for step in (interpreter.invoke, interpreter.allocate_tensors, interpreter.reset_all_variables):
        interpreter.set_tensor(x.index, np.float32([[1]]))
        step()
        interpreter.invoke()
        seen.append(interpreter.get_tensor(y.index))
    return seen


@pytest.mark.parametrize(
    "program", [details, tensors, intermediates, resizes, runner, shared_variables, layer_state]
)
def test_a_program_gives_the_same(program):
    np.testing.assert_equal(program(adapter), program(litert))


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda rt: rt.Interpreter(), ValueError, "model_path or model_content"),
        (lambda rt: rt.Interpreter("missing.tflite"), ValueError, "missing.tflite"),
        (lambda rt: rt.Interpreter(model_content=b"junk" * 3), ValueError, "download"),
        (lambda rt: rt.Interpreter(None, doubler()).invoke(), RuntimeError, "allocate_tensors"),
        (lambda rt: rt.Interpreter(None, doubler()).set_tensor(1, X), ValueError, "allocate_"),
        (lambda rt: allocated(rt).set_tensor(1, X.astype(float)), ValueError, "must be int8"),
        (lambda rt: allocated(rt).set_tensor(1, X[0]), ValueError, r"shape \(1, 2\)"),
        (lambda rt: allocated(rt).set_tensor({"index": 1}, X), TypeError, "by its index"),
        (lambda rt: allocated(rt).get_tensor([{"index": 1}]), TypeError, "by its index"),
        (lambda rt: rt.Interpreter(None, store()).get_signature_runner(), ValueError, "name one"),
        (lambda rt: allocated(rt).get_tensor(99), ValueError, "no tensor 99"),
        (lambda rt: allocated(rt).resize_tensor_input(1, [1, 3], True), RuntimeError, "strict"),
        (lambda rt: allocated(rt).get_signature_runner("train"), ValueError, "it has 'serve'"),
        (lambda rt: allocated(rt).get_signature_runner()(x=X), ValueError, "takes .'value'."),
    ],
)
def test_a_mistake_raises_the_same_type(mistake, kind, message):
    with pytest.raises(kind):
        mistake(litert)
    with pytest.raises(kind, match=message):
        mistake(adapter)


def test_a_delegate_is_refused_by_name():
    with pytest.raises(ValueError, match="libedgetpu"):
        adapter.load_delegate("libedgetpu.so.1")
