"""What operators make of the attributes that a caller gives them."""

import math
from enum import Enum

import attrs
import pytest

import armnn
from armnn import ops
from armnn.ops import Activation, ActivationKind
from armnn.testing._case import CaseNetwork, Setting
from armnn.testing._forms import FORMS


def fields(wanted):
    """A form of each operator, with each of its attributes that is wanted."""
    forms = {type(form.op): form for form in FORMS}
    return [
        pytest.param(form, name, id=f"{kind.__name__}.{name}")
        for kind, form in forms.items()
        for name in attrs.fields_dict(kind)
        if wanted(name, getattr(form.op, name))
    ]


def build(form, **changes):
    usual = next(form.variants(form.numbers[0]))
    return CaseNetwork(form.case(usual._replace(changes=changes)), Setting.ALONE)


@pytest.mark.parametrize(("form", "name"), fields(lambda _, value: isinstance(value, Enum)))
def test_a_string_stands_for_the_choice_that_it_names(form, name):
    member = getattr(form.op, name)
    assert getattr(attrs.evolve(form.op, **{name: member.value}), name) is member
    with pytest.raises(armnn.InvalidArgumentError, match=f"choose from .*{member.value}"):
        attrs.evolve(form.op, **{name: "other"})


@pytest.mark.parametrize(("form", "name"), fields(lambda name, _: name == "clamp"))
@pytest.mark.parametrize("clamp", [(math.nan, 1.0), (0.0, math.nan), (1.0, -1.0)])
def test_a_clamp_that_holds_no_number_is_refused(form, name, clamp):
    with pytest.raises(armnn.InvalidArgumentError, match="is empty"):
        build(form, **{name: clamp})


@pytest.mark.parametrize(("form", "name"), fields(lambda name, _: name.endswith("_clip")))
@pytest.mark.parametrize("clip", [math.nan, -1.0])
def test_a_clip_that_holds_no_number_is_refused(form, name, clip):
    with pytest.raises(armnn.InvalidArgumentError, match="a clip must be 0 or more"):
        build(form, **{name: clip})


@pytest.mark.parametrize(("form", "name"), fields(lambda _, value: isinstance(value, Activation)))
def test_the_bounds_of_a_recurrent_activation_are_checked(form, name):
    with pytest.raises(armnn.InvalidArgumentError, match="a clip must be 0 or more"):
        build(form, **{name: Activation("tanh", clip=math.nan)})
    with pytest.raises(armnn.InvalidArgumentError, match="is empty"):
        build(form, **{name: Activation(ActivationKind.CLAMP, math.nan, 1)})


@pytest.mark.parametrize("kind", [ops.Conv2d, ops.Conv3d, ops.Pool2d, ops.Pool3d])
def test_a_window_has_as_many_axes_as_its_name_says(kind):
    network = armnn.Network()
    inputs = [network.input("x", (1, 5, 2))]
    line = {"strides": (1,), "padding": ((0, 0),), "dilations": (1,)}
    if kind in (ops.Conv2d, ops.Conv3d):
        op = kind(**line)
        inputs += [network.input("weights", (3, 2, 2)), network.input("bias", (3,))]
    else:
        op = kind("max", (2,), **line)
    with pytest.raises(armnn.InvalidArgumentError, match="dimensions, not 3"):
        network.apply(op, *inputs)
