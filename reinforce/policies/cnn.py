"""Convolutions under an MLP. Every layer is one matrix product, which BLAS computes for one run at a time.

Pictures have their channels last. A convolution's matrix has a row for each (y, x, channel) of its kernel, and
multiplies the picture's patches. A picture's bytes become float32 only here, a tile of rows at a time.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from reinforce.arrays import aligned_empty, aligned_zeros
from reinforce.compiled.jit import kernel
from reinforce.compiled.simd import LANES, load, padded, store, view
from reinforce.compiled.streams import Purpose, generator
from reinforce.envs.observations import row_type
from reinforce.errors import InputError
from reinforce.policies.activations import ACTIVATIONS, IDENTITY, activate, multiply_by_derivative
from reinforce.policies.network import MOST_PARAMETERS, Network, orthogonal
from reinforce.policies.pictures import Picture

_TILE_NUMBERS = 2**23  # the most in one layer's patches or values
_MOST_TILE_ROWS = 512
_KEPT_NUMBERS = 2**24  # of values that `forward` keeps for `backward`


class _Layer(NamedTuple):
    name: str
    source: tuple[int, int, int]  # the height, width and channels that it reads
    kernel: int  # 0 for a dense layer
    stride: int
    places: int  # at which the kernel is applied
    inputs: int  # of its matrix
    outputs: int
    activation: int
    at: int  # in a run's weights: its matrix, and then its biases

    def parameters(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        end = self.at + self.inputs * self.outputs
        return weights[self.at : end].reshape(self.inputs, self.outputs), weights[end : end + self.outputs]


class Cnn(Network):
    """`sizes` are those of the hidden layers and of the outputs."""

    takes_the_space = True

    def __init__(
        self,
        space: spaces.Space[Any],
        picture: Picture,
        sizes: Sequence[int],
        activation: str,
        init: str,
        *,
        reserved: int = 0,
        head_gain: float = 1.0,
    ) -> None:
        self.picture = picture
        self.row_type, self.standardises = row_type(space), np.dtype(space.dtype).kind == "f"
        self._init, self._head_gain = init, head_gain
        self._layers, self.size = _lay_out(picture, sizes, ACTIVATIONS[activation], reserved)
        if self.size > MOST_PARAMETERS:
            raise InputError(
                f"policy=cnn has over {MOST_PARAMETERS:,} parameters for pictures of {picture.shape}, which is the "
                "limit. Use larger strides in policy.convolutions, or smaller pictures."
            )
        self._widths = [math.prod(picture.shape), *(layer.places * layer.outputs for layer in self._layers)]
        widest = max(*self._widths, *(layer.places * layer.inputs for layer in self._layers))
        self._tile = min(max(_TILE_NUMBERS // widest, 1), _MOST_TILE_ROWS)
        # Memory that is used again costs no page faults. Kernels may read and write a vector past the end.
        self._patches = aligned_empty(self._tile * widest + LANES)
        self._errors = [aligned_zeros(self._tile * widest + LANES) for _ in range(2)]
        self._spare = aligned_zeros(self._room(self._tile))
        self._keep = aligned_zeros(_KEPT_NUMBERS)
        self._kept: tuple[np.ndarray, np.ndarray, dict[int, list[np.ndarray]]] | None = None
        self._biases = aligned_zeros(1, max(layer.outputs for layer in self._layers) + LANES)
        self._ones = np.ones(self._tile * self._layers[0].places, np.float32)
        self._gradient = aligned_zeros(0, 0)

    def init(self, seeds: np.ndarray, purpose: Purpose) -> np.ndarray:
        weights = aligned_zeros(len(seeds), self.size)
        for row, seed in zip(weights, seeds, strict=True):
            random = generator(seed, purpose)
            for layer in self._layers:
                gain = self._head_gain if layer is self._layers[-1] else 2**0.5
                matrix, bias = layer.parameters(row)
                if self._init == "uniform":
                    matrix[:] = random.uniform(-1, 1, matrix.shape) * layer.inputs**-0.5
                    bias[:] = random.uniform(-1, 1, bias.shape) * layer.inputs**-0.5
                else:
                    matrix[:] = gain * orthogonal(random, *matrix.shape)
        return weights

    def forward(self, weights: np.ndarray, inputs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """It keeps what values it has room for, in case the next call is `backward` on the same arrays."""
        outputs = np.empty((len(inputs), self._widths[-1]), np.float32)
        kept, free = {}, self._keep
        for run, rows in self._tiles(offsets):
            room = self._room(rows.stop - rows.start)
            values = self._values(weights[run], inputs[rows], free if room <= len(free) else self._spare)
            outputs[rows] = values[-1]
            if room <= len(free):
                kept[rows.start], free = values, free[room:]
        self._kept = weights, inputs, kept
        return outputs

    def backward(
        self, weights: np.ndarray, inputs: np.ndarray, offsets: np.ndarray, output_gradient: np.ndarray
    ) -> np.ndarray:
        is_kept = self._kept is not None and self._kept[0] is weights and self._kept[1] is inputs
        kept, self._kept = self._kept[2] if self._kept and is_kept else {}, None
        if self._gradient.shape != weights.shape:
            self._gradient = aligned_zeros(*weights.shape)
        for run, rows in self._tiles(offsets):
            values = kept.get(rows.start) or self._values(weights[run], inputs[rows], self._spare)
            adds = rows.start > offsets[run]
            self._backpropagate(weights[run], values, output_gradient[rows], self._gradient[run], adds)
        return self._gradient

    def unpack(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        return {name: array.copy() for name, array in self._as_in_torch(weights)}

    def pack(self, named: Mapping[str, np.ndarray], weights: np.ndarray) -> None:
        for name, array in self._as_in_torch(weights):
            array[:] = named[name]

    def _as_in_torch(self, weights: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        for layer in self._layers:
            matrix, bias = layer.parameters(weights)
            if layer.kernel:
                matrix = matrix.reshape(layer.kernel, layer.kernel, -1, layer.outputs).swapaxes(0, 1)
            yield f"{layer.name}.weight", matrix.T
            yield f"{layer.name}.bias", bias

    def _tiles(self, offsets: np.ndarray) -> Iterator[tuple[int, slice]]:
        for run, (first, end) in enumerate(pairwise(offsets.tolist())):
            for start in range(first, end, self._tile):
                yield run, slice(start, min(start + self._tile, end))

    def _room(self, rows: int) -> int:
        return sum(padded(rows * width) for width in self._widths) + LANES

    def _values(self, weights: np.ndarray, rows: np.ndarray, memory: np.ndarray) -> list[np.ndarray]:
        """The picture and each layer's outputs, which lie in `memory`."""
        values, at, count = [], 0, len(rows)
        for width in self._widths:
            values.append(memory[at : at + count * width].reshape(count, width))
            at += padded(count * width)
        pictures = rows.reshape(count, *self.picture.shape).transpose(0, *(axis + 1 for axis in self.picture.axes))
        np.multiply(pictures, np.float32(self.picture.scale), out=values[0].reshape(pictures.shape))
        for layer, below, above in zip(self._layers, values, values[1:], strict=False):
            matrix, bias = layer.parameters(weights)
            np.matmul(self._read(layer, below), matrix, out=above.reshape(-1, layer.outputs))
            _add_bias_and_activate(above, bias, layer.activation, self._biases)
        return values

    def _read(self, layer: _Layer, below: np.ndarray) -> np.ndarray:
        """The rows that its matrix multiplies."""
        if not layer.kernel:
            return below
        _unfold(below, *layer.source, layer.kernel, layer.stride, self._patches)
        return self._patches[: len(below) * layer.places * layer.inputs].reshape(-1, layer.inputs)

    def _backpropagate(
        self, weights: np.ndarray, values: list[np.ndarray], errors: np.ndarray, gradient: np.ndarray, adds: bool
    ) -> None:
        errors = errors.astype(np.float32)
        for index, layer in reversed(list(enumerate(self._layers))):
            below, errors = values[index], errors.reshape(-1, layer.outputs)
            inputs = self._read(layer, below)
            for part, factor in zip(layer.parameters(gradient), (inputs.T, self._ones[: len(errors)]), strict=True):
                if adds:
                    part += factor @ errors
                else:
                    np.matmul(factor, errors, out=part)
            if index:
                errors_below = self._errors[index % 2][: below.size].reshape(below.shape)
                np.matmul(errors, layer.parameters(weights)[0].T, out=inputs if layer.kernel else errors_below)
                if layer.kernel:
                    _fold(self._patches, *layer.source, layer.kernel, layer.stride, errors_below)
                _through_activation(self._layers[index - 1].activation, below, errors_below)
                errors = errors_below


