"""Calls a user's module for many runs: all at once where that is exact, and otherwise one at a time.

Each run's rows are cut into tiles of one size, and `torch.func.vmap` takes a block of tiles, each with its run's
weights. A run must give the same bits in any company, but torch's kernels may round by a tensor's size and by a
number's place in it. So blocks come in a few sizes only, and each size is tried on made-up tiles before it is used.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from reinforce.compiled.simd import padded
from reinforce.errors import RunFailure, user_traceback
from reinforce.isolation import pulse
from reinforce.isolation.failures import FAILURES
from reinforce.policies.cell import Cell
from reinforce.policies.recording import Recording

# Beyond this many weights and inputs, arithmetic outweighs the cost of a call, and padding would only add to it.
_MOST_NUMBERS = 2**16
_TRIAL_TILES, _TRIAL_RUNS = 512, 7
_FUSED_CELLS = (torch.gru_cell, torch.lstm_cell, torch.rnn_tanh_cell, torch.rnn_relu_cell)

Columns = Sequence[np.ndarray]


def float_tensors(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """The parameters and buffers of which each run has its own copy, in the order of its weights."""
    named = (*module.named_parameters(), *module.named_buffers())
    return {name: tensor for name, tensor in named if tensor.is_floating_point()}


def as_vector(tensors: dict[str, torch.Tensor]) -> torch.Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors.values()])


class OneAtATime:
    """One instance serves every run: its tensors are views of one vector, into which a run's weights are copied.

    Given the columns (inputs, memory), it returns (outputs, next memory). Given the errors of those two as well, it
    adds to each run's `gradient`, and returns the errors of the memory or, with `to_inputs`, of the inputs.
    """

    def __init__(self, name: str, cell: Cell, to_inputs: bool, on_device: bool = False) -> None:
        """With `on_device`, the weights and the gradient are tensors on the cell's device."""
        self.name, self.cell, self._to_inputs, self.on_device = name, cell, to_inputs, on_device
        self.tensors = float_tensors(cell)
        self.vector = as_vector(self.tensors)
        torch.nn.utils.vector_to_parameters(self.vector, self.tensors.values())

    def __call__(
        self, weights: np.ndarray, owners: np.ndarray, columns: Columns, gradient: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """`owners` holds each row's run, in ascending order."""
        offsets = owners.searchsorted(np.arange(len(weights) + 1))
        by_run = []
        for run in np.flatnonzero(offsets[1:] > offsets[:-1]).tolist():
            self.vector.copy_(torch.as_tensor(weights[run]))
            # Copies, which the module may change. Their alignment, which affects rounding, is the same for every run.
            rows = [torch.tensor(each[offsets[run] : offsets[run + 1]], device=self.vector.device) for each in columns]
            try:
                with pulse.running(pulse.ANY_RUN):
                    results = self.evaluate(self.cell, list(self.tensors.values()), *rows)
            except FAILURES as error:
                raise RunFailure(f"The module {self.name} failed:\n{user_traceback(error)}", run) from error
            if gradient is not None:
                torch.as_tensor(gradient[run]).add_(results.pop())
            by_run.append([result.detach().cpu().numpy().copy() for result in results])
        return [np.concatenate(parts) for parts in zip(*by_run, strict=True)]

    def evaluate(
        self,
        call: Callable[..., Any],
        tensors: list[torch.Tensor],
        inputs: torch.Tensor,
        memory: torch.Tensor,
        *errors: torch.Tensor,
    ) -> list[torch.Tensor]:
        """With errors, the last result is the gradient. All may have a leading axis of tiles."""
        if not errors:
            with torch.no_grad():
                return list(call(inputs, memory))
        with torch.enable_grad():
            source = (inputs if self._to_inputs else memory).detach().requires_grad_()
            results = call(source.clone(), memory) if self._to_inputs else call(inputs, source.clone())
            reached = [pair for pair in zip(results, errors, strict=True) if pair[0].requires_grad]
            learned = [tensor for tensor in tensors if tensor.requires_grad]
            ends, end_errors = zip(*reached, strict=True)
            slopes = iter(torch.autograd.grad(ends, [source, *learned], end_errors, materialize_grads=True))
        source_errors = next(slopes)
        parts = [next(slopes) if tensor.requires_grad else torch.zeros_like(tensor) for tensor in tensors]
        return [source_errors, torch.cat([part.reshape(*inputs.shape[:-2], -1) for part in parts], dim=-1)]


class Batched:
    """Computes what `single` does, for tiles of `tile` rows in blocks of the ascending `sizes`.

    `examples(rows)` gives made-up columns, on which each size is tried.
    """

    def __init__(
        self, single: OneAtATime, examples: Callable[[int], Columns], tile: int, sizes: tuple[int, ...]
    ) -> None:
        self._single, self._examples, self._tile, self._sizes = single, examples, tile, sizes
        self._initial_weights = single.vector.cpu().numpy().copy()
        self._blocks: dict[int, Recording | None] = {}  # by size; None where that size is not exact
        self._held: dict[int, np.ndarray] = {}  # by size: the run whose weights are in each place of the block

    @property
    def is_exact(self) -> bool:
        """Whether the runs are batched. That depends on the module and the CPU, and never on the runs."""
        return self._expected is not None

    def load(self, weights: np.ndarray) -> None:
        """For the calls that follow. The weights must not change until the next `load`."""
        self._weights = weights
        self._held.clear()

    def __call__(self, owners: np.ndarray, columns: Columns, gradient: np.ndarray | None = None) -> list[np.ndarray]:
        if not self.is_exact:
            return self._single(self._weights, owners, columns, gradient)
        before, pulse.cells[pulse.SEED] = pulse.cells[pulse.SEED], pulse.ANY_RUN  # cheaper than `pulse.running`
        pulse.beat()
        try:
            if self._tile == 1 and len(owners) <= self._sizes[-1]:
                return self._one_row_each(owners, columns)
            return self._in_tiles(owners, columns, gradient)
        except (RuntimeError, IndexError):
            self._single(self._weights, owners, columns, gradient)  # raises the failure of the run that is at fault
            raise
        finally:
            pulse.cells[pulse.SEED] = before

    def _one_row_each(self, runs: np.ndarray, columns: Columns) -> list[np.ndarray]:
        """As episodes end the runs get fewer, and those that are left keep their places in the block."""
        block = self._block_for(len(runs))
        held = self._held.get(block.size)
        places = None if held is None else _places_in(held, runs)
        if held is None or places is None:
            held, places = self._hold(block, runs), np.arange(len(runs))
        sources = runs.searchsorted(held)  # a place that has no run any more repeats another's row
        for target, column in zip(block.inputs, columns, strict=True):
            if column.size:
                column.take(sources, axis=0, out=target[:, 0], mode="clip")
        block.replay()
        return [output.take(places, axis=0)[:, 0] for output in block.outputs]

    def _in_tiles(self, owners: np.ndarray, columns: Columns, gradient: np.ndarray | None) -> list[np.ndarray]:
        all_rows, are_real = _tiles(owners, self._tile)
        by_block = []
        for start in range(0, len(all_rows), self._sizes[-1]):
            rows, is_real = (each[start : start + self._sizes[-1]] for each in (all_rows, are_real))
            runs, block = owners[rows[:, 0]], self._block_for(len(rows))
            self._hold(block, runs)
            padded_rows = _padded(rows, block.size)
            for target, column in zip(block.inputs, columns, strict=True):
                column.take(padded_rows, axis=0, out=target, mode="clip")
            for errors in block.inputs[2:]:
                errors[: len(rows)][~is_real] = 0
            block.replay()
            results = [output[: len(rows)] for output in block.outputs]
            if gradient is not None:  # one tile after another, so that a run's sum has one order
                for run, of_tile in zip(runs.tolist(), results.pop(), strict=True):
                    gradient[run] += of_tile
            by_block.append([result[is_real] for result in results])
        return [np.concatenate(parts) for parts in zip(*by_block, strict=True)]

    def _hold(self, block: Recording, runs: np.ndarray) -> np.ndarray:
        held = _padded(runs, block.size)
        if not np.array_equal(held, self._held.get(block.size, ())):
            block.load(self._weights[held])
            self._held[block.size] = held
        return held

    def _block_for(self, tiles: int) -> Recording:
        for size in self._sizes:
            if size >= tiles:
                if size not in self._blocks:
                    self._blocks[size] = self._exact_block(size)
                if block := self._blocks[size]:
                    return block
        raise AssertionError("the largest block is exact")

    def _exact_block(self, size: int) -> Recording | None:
        with suppress(*FAILURES):
            block = self._record(size)
            if self._digests(block, np.arange(_TRIAL_TILES)) == self._expected:
                return block
        return None

    @cached_property
    def _expected(self) -> dict[int, int] | None:
        """The digest of each made-up tile's results, if the largest block gives it in any place."""
        single = self._single
        numbers = len(single.vector) + self._examples(1)[0].size
        if numbers > _MOST_NUMBERS or single.on_device or not getattr(single.cell.module, "batched", True):
            return None
        # What cannot be batched is called one run at a time, where a real fault shows.
        with suppress(*FAILURES), pulse.running(pulse.ANY_RUN):
            block = self._record(self._sizes[-1])
            order = np.arange(_TRIAL_TILES)
            expected = self._digests(block, order)
            shuffled = np.random.default_rng(0).permutation(order)
            if self._digests(block, shuffled) == expected and self._agrees_with_single(block):
                self._blocks[self._sizes[-1]] = block
                return expected
        return None

    def _digests(self, block: Recording, order: np.ndarray) -> dict[int, int]:
        digests = {}
        for part in order.reshape(-1, block.size):
            results = self._try(block, part)
            for place, number in enumerate(part.tolist()):
                digests[number] = hash(b"".join(result[place].tobytes() for result in results))
        return digests

    def _try(self, block: Recording, numbers: np.ndarray) -> list[np.ndarray]:
        """The results of these made-up tiles."""
        weights, tiles = self._trial
        block.load(weights[numbers % _TRIAL_RUNS])
        for target, tile in zip(block.inputs, tiles, strict=True):
            target[:] = tile[numbers]
        block.replay()
        return block.outputs

    def _agrees_with_single(self, block: Recording) -> bool:
        """Whether the block gives what `single` does, on a tile and weights that it was not recorded with."""
        weights, tiles = self._trial
        number = _TRIAL_TILES - 2
        own, columns = weights[[number % _TRIAL_RUNS]], [tile[number] for tile in tiles]
        gradient = np.zeros_like(own) if len(columns) > 2 else None
        expected = self._single(own, np.zeros(self._tile, np.int64), columns, gradient)
        # The block would read another run's weights, if the module reaches its own through a list or a closure.
        self._single.vector.fill_(torch.nan)
        results = self._try(block, np.full(block.size, number))
        pairs = zip(results, expected if gradient is None else [*expected, gradient], strict=True)
        return all(np.allclose(a[0], b, rtol=0, atol=1e-3 * np.abs(b).max(initial=0)) for a, b in pairs)

    @cached_property
    def _trial(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """Made-up weights and tiles. The noise keeps a layer that starts at zero from hiding those before it."""
        learns = np.concatenate([np.full(each.numel(), each.requires_grad) for each in self._single.tensors.values()])
        noise = np.random.default_rng(0).normal(0, 0.1, (_TRIAL_RUNS, len(learns)))
        columns = self._examples(_TRIAL_TILES * self._tile)
        tiles = [column.reshape(_TRIAL_TILES, self._tile, column.shape[1]) for column in columns]
        return (self._initial_weights + learns * noise).astype(np.float32), tiles

    def _record(self, size: int) -> Recording:
        weights, tiles = self._trial
        count = weights.shape[1]
        stacked = torch.zeros(size, padded(count))[:, :count]  # each run's weights are aligned alike
        stacked[:] = torch.from_numpy(weights[0])
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "There is a performance drop")  # vmap has no rule for a layer, and loops
            return Recording(self._evaluate, stacked, [torch.tensor(tile[:size]) for tile in tiles])

    def _evaluate(self, stacked: torch.Tensor, *tiles: torch.Tensor) -> list[torch.Tensor]:
        single = self._single
        parts = stacked.split([each.numel() for each in single.tensors.values()], dim=1)
        tensors = {
            own: part.view(len(stacked), *own.shape).requires_grad_(own.requires_grad)
            for part, own in zip(parts, single.tensors.values(), strict=True)
        }
        by_slot = {name: tensors[own] for name, own in _slots(single.cell) if own in tensors}
        call_one = partial(torch.func.functional_call, single.cell, tie_weights=False)

        def call(*columns: torch.Tensor) -> Any:
            with _MendedRules():
                return torch.func.vmap(call_one)(by_slot, columns)

        return single.evaluate(call, list(tensors.values()), *tiles)


def _slots(cell: Cell) -> Iterator[tuple[str, torch.Tensor]]:
    """Each attribute that holds a tensor, once. torch's own tying breaks a layer that is used under two names."""
    for prefix, layer in cell.named_modules():
        yield from layer.named_parameters(prefix, recurse=False, remove_duplicate=False)
        yield from layer.named_buffers(prefix, recurse=False, remove_duplicate=False)


class _MendedRules(TorchFunctionMode):
    """Makes up for two gaps in vmap's rules."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in _FUSED_CELLS:  # it has none for nn.GRUCell and its kin, but has for their parts
            function = getattr(torch.ops.aten, function.__name__).default.decompose
        elif function is torch.nn.functional.embedding:  # it joins all tables, so a bad index would read another run's
            indexes, table = args[:2]
            torch.zeros(len(table)).gather(0, indexes.flatten().long())
        return function(*args, **(kwargs or {}))


def _tiles(owners: np.ndarray, tile: int) -> tuple[np.ndarray, np.ndarray]:
    """[tiles, tile]: the rows of each tile, and which are real. A run's last tile is padded with its last row."""
    places = np.arange(len(owners)) - owners.searchsorted(owners)
    firsts = np.flatnonzero(places % tile == 0)
    rows, ends = firsts[:, None] + np.arange(tile), np.append(firsts[1:], len(owners))[:, None]
    return np.minimum(rows, ends - 1), rows < ends


def _places_in(held: np.ndarray, runs: np.ndarray) -> np.ndarray | None:
    """Where a block holds each of these runs. None if it lacks one."""
    places = held.searchsorted(runs)
    holds_all = held.take(places, mode="clip").tobytes() == runs.tobytes()  # faster than np.array_equal
    return places if holds_all else None


def _padded(entries: np.ndarray, size: int) -> np.ndarray:
    """Repeats the last entry, since the module might refuse a made-up one."""
    return entries.take(np.arange(size), axis=0, mode="clip")
