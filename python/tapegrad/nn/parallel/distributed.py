"""Data parallelism: each rank has the whole model, and a part of each batch."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ... import _C, _recording, _tree
from ..._C import NoGrad, Var
from ..._types import RemovableHandle
from ...distributed._collectives import PIECE_BYTES
from ...distributed._groups import ProcessGroup, chosen
from ..modules import Module
from ._buckets import average_gradients, copy_from_first

__all__ = ["DistributedDataParallel", "Reducer"]

_NAME = "DistributedDataParallel"


def _remove_all(hooks: dict[int, RemovableHandle]) -> None:
    for hook in hooks.values():
        hook.remove()


def _named_gpu(module: Module, device_ids: Sequence[Any] | None, output_device: Any) -> _C.device | None:
    if not device_ids and output_device is None:
        return None
    gpu = next((parameter.device for parameter in module.parameters() if parameter.is_cuda), None)
    if gpu is None:
        raise ValueError(f"{_NAME}: device_ids and output_device are for GPUs; on the CPU, leave them None")
    named = [*(device_ids or ()), *(() if output_device is None else (output_device,))]
    if len(device_ids or ()) > 1 or any(_C.device(name) not in (gpu, _C.device("cuda")) for name in named):
        raise ValueError(
            f"{_NAME}: device_ids and output_device may name only the module's GPU, {gpu}, not {named}"
        )
    return gpu if device_ids else None


class _Averager:
    """Averages the gradients at the end of each backward pass that reaches one of the parameters."""

    def __init__(self, team: ProcessGroup, bucket_bytes: int) -> None:
        self._team, self._bucket_bytes = team, bucket_bytes
        self._parameters: list[Var] = []
        self._hooks: dict[int, RemovableHandle] = {}
        self._is_on = False
        self._is_owed = False  # to a forward pass outside no_sync, whose backward pass has not come yet
        self._is_queued = False
        weakref.finalize(self, _remove_all, self._hooks)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Averager, (self._team, self._bucket_bytes)

    def expect_backward(self, parameters: list[Var], averages: bool) -> None:
        """The parameters are taken anew each time, since one may have been thawed or replaced."""
        self._is_on = self._is_owed = averages or self._is_owed
        self._parameters = parameters
        this = weakref.ref(self)

        def on_gradient(_: Var) -> None:
            if (averager := this()) and averager._is_on:
                averager._is_queued = True
                _C._after_backward(averager._finish)

        for parameter in parameters:
            if parameter.id not in self._hooks:
                self._hooks[parameter.id] = parameter.register_hook(on_gradient)

    def _finish(self) -> None:
        if not self._is_queued:
            return
        self._is_queued = self._is_owed = False
        gradients = [parameter.grad for parameter in self._parameters]
        if any(g is not None and (g.requires_grad or _C._is_transformed(g)) for g in gradients):
            raise RuntimeError(
                f"{_NAME}: the average of gradients has no derivative, so backward cannot take create_graph or "
                "tangents; use autograd.grad, or no_sync()"
            )
        with NoGrad():
            average_gradients(chosen(_NAME, self._team), self._parameters, self._bucket_bytes)


class Reducer:
    """What `DistributedDataParallel.reducer` is, for trainers that run their own backward passes."""

    def __init__(self, owner: DistributedDataParallel) -> None:
        self._owner = owner

    def prepare_for_backward(self, outputs: Sequence[Var]) -> None:
        """`outputs` would tell which parameters are unused, which needs no telling here."""
        if self._owner.process_group.size() > 1:
            self._owner._expect_backward()

    def _rebuild_buckets(self) -> bool:
        """Whether it did. Buckets are filled anew at every step."""
        return False


class DistributedDataParallel(Module):
    """Starts every rank from rank 0's parameters and buffers, and makes `backward` average the gradients.

    Gradients travel in buckets of `bucket_cap_mb` (4). Rank 0's buffers are copied again before each forward pass
    that follows a step, unless `forward_sync_buffers` is false; with `broadcast_buffers=False` they never are.
    A GPU's tensors travel through the host. With that GPU in `device_ids`, the inputs are moved to it. Unused
    parameters are always allowed, and a process has one GPU, so `find_unused_parameters`, `gradient_as_bucket_view`,
    `static_graph`, `check_reduction`, `output_device` and `dim` change nothing. The parameters and buffers that the
    module names in `_ddp_params_and_buffers_to_ignore` stay each rank's own.
    """

    _input_device: _C.device | None = None  # older pickles lack it

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: ProcessGroup | None = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        *,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(module, Module):
            raise TypeError(f"{_NAME}: expected a module, not {type(module).__name__}")
        self._input_device = _named_gpu(module, device_ids, output_device)
        self.device_ids = None if self._input_device is None else [self._input_device.index]
        if bucket_cap_mb is not None and not bucket_cap_mb >= 0:
            raise ValueError(f"{_NAME}: bucket_cap_mb must not be negative, but is {bucket_cap_mb}")
        self.process_group = chosen(_NAME, process_group)
        if self.process_group.rank() < 0:
            raise ValueError(f"{_NAME}: this rank is not in the process group")
        self.module = module
        shares_buffers = broadcast_buffers is None or broadcast_buffers
        self.broadcast_buffers = shares_buffers if forward_sync_buffers is None else forward_sync_buffers
        self.find_unused_parameters = find_unused_parameters
        self.static_graph = static_graph
        self.bucket_bytes_cap = PIECE_BYTES if bucket_cap_mb is None else int(bucket_cap_mb * 2**20)
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        self._averager = _Averager(self.process_group, self.bucket_bytes_cap)
        if init_sync and self.process_group.size() > 1:
            state = self._shared(
                [*module.named_parameters(), *(module.named_buffers() if shares_buffers else ())]
            )
            copy_from_first(self.process_group, "the model", state, self.bucket_bytes_cap)

    def _shared(self, named: Iterable[tuple[str, Var]]) -> list[Var]:
        ignored = set(getattr(self.module, "_ddp_params_and_buffers_to_ignore", ()))
        return [tensor for name, tensor in named if name not in ignored]

    def _expect_backward(self) -> None:
        trained = [p for p in self._shared(self.module.named_parameters()) if p.requires_grad]
        self._averager.expect_backward(trained, self.require_backward_grad_sync)

    @property
    def reducer(self) -> Reducer:
        """Its `prepare_for_backward` announces a backward pass that no call of this module led up to."""
        return Reducer(self)

    def _get_ddp_logging_data(self) -> dict[str, Any]:
        return {"rank": self.process_group.rank(), "world_size": self.process_group.size()}

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Calls the module."""
        if self.process_group.size() > 1:
            _recording.refuse(f"calls a {_NAME} module, which waits for other ranks")
            buffers = self._shared(self.module.named_buffers()) if self.broadcast_buffers else []
            if buffers and self.require_forward_param_sync:
                copy_from_first(self.process_group, "the buffers", buffers, self.bucket_bytes_cap)
            self.require_forward_param_sync = _C.is_recording() and self.require_backward_grad_sync
            if _C.is_recording():
                self._expect_backward()
        if self._input_device is not None:
            args, kwargs = _tree.moved((args, kwargs), self._input_device)
        return self.module(*args, **kwargs)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """The gradients of forward passes made inside stay on their rank, until a later pass averages the sums."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before