def _lay_out(picture: Picture, sizes: Sequence[int], activation: int, reserved: int) -> tuple[list[_Layer], int]:
    """The layers, named as in an nn.Sequential whose odd places are activations, and the length of a run's weights."""
    layers: list[_Layer] = []
    end = padded(reserved)
    sources = picture.sizes()
    for index, (outputs, size, stride) in enumerate(picture.convolutions):
        source, places = sources[index], math.prod(sources[index + 1][:2])
        inputs = size * size * source[2]
        layers.append(
            _Layer(f"convolutions.{2 * index}", source, size, stride, places, inputs, outputs, activation, end)
        )
        end += padded((inputs + 1) * outputs)
    for index, (inputs, outputs) in enumerate(pairwise([math.prod(sources[-1]), *sizes])):
        kind = IDENTITY if index == len(sizes) - 1 else activation
        layers.append(_Layer(f"head.{2 * index}", (1, 1, inputs), 0, 1, 1, inputs, outputs, kind, end))
        end += padded((inputs + 1) * outputs)
    return layers, end


@kernel
def _unfold(
    pictures: np.ndarray, height: int, width: int, channels: int, size: int, stride: int, patches: np.ndarray
) -> None:
    """Copies whole vectors. What one writes past a line of a patch, the next overwrites."""
    line, at = size * channels, 0
    target = view(patches, 0, 1, len(patches))
    for i in range(len(pictures)):
        for top in range(0, height - size + 1, stride):
            for left in range(0, width - size + 1, stride):
                for y in range(top, top + size):
                    for j in range(0, line, LANES):
                        store(target, 0, at + j, load(pictures, i, (y * width + left) * channels + j))
                    at += line


