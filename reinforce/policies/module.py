"""The user's own `nn.Module` as a Network, differentiated by torch's autograd."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch

from reinforce.arrays import aligned_zeros
from reinforce.compiled.simd import padded
from reinforce.compiled.streams import Purpose, generator
from reinforce.config.imports import import_named
from reinforce.config.settings import Settings
from reinforce.errors import InputError, RunFailure, user_traceback
from reinforce.isolation import pulse


class ModuleNetwork:
    """One instance serves every run: its tensors are views of one vector, into which a run's weights are copied.

    It stays in eval mode, since the backward pass must see the same function that acted.
    """

    def __init__(self, settings: Settings, inputs: int, outputs: int, reserved: int) -> None:
        torch.set_num_threads(1)  # sums must not depend on the number of cores
        self._name, self._arguments = str(settings.policy.module), settings.policy.kwargs
        self._class = import_named("policy.module", self._name)
        self._inputs, self._outputs, self._reserved = inputs, outputs, reserved
        try:
            self._device = torch.empty(0, device=settings.device).device
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"device={settings.device} cannot be used: {error}. Try device=cpu.") from error
        self.module = self.build(0).to(self._device)
        tensors = _float_tensors(self.module).values()
        self._end = reserved + sum(tensor.numel() for tensor in tensors)
        self.size = padded(self._end)
        self._vector = torch.nn.utils.parameters_to_vector(tensors).detach()
        torch.nn.utils.vector_to_parameters(self._vector, tensors)
        self._check()

    def build(self, torch_seed: int) -> torch.nn.Module:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(torch_seed)
            try:
                module = self._class(self._inputs, self._outputs, **self._arguments)
            except Exception as error:
                raise InputError(
                    f"policy.module={self._name} must accept (inputs, outputs, **policy.kwargs), and failed:\n"
                    + traceback.format_exc()
                ) from error
        if not isinstance(module, torch.nn.Module) or not any(p.requires_grad for p in module.parameters()):
            raise InputError(f"policy.module={self._name} must give an nn.Module with parameters to learn.")
        if any(map(torch.nn.parameter.is_lazy, module.parameters())):
            raise InputError(f"policy.module={self._name} has lazy layers. Size them from its `inputs` argument.")
        return module.float().eval()

    def init(self, seeds: np.ndarray, purpose: Purpose) -> np.ndarray:
        weights = aligned_zeros(len(seeds), self.size)
        for row, seed in zip(weights, seeds, strict=True):
            tensors = _float_tensors(self.build(int(generator(seed, purpose).integers(2**63)))).values()
            row[self._reserved : self._end] = torch.nn.utils.parameters_to_vector(tensors).detach().numpy()
        return weights

    def forward(self, weights: np.ndarray, inputs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        outputs = np.empty((len(inputs), self._outputs), np.float32)
        with torch.no_grad():
            for run in np.flatnonzero(offsets[1:] > offsets[:-1]).tolist():
                rows = slice(offsets[run], offsets[run + 1])
                with self._as_run(weights, run):
                    outputs[rows] = self.module(self._tensor(inputs[rows])).cpu().numpy()
        return outputs

    def backward(
        self, weights: np.ndarray, inputs: np.ndarray, offsets: np.ndarray, output_gradient: np.ndarray
    ) -> np.ndarray:
        gradient = aligned_zeros(*weights.shape)
        tensors = _float_tensors(self.module).values()
        for run in np.flatnonzero(offsets[1:] > offsets[:-1]).tolist():
            rows = slice(offsets[run], offsets[run + 1])
            self.module.zero_grad()
            with self._as_run(weights, run), torch.enable_grad():
                self.module(self._tensor(inputs[rows])).backward(self._tensor(output_gradient[rows]))
            parts = [(torch.zeros_like(tensor) if tensor.grad is None else tensor.grad).flatten() for tensor in tensors]
            gradient[run, self._reserved : self._end] = torch.cat(parts).cpu().numpy()
        return gradient

    def unpack(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        with self._as_run(weights[None], 0):
            return {name: tensor.detach().cpu().numpy().copy() for name, tensor in _float_tensors(self.module).items()}

    def pack(self, named: Mapping[str, np.ndarray], weights: np.ndarray) -> None:
        shapes = {name: tuple(tensor.shape) for name, tensor in _float_tensors(self.module).items()}
        if shapes != {name: array.shape for name, array in named.items()}:
            raise InputError(f"The parameters of {self._name} are no longer those that were saved. Restore the class.")
        weights[self._reserved : self._end] = np.concatenate([named[name].ravel() for name in shapes])

    @contextmanager
    def _as_run(self, weights: np.ndarray, run: int) -> Iterator[None]:
        self._vector.copy_(torch.from_numpy(weights[run, self._reserved : self._end]))
        try:
            with pulse.running(pulse.ANY_RUN):
                yield
        except (Exception, SystemExit) as error:
            raise RunFailure(f"The module {self._name} failed:\n{user_traceback(error)}", run) from error

    def _tensor(self, rows: np.ndarray) -> torch.Tensor:
        """A copy, which the module may change. Its alignment, which affects rounding, is the same for every run."""
        return torch.tensor(rows, device=self._device)

    def _check(self) -> None:
        probe = np.linspace(-1, 1, 2 * self._inputs, dtype=np.float32).reshape(2, -1)
        demand = (
            f"policy.module={self._name} must map [batch, {self._inputs}] to a tensor of [batch, {self._outputs}] "
            "logits or means, but for a batch of 2 it"
        )
        try:
            with torch.no_grad(), torch.random.fork_rng(devices=[]):
                first, second = self.module(self._tensor(probe)), self.module(self._tensor(probe))
                alone = self.module(self._tensor(probe[1:]))
        except Exception as error:
            raise InputError(f"{demand} failed:\n{traceback.format_exc()}") from error
        if not isinstance(first, torch.Tensor) or first.shape != (2, self._outputs):
            got = list(first.shape) if isinstance(first, torch.Tensor) else type(first).__name__
            raise InputError(f"{demand} gave {got}.")
        if not torch.allclose(first, second, rtol=0, atol=0, equal_nan=True):
            raise InputError(
                f"policy.module={self._name} gave two outputs for one input. It must hold no randomness and no "
                "memory: actions are sampled from its outputs."
            )
        if not torch.allclose(first[1], alone.flatten(), rtol=1e-3, atol=1e-4, equal_nan=True):
            raise InputError(
                f"policy.module={self._name} lets the rows of a batch affect each other, as a recurrent layer does. "
                "It acts on single rows and learns from whole episodes, so each row must stand alone."
            )


def _float_tensors(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    named = (*module.named_parameters(), *module.named_buffers())
    return {name: tensor for name, tensor in named if tensor.is_floating_point()}
