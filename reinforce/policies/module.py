"""The user's own `nn.Module` as a Network, differentiated by torch's autograd."""

import copy
import traceback
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from reinforce.arrays import aligned_zeros
from reinforce.compiled.simd import padded
from reinforce.compiled.streams import Purpose, generator
from reinforce.config.imports import import_named
from reinforce.config.settings import UserModule
from reinforce.envs.observations import flattener, row_type
from reinforce.envs.spaces import leaves
from reinforce.errors import InputError
from reinforce.generators import seeded
from reinforce.policies.batching import Batched, OneAtATime, as_vector, float_tensors
from reinforce.policies.cell import Cell
from reinforce.policies.device import Device, DeviceGradient
from reinforce.policies.memory import Inputs, Sequences
from reinforce.policies.network import Actor, Network

_ACTING_BLOCKS, _LEARNING_BLOCKS = (1, 4, 16, 64), (1, 4, 16)
_TILE = 32  # rows
_TILE_WITH_MEMORY = 8  # a call takes only one row of each sequence
_DISTINCT_EXAMPLES = 251


class ModuleNetwork(Network):
    """The module stays in eval mode, since the backward pass must see the same function that acted.

    With `to_inputs`, `backward` can also give the gradient of the inputs.
    """

    most_runs = _ACTING_BLOCKS[-1]

    def __init__(
        self,
        source: UserModule,
        space: spaces.Space[Any],
        outputs: int,
        *,
        reserved: int = 0,
        device: Device | None = None,
        to_inputs: bool = False,
    ) -> None:
        torch.set_num_threads(1)  # sums must not depend on the number of cores
        self.source, self._space, self._outputs = source, space, outputs
        self._named = f"{source.key}={source.name}"
        self._class = import_named(source.key, source.name)
        self._device = device
        self._cell = self._build(0).to(device.torch if device else "cpu")
        self.memory_size = self._cell.memory_size
        self.takes_the_space = self._cell.space is not None
        if self.takes_the_space:
            self.row_type = row_type(space)
            self.standardises = all(leaf.dtype.kind == "f" for leaf in leaves(space, "observation"))

        single = OneAtATime(source.name, self._cell, to_inputs, on_device=device is not None)
        self._own = slice(reserved, reserved + len(single.vector))  # of a run's weights
        self.size = padded(self._own.stop)
        self._check()
        tile = _TILE_WITH_MEMORY if self.memory_size else _TILE
        self._acting = Batched(single, self._examples, 1, _ACTING_BLOCKS)
        self._forward = Batched(single, self._examples, tile, _LEARNING_BLOCKS)
        self._backward = Batched(single, partial(self._examples, errors=True), tile, _LEARNING_BLOCKS)

    @property
    def acts_at_once(self) -> bool:
        return self._acting.is_exact

    def init(self, seeds: np.ndarray, purpose: Purpose) -> np.ndarray:
        weights = aligned_zeros(len(seeds), self.size)
        for row, seed in zip(weights, seeds, strict=True):
            tensors = float_tensors(self._build(int(generator(seed, purpose).integers(2**63))))
            row[self._own] = as_vector(tensors).numpy()
        return weights

    def actor(self, weights: np.ndarray) -> Actor:
        self._acting.load(self._own_part(weights))

        def act(inputs: np.ndarray, runs: np.ndarray, memory: np.ndarray) -> np.ndarray:
            columns = inputs.astype(self.row_type, copy=False), memory.take(runs, axis=0)
            outputs, after = self._acting(runs, columns)
            if self.memory_size:
                memory[runs] = after
            return outputs

        return act

    def forward(self, weights: np.ndarray, inputs: Inputs, offsets: np.ndarray) -> np.ndarray:
        outputs, _ = self.unroll(weights, Sequences.of(inputs, self.memory_size), offsets)
        return outputs

    def unroll(self, weights: np.ndarray, sequences: Sequences, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs = np.empty((len(sequences), self._outputs), np.float32)
        after = np.empty_like(sequences.memory)
        owners, inputs = _owners(offsets), sequences.inputs.astype(self.row_type, copy=False)
        self._forward.load(self._own_part(weights))
        for depth, rows in enumerate(_by_depth(sequences)):
            before = after[rows - 1] if depth else sequences.memory[rows]
            outputs[rows], after[rows] = self._forward(owners[rows], (inputs[rows], before))
        return outputs, after

    def backward(
        self,
        weights: np.ndarray,
        inputs: Inputs,
        offsets: np.ndarray,
        output_gradient: np.ndarray,
        input_gradient: np.ndarray | None = None,
    ) -> Any:
        """Backpropagation through time, which is one step long without a memory. On a device the result stays there."""
        sequences = Sequences.of(inputs, self.memory_size)
        before = sequences.memory
        if not sequences.first.all():
            before = sequences.before(self.unroll(weights, sequences, offsets)[1])
        owners, rows_in = _owners(offsets), sequences.inputs.astype(self.row_type, copy=False)
        output_errors, memory_errors = output_gradient.astype(np.float32, copy=False), np.zeros_like(before)
        on_device = self._device and DeviceGradient(self._device, weights.shape, reserved=self._own.start)
        gradient: Any = on_device.tensor if on_device else aligned_zeros(*weights.shape)
        self._backward.load(self._own_part(weights))
        for depth, rows in reversed(list(enumerate(_by_depth(sequences)))):
            columns = rows_in[rows], before[rows], output_errors[rows], memory_errors[rows]
            (errors,) = self._backward(owners[rows], columns, gradient[:, self._own])
            if depth:
                memory_errors[rows - 1] = errors
            if input_gradient is not None:
                input_gradient[rows] = errors
        return on_device or gradient

    def unpack(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        tensors = float_tensors(self._cell.module)
        parts = torch.tensor(weights[self._own]).split([tensor.numel() for tensor in tensors.values()])
        return {name: part.view(tensors[name].shape).numpy() for name, part in zip(tensors, parts, strict=True)}

    def pack(self, named: Mapping[str, np.ndarray], weights: np.ndarray) -> None:
        shapes = {name: tuple(tensor.shape) for name, tensor in float_tensors(self._cell.module).items()}
        if shapes != {name: array.shape for name, array in named.items()}:
            raise InputError(
                f"The parameters of {self.source.name} are no longer those that were saved. Restore the class."
            )
        weights[self._own] = np.concatenate([named[name].ravel() for name in shapes])

    def _own_part(self, weights: np.ndarray) -> Any:
        return (self._device.read(weights) if self._device else weights)[:, self._own]

    def _build(self, seed: int) -> Cell:
        with seeded(seed):
            torch.default_generator.manual_seed(seed)
            try:
                cell = Cell(self._class, self._space, self._outputs, self.source.kwargs)
            except Exception as error:
                raise InputError(
                    f"{self._named} must accept (inputs, outputs, **kwargs) or (observation_space, outputs, **kwargs), "
                    f"and failed:\n{traceback.format_exc()}"
                ) from error
        if not any(parameter.requires_grad for parameter in cell.parameters()):
            raise InputError(f"{self._named} must give an nn.Module with parameters to learn.")
        if any(map(torch.nn.parameter.is_lazy, cell.parameters())):
            raise InputError(f"{self._named} has lazy layers. Size them from its first argument.")
        if not isinstance(cell.memory_size, int) or cell.memory_size < 0:
            raise InputError(f"{self._named} has memory_size={cell.memory_size!r}. Make it an int, 0 or more.")
        return cell.float().eval()

    def _examples(self, rows: int, errors: bool = False) -> list[np.ndarray]:
        """Made-up inputs and memories, and perhaps errors of the outputs and of the next memories."""
        random, space = np.random.default_rng(0), copy.deepcopy(self._space)
        space.seed(0)
        flatten = flattener(space)
        distinct = np.array([flatten(space.sample()) for _ in range(min(rows, _DISTINCT_EXAMPLES))])
        if self.standardises:  # a Box may be bounded only by its type
            distinct = np.where(np.abs(distinct) < 1000, distinct, random.normal(size=distinct.shape))
        inputs = distinct.astype(self.row_type)[np.arange(rows) % len(distinct)]
        widths = (self.memory_size, self._outputs, self.memory_size) if errors else (self.memory_size,)
        return [inputs, *(random.uniform(-1, 1, (rows, width)).astype(np.float32) for width in widths)]

    def _check(self) -> None:
        takes = f"a batch of {self._space}" if self.takes_the_space else f"[batch, {spaces.flatdim(self._space)}]"
        gives = f"a tensor of [batch, {self._outputs}]"
        if self.memory_size:
            takes, gives = f"{takes} and a memory of [batch, {self.memory_size}]", f"{gives} and the next memory"
        demand = f"{self._named} must map {takes} to {gives}, but for a batch of 2 it"
        examples, device = self._examples(2), self._device.torch if self._device else "cpu"
        cell, random = self._build(0), np.random.default_rng(0)
        for parameter in cell.parameters():  # a layer that starts at zero would hide those before it
            parameter.data = parameter.data + parameter.new_tensor(random.normal(0, 0.01, parameter.shape))
        cell.to(device)

        def call(rows: slice) -> Any:
            return cell(*(torch.tensor(column[rows], device=device) for column in examples))

        expected = [2, self._outputs], [2, self.memory_size]
        try:
            with torch.no_grad(), torch.random.fork_rng(devices=[]):
                first, second, alone = call(slice(2)), call(slice(2)), None
                if _shapes(first) == expected:
                    alone = call(slice(1, 2))
        except Exception as error:
            raise InputError(f"{demand} failed:\n{traceback.format_exc()}") from error
        if alone is None:
            raise InputError(f"{demand} gave {_shapes(first if self.memory_size else first[0])}.")
        first, second = torch.cat(first, dim=1), torch.cat(second, dim=1)
        if not torch.allclose(first, second, rtol=0, atol=0, equal_nan=True):
            raise InputError(
                f"{self._named} gave two outputs for one input. It must hold no randomness, since actions are sampled "
                "from its outputs. To remember, give it a `memory_size`, and take and return the memory in `forward`."
            )
        if not torch.allclose(first[1:], torch.cat(alone, dim=1), rtol=1e-3, atol=1e-4, equal_nan=True):
            raise InputError(
                f"{self._named} lets the rows of a batch affect each other, as nn.GRU does, but each row must stand "
                "alone. To remember, use a cell such as nn.GRUCell, and give the module a `memory_size`."
            )


def _shapes(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return tuple(map(_shapes, value))
    return list(value.shape) if isinstance(value, torch.Tensor) else type(value).__name__


def _owners(offsets: np.ndarray) -> np.ndarray:
    return np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])


def _by_depth(sequences: Sequences) -> list[np.ndarray]:
    """The first rows of all sequences, then their second rows, and so on."""
    if not len(sequences):
        return []
    depths = sequences.depths()
    return np.split(depths.argsort(kind="stable"), np.bincount(depths).cumsum()[:-1])