@kernel
def _fold(
    patches: np.ndarray, height: int, width: int, channels: int, size: int, stride: int, pictures: np.ndarray
) -> None:
    """The transpose of `_unfold`: each pixel gets the sum of its copies."""
    line, at = size * channels, 0
    pictures[:] = 0
    for i in range(len(pictures)):
        for top in range(0, height - size + 1, stride):
            for left in range(0, width - size + 1, stride):
                for y in range(top, top + size):
                    target, source = pictures[i, (y * width + left) * channels :], patches[at:]
                    for j in range(line):
                        target[j] += source[j]
                    at += line


@kernel
def _add_bias_and_activate(values: np.ndarray, bias: np.ndarray, kind: int, repeated: np.ndarray) -> None:
    """A vector may span several places, so it takes its biases from a row that repeats them."""
    for j in range(len(bias) + LANES):
        repeated[0, j] = bias[j] if j < len(bias) else repeated[0, j - len(bias)]
    channel, step = 0, LANES % len(bias)
    for j in range(0, values.size, LANES):
        store(values, 0, j, activate(kind, load(values, 0, j) + load(repeated, 0, channel)))
        channel += step
        if channel >= len(bias):
            channel -= len(bias)


@kernel
def _through_activation(kind: int, values: np.ndarray, errors: np.ndarray) -> None:
    multiply_by_derivative(kind, view(values, 0, 1, values.size), view(errors, 0, 1, errors.size))
