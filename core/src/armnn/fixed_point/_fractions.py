"""Functions of fixed-point numbers, with the bits of the gemmlowp library that LiteRT uses."""

import math

import attrs
import numpy as np
from numpy.typing import ArrayLike

from armnn.graph import Array


@attrs.frozen
class Fractions:
    """Arithmetic on signed words of `bits` bits, held in int64 arrays.

    A word with `n` integer bits stands for `word / 2**(bits - 1 - n)`. The default is none: a
    fraction in [-1, 1). A product has the integer bits of both factors.
    """

    bits: int

    @property
    def one(self) -> int:
        """The fraction closest to 1."""
        return (1 << (self.bits - 1)) - 1

    def constant(self, value: float, integer_bits: int = 0) -> int:
        word = round(value * 2 ** (31 - integer_bits))
        return int(self.shift(word, self.bits - 32))

    def saturate(self, x: ArrayLike) -> Array:
        return np.asarray(np.clip(x, -self.one - 1, self.one))

    def multiply(self, a: ArrayLike, b: ArrayLike) -> Array:
        """The high half of the doubled product, rounded half up."""
        product = np.multiply(a, b, dtype=np.int64)
        half = 1 << (self.bits - 2)
        return np.asarray(np.minimum((product + half) >> (self.bits - 1), self.one))

    def shift(self, x: ArrayLike, exponent: ArrayLike) -> Array:
        """`x * 2**exponent`: saturated if that is up, and rounded half away from zero if down."""
        words = np.asarray(x, np.int64)
        down = np.clip(np.negative(exponent), 0, 62)
        rounded = np.sign(words) * ((abs(words) + (1 << down >> 1)) >> down)
        return self.saturate(rounded << np.clip(exponent, 0, 31))

    def exp(self, x: Array, integer_bits: int) -> Array:
        """The exponential of numbers up to 0, as a fraction."""
        quarter = 1 << (self.bits - 3 - integer_bits)
        rest = x % quarter - quarter
        quarters = (rest - x) // quarter
        result = self._exp_near_zero(self.shift(rest, integer_bits))
        for bit in range(min(integer_bits + 2, 7)):
            decayed = self.multiply(result, self.constant(math.exp(-(2**bit) / 4)))
            result = np.where(quarters >> bit & 1, decayed, result)
        return np.where(x == 0, self.one, np.where(x < -128 * quarter, 0, result))

    def sigmoid(self, x: Array, integer_bits: int) -> Array:
        positive = self.shift(self._two_over_one_plus(self.exp(-abs(x), integer_bits)), 1)
        return np.select([x > 0, x < 0], [positive, self.one - positive], self.constant(0.5))

    def tanh(self, x: Array, integer_bits: int) -> Array:
        ratio = self._two_over_one_plus(self.exp(-abs(x), integer_bits + 1))
        return np.asarray(np.sign(x) * self.shift(ratio - self.constant(1, 2), 2))

    def reciprocal(self, x: Array, integer_bits: int) -> tuple[Array, Array]:
        """For positive numbers: a fraction and a count, with `1 / x = fraction / 2**count`."""
        spare = self.bits - bit_length(x)
        excess = (x << spare) - (1 << (self.bits - 1))
        return self.shift(self._two_over_one_plus(excess), 1), integer_bits - spare

    def inverse_root(self, x: Array) -> tuple[Array, Array]:
        """For whole numbers in 32 bits: a mantissa and exponent of `1 / sqrt(x)`; 1 below 2."""
        pairs = (29 - bit_length(x)) // 2  # Scaling by 4s brings x into [2**27, 2**29).
        half_x = self.shift(np.where(pairs < 0, x >> -2 * pairs, x << 2 * pairs) >> 1, -1)
        root = np.full_like(x, self.constant(1, 3))
        for _ in range(5):  # Newton's method, with 3 integer bits.
            cube = self.shift(self.multiply(self.multiply(root, root), root), 6)
            better = self.multiply(self.constant(1.5, 3), root) - self.multiply(half_x, cube)
            root = self.shift(better, 3)
        root = self.multiply(root, self.constant(math.sqrt(0.5))) << np.maximum(pairs - 11, 0)
        return np.where(x < 2, self.one, root), np.where(x < 2, 0, np.minimum(pairs - 11, 0))

    def log(self, x: Array, integer_bits: int, result_bits: int) -> Array:
        """The logarithm of numbers from 1 up, as 32-bit words with `result_bits` integer bits."""
        times, root_half, centre = self.multiply, self.constant(0.5**0.5), self.constant(0.5**0.25)
        # x = r * 2**power, with r near `centre` and the power a whole number and a quarter off.
        point = 30 - result_bits
        spare_a, spare_b = 31 - bit_length(x), 31 - bit_length(times(x, root_half))
        r = np.minimum(self.shift(times(x << spare_a, root_half), 1), self.shift(x, spare_b))
        quarters = np.maximum(4 * (integer_bits - spare_a) - 3, 4 * (integer_bits - spare_b) - 1)
        # A rational approximation of log(r / centre).
        mean, q = self.shift(r + centre, -1), 2 * (r - centre)
        square = times(q, q)
        numerator = times(q, r) + times(times(q, square), 117049297)
        excess = times(mean, 1057819769 + q + times(127690142, square)) + times(638450708, q)
        inverse = self.shift(self._two_over_one_plus(excess), 1)
        whole = times(quarters << (point - 2), self.constant(math.log(2)))
        return self.shift(whole + times(self.shift(numerator, point - 31), inverse), 1)

    def _exp_near_zero(self, x: Array) -> Array:
        """On [-1/4, 0), by Taylor's series around -1/8."""
        times, centre = self.multiply, self.constant(math.exp(-1 / 8))
        x = x + self.constant(1 / 8)
        square = times(x, x)
        high_terms = self.shift(times(square, square), -2) + times(square, x)
        terms = x + self.shift(times(high_terms, self.constant(1 / 3)) + square, -1)
        return self.saturate(centre + times(centre, terms))

    def _two_over_one_plus(self, x: Array) -> Array:
        """`2 / (1 + x)` with 2 integer bits, for a fraction from 0 up, by Newton's method."""
        half = self.shift(x + self.one, -1)
        inverse = self.constant(48 / 17, 2) + self.multiply(half, self.constant(-32 / 17, 2))
        for _ in range(3):
            error = self.constant(1, 2) - self.multiply(half, inverse)
            inverse = inverse + self.shift(self.multiply(inverse, error), 2)
        return inverse


def bit_length(x: ArrayLike) -> Array:
    return np.asarray(np.frexp(x)[1], np.int64)
