"""Records the kernels that a torch function launches, to launch them again without the Python around them.

It is the idea of a CUDA graph: every tensor keeps its place in memory, and new numbers are written into the inputs.
`torch.func.vmap` costs several times what the kernels of a small network do, and this pays for it once.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


class _Launch(NamedTuple):
    run: Callable[[], Any]
    reads: set[int]  # the addresses of storages
    writes: set[int]


class Recording:
    """Records `function(weights, *inputs)`, which gives tensors. It must not branch on values, as `vmap` ensures."""

    def __init__(
        self, function: Callable[..., Sequence[torch.Tensor]], weights: torch.Tensor, inputs: Sequence[torch.Tensor]
    ) -> None:
        with _Recorder() as recorder:
            outputs = function(weights, *inputs)
        self.size = len(weights)
        self.inputs = [tensor.numpy() for tensor in inputs]
        self.outputs = [tensor.detach().numpy() for tensor in outputs]
        self._weights = weights.numpy()
        self._with_weights: list[Callable[[], Any]] = []
        self._with_inputs: list[Callable[[], Any]] = []
        changing = _storages(inputs) | recorder.overwritten
        for launch in recorder.launches:
            if changing & (launch.reads | launch.writes):
                changing |= launch.writes
                self._with_inputs.append(launch.run)
            else:
                self._with_weights.append(launch.run)

    def load(self, weights: np.ndarray) -> None:
        """Takes new weights, and computes what depends on them alone."""
        self._weights[:] = weights
        for launch in self._with_weights:
            launch()

    def replay(self) -> None:
        """Computes `outputs` from what `inputs` hold now."""
        for launch in self._with_inputs:
            launch()


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.launches: list[_Launch] = []
        self.overwritten: set[int] = set()  # the storages that are changed in place

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would import its compiler, which takes over a second

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        # Aliases, which keep today's shapes even if the function later changes a tensor's in place.
        args, kwargs, kept = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}, result))
        results = [leaf for leaf in tree_leaves(kept) if isinstance(leaf, torch.Tensor)]
        run, reads, writes = partial(operator, *args, **kwargs), _storages((args, kwargs)), _storages(results)
        if torch.Tag.inplace_view in operator.tags:
            return result
        if operator._schema.is_mutable:
            self.overwritten |= writes or reads
        elif operator is torch.ops.aten.lift_fresh.default:  # from `torch.tensor`; the function may yet overwrite it
            run = partial(kept.copy_, kept.clone())
        elif writes <= reads:  # a view follows its base
            return result
        elif isinstance(kept, torch.Tensor) and (into := _out_variant(operator)):
            run = partial(into, *args, **kwargs, out=kept)
        else:
            run = partial(_copy_results, run, results)
        self.launches.append(_Launch(run, reads, writes))
        return result


def _storages(tree: Any) -> set[int]:
    return {leaf.untyped_storage().data_ptr() for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)}


@cache
def _out_variant(operator: Any) -> Any:
    """The overload that takes the same arguments and `out`, if there is one."""
    wanted = [*_signature(operator), ("out", "Tensor")]
    overloads = (getattr(operator.overloadpacket, name) for name in operator.overloadpacket.overloads())
    return next((overload for overload in overloads if _signature(overload) == wanted), None)


def _signature(operator: Any) -> list[tuple[str, str]]:
    return [(argument.name, str(argument.type)) for argument in operator._schema.arguments]


def _copy_results(launch: Callable[[], Any], results: list[torch.Tensor]) -> None:
    new = launch()
    tensors = [new] if isinstance(new, torch.Tensor) else [tensor for tensor in new if tensor is not None]
    for result, tensor in zip(results, tensors, strict=True):
        result.copy_(tensor)
