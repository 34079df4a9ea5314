"""Activation functions over vectors. Each maps 0 to 0, so padding stays zero, and lets NaN through."""

import numpy as np

from reinforce.compiled.jit import inlined
from reinforce.compiled.simd import LANES, Vector, if_greater, load, multiply_add, store

IDENTITY, RELU, TANH, LEAKY_RELU = range(4)
ACTIVATIONS = {"relu": RELU, "tanh": TANH, "leaky_relu": LEAKY_RELU}
LEAK = 0.01


def _tanh_fraction(depth: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Lambert's tanh(x) = x / (1 + x²/(3 + x²/(5 + ...))) as x P(x²) / Q(x²), highest powers first."""
    p, q = np.array([1.0]), np.array([2.0 * depth - 1])
    for level in range(depth - 1, 0, -1):
        p, q = q, np.polyadd((2 * level - 1) * q, np.append(p, 0))
    return tuple((p / q[-1]).tolist()), tuple((q / q[-1]).tolist())


_NUMERATOR, _DENOMINATOR = _tanh_fraction(13)
_SATURATION = 8.0  # beyond it, tanh is within 3e-7 of 1


@inlined
def _tanh(x: Vector) -> Vector:
    x = if_greater(-_SATURATION, x, -_SATURATION, x)
    x = if_greater(x, _SATURATION, _SATURATION, x)
    square = x * x
    p = multiply_add(square, _NUMERATOR[0], _NUMERATOR[1])
    q = multiply_add(square, _DENOMINATOR[0], _DENOMINATOR[1])
    for power in range(2, len(_NUMERATOR)):
        p = multiply_add(p, square, _NUMERATOR[power])
        q = multiply_add(q, square, _DENOMINATOR[power])
    return x * p / q


@inlined
def activate(kind: int, x: Vector) -> Vector:
    if kind == RELU:
        return if_greater(0.0, x, 0.0, x)
    if kind == IDENTITY:
        return x
    if kind == TANH:
        return _tanh(x)
    return if_greater(0.0, x, x * LEAK, x)


@inlined
def times_derivative(kind: int, y: Vector, error: Vector) -> Vector:
    """The error times the activation's derivative, which follows from its output y alone."""
    if kind == RELU:
        return if_greater(y, 0.0, error, 0.0)
    if kind == TANH:
        return error * (1.0 - y * y)
    return if_greater(y, 0.0, error, error * LEAK)


@inlined
def multiply_by_derivative(kind: int, values: np.ndarray, errors: np.ndarray) -> None:
    for i in range(values.shape[0]):
        for j in range(0, values.shape[1], LANES):
            store(errors, i, j, times_derivative(kind, load(values, i, j), load(errors, i, j)))
