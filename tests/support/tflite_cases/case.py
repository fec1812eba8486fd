"""A model under construction, with the dice that decide it."""

import itertools
import zlib

import numpy as np

from support.litert import ORDINARY, REFERENCE, XNNPACK
from support.tflite_builder import Model, Type, Value

FLOAT = ("float32",)
EIGHT_BITS = ("int8", "uint8")
QUANTIZED = (*EIGHT_BITS, "int16")
REAL = (*FLOAT, *QUANTIZED)
PLAIN = (*FLOAT, "int32", "int64")
INT32, INT64, BOOL = Type("int32"), Type("int64"), Type("bool")

FAMILIES = {}


def family(*parameters):
    """Register `function(case, *values)` for each combination of the parameters' values.

    A function returns the model's output, or a list of them.
    """

    def register(function):
        for values in itertools.product(*parameters):
            FAMILIES["-".join([function.__name__, *map(str, values)])] = function, values
        return function

    return register


class Case(Model):
    def __init__(self, name, seed):
        super().__init__()
        self.rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
        self.is_hybrid = False  # Whether a last bit may tip a rounding of float activations.
        self.kernels = [REFERENCE, ORDINARY, XNNPACK]  # Which of LiteRT's may be the oracle.
        self.unbounded = []  # The inputs that may hold any value: not indices, sizes or divisors.
        self._feeders = {}
        function, values = FAMILIES[name]
        outputs = function(self, *values)
        self.output(*([outputs] if isinstance(outputs, Value) else outputs))

    def feeds(self):
        """New random inputs."""
        return {name: np.asarray(draw()) for name, draw in self._feeders.items()}

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def flip(self):
        return self.pick(False, True)

    def shape(self, least_rank=1, most_rank=4, largest=6):
        return [self.between(1, largest) for _ in range(self.between(least_rank, most_rank))]

    def axis(self, shape):
        return self.between(-len(shape), len(shape) - 1)

    def activation(self):
        """None, ReLU, ReLU from -1 to 1, or ReLU6."""
        return self.between(0, 3)

    def type(self, name, reach=4.0):
        """With a scale and zero point, if it is quantised, that reach about this far from 0."""
        if name not in QUANTIZED:
            return Type(name)
        limits = np.iinfo(name)
        scale = 2 * reach / 2**limits.bits * self.rng.uniform(0.6, 1.6)
        return Type(name, scale, 0 if name == "int16" else limits.min + self.between(60, 196))

    def values(self, shape, type, low=None, high=None):
        """Stored numbers: by default, any that a quantised type can hold."""
        if type.name.startswith("float"):
            low, high = -4 if low is None else low, 4 if high is None else high
            return self.rng.uniform(low, high, shape).astype(type.name)
        if type.name == "bool":
            return self.rng.integers(0, 2, shape).astype(bool)
        limits = np.iinfo(type.name)
        least, most = (max(limits.min, -20), 20) if type.scale is None else (limits.min, limits.max)
        low, high = least if low is None else low, most if high is None else high
        return self.rng.integers(low, high + 1, shape).astype(type.name)

    def fed(self, shape, type, low=None, high=None, draw=None):
        """An input. `type` may be just a name."""
        type = self.type(type) if isinstance(type, str) else type
        value = self.input(shape, type)
        self._feeders[f"t{value.index}"] = draw or (lambda: self.values(shape, type, low, high))
        if type.name.startswith("float") or (low is None and draw is None):
            self.unbounded.append(f"t{value.index}")
        return value

    def fixed(self, shape, type, low=None, high=None):
        """A constant."""
        type = self.type(type) if isinstance(type, str) else type
        return self.constant(self.values(shape, type, low, high), type)

    def given(self, values):
        """These int32 values, as a constant or as an input."""
        array = np.array(values, np.int32)
        return (
            self.constant(array)
            if self.flip()
            else self.fed(array.shape, INT32, draw=lambda: array)
        )

    def weights(self, shape, name, terms, axis=None):
        """Weights that keep a sum of `terms` products about as large as one input."""
        reach = 1.5 / np.sqrt(terms)
        if name == "float32":
            return self.fixed(shape, name, -reach, reach)
        if name == "uint8":
            return self.fixed(shape, self.type(name, reach))
        most = 2 ** (int(name[3:]) - 1) - 1
        scales = reach / most * self.rng.uniform(0.6, 1.6, () if axis is None else shape[axis])
        values = self.rng.integers(-most, most + 1, shape)
        return self.constant(values, Type(name, scales, 0, axis or 0))

    def bias(self, count, x, weights, name="int32"):
        if x.type.scale is None:
            return self.fixed([count], "float32", -1, 1)
        scales = np.float32(x.type.scale) * np.float32(weights.type.scale)
        return self.constant(self.rng.uniform(-1, 1, count) / scales, Type(name, scales))
