"""Elementary functions and random draws on lanes, in single precision.

The random stream is a counter: SplitMix64 scrambles it, and a second hash spreads the result
over the lanes. A stream is thus fixed by its key, and no generator's state is ever stored.
"""

from hashlib import blake2b
from math import log as scalar_log
from math import pi
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextsym.models.hmm.sampled.lanes import (
    Lanes,
    binary_exponent,
    hashed_uniform,
    helper,
    if_less,
    nearest_whole,
    power_of_two,
    single,
    sqrt,
    total,
)

Counter: TypeAlias = NDArray[np.uint64]

_LOG_2 = scalar_log(2)
_HALF_LOG_2_PI = scalar_log(2 * pi) / 2
_LEAST_EXPONENT = -80.0
# Past this shape a gamma proposal is all but exact, and rounding would spoil the test of it.
_ALWAYS_ACCEPTED = 1000.0


def counter_for(*key: int) -> Counter:
    digest = blake2b(repr(key).encode(), digest_size=8).digest()
    return np.array([int.from_bytes(digest)], np.uint64)


@helper
def larger(left: Lanes, right: Lanes) -> Lanes:
    return if_less(right, left, left, right)


@helper
def log(value: Lanes) -> Lanes:
    exponent = binary_exponent(value * 2**0.5)
    mantissa = value * power_of_two(0.0 - exponent)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = 2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))
    return exponent * _LOG_2 + ratio * series


@helper
def exp(value: Lanes) -> Lanes:
    """For values up to 80. Those below −80 count as −80, so the result is never 0."""
    value = larger(value, single(_LEAST_EXPONENT))
    whole = nearest_whole(value * (1 / _LOG_2))
    rest = value - whole * _LOG_2
    series = 1 / 6 + rest * (1 / 24 + rest * (1 / 120 + rest * (1 / 720)))
    return power_of_two(whole) * (1.0 + rest * (1.0 + rest * (0.5 + rest * series)))


@helper
def log_gamma(value: Lanes) -> Lanes:
    """log Γ(value) by Stirling's series, to within 0.001 for values of 1 or more."""
    inverse = 1.0 / value
    correction = inverse * (1 / 12 - inverse * inverse * (1 / 400))
    return (value - 0.5) * log(value) - value + (correction + _HALF_LOG_2_PI)


@helper
def random_bits(counter: Counter) -> np.uint64:
    counter[0] += np.uint64(0x9E3779B97F4A7C15)
    bits: np.uint64 = counter[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def uniform(counter: Counter) -> Lanes:
    return hashed_uniform(random_bits(counter))


@helper
def gumbel(counter: Counter) -> Lanes:
    """Added to log weights, it makes the largest a draw in proportion to the weights."""
    return 0.0 - log(0.0 - log(uniform(counter)))


@helper
def normal(counter: Counter) -> Lanes:
    """Box and Muller's transform."""
    angle = (uniform(counter) - 0.5) * pi
    square = angle * angle
    series = 1 / 120 - square * (1 / 5040 - square * (1 / 362880))
    sine = angle * (1.0 - square * (1 / 6 - square * series))
    return sqrt(-2.0 * log(uniform(counter))) * sine


@helper
def _gamma_attempt(centre: Lanes, otherwise: Lanes, counter: Counter) -> Lanes:
    """A proposal over `centre` where it is accepted."""
    deviate = normal(counter)
    root = larger(1.0 + deviate / sqrt(9.0 * centre), single(1e-10))
    cube = root * root * root
    bound = 0.5 * deviate * deviate + centre * (1.0 - cube + 3.0 * log(root))
    bound = if_less(centre, _ALWAYS_ACCEPTED, bound, 0.0)
    return if_less(log(uniform(counter)), bound, cube, otherwise)


@helper
def log_of_gamma_draw(shape: Lanes, counter: Counter) -> Lanes:
    """The logarithm of a Gamma(shape) variate, which itself underflows when the shape is small.

    Marsaglia and Tsang's rejection method draws Gamma(shape + 1), and U^(1/shape) scales it down.
    Two attempts at once nearly always serve every lane, so the loop's branch is predictable.
    """
    centre = shape + 2 / 3
    ratio = single(0.0)
    while True:
        ratio = _gamma_attempt(centre, _gamma_attempt(centre, ratio, counter), counter)
        if total(if_less(0.0, ratio, 0.0, 1.0)) == 0:
            return log(ratio * centre) + log(uniform(counter)) / shape
