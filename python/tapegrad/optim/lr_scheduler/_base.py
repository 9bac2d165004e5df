"""The base class of schedules."""

from collections.abc import Sequence
from typing import Any

from ... import _C, _recording, _signatures
from ..._C import Var
from ..optimizer import Optimizer, _copied

Rate = Any  # a number, or a tensor of one element


def snapshot(rate: Rate) -> Rate:
    return rate.detach().clone() if isinstance(rate, Var) else rate


def set_rate(group: dict[str, Any], rate: Rate) -> None:
    """A rate that is a tensor is written in place, since its owner may hold it."""
    if isinstance(group["lr"], Var):
        with _C.NoGrad():
            group["lr"].copy_(_C.as_tensor(rate, group["lr"].dtype, group["lr"].device))
    else:
        group["lr"] = rate


class LRScheduler:
    """Sets the rate of each of the optimizer's groups. A subclass writes `get_lr`, from `last_epoch` and `base_lrs`.

    A `last_epoch` other than -1 resumes after that epoch, and needs an optimizer whose state was loaded.
    """

    __signature__ = _signatures.BriefConstructor()

    _is_initial = False  # true while the constructor sets the first rates
    _get_lr_called_within_step = False  # subclasses written for PyTorch read it

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", snapshot(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(
                    f"{type(self).__name__}: last_epoch={last_epoch} resumes a schedule, but group {number} has "
                    "no 'initial_lr'; load the optimizer's state first"
                )
        self.base_lrs: list[Rate] = [snapshot(group["initial_lr"]) for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{type(self).__name__}: {type(optimizer).__name__} is not an Optimizer")
        self.optimizer = optimizer
        if optimizer._before_schedules is None:
            optimizer._before_schedules = [
                {name: snapshot(value) for name, value in group.items() if name != "params"}
                for group in optimizer.param_groups
            ]

    def _undo_construction(self) -> None:
        """Making a schedule sets its first rates, which are wrong for an optimizer that was loaded just before."""
        settings, self.optimizer._before_schedules = self.optimizer._before_schedules, None
        for group, before in zip(self.optimizer.param_groups, settings or (), strict=False):
            if "initial_lr" in before:  # it has been under a schedule
                group.update(before, lr=group["lr"])
                set_rate(group, before["lr"])

    def _require(self, holds: object, name: str, value: object, what: str) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {name} must be {what}, not {value!r}")

    def _for_each_group(self, name: str, value: Any) -> list[Any]:
        """An argument that is one value for all the groups, or a list with one for each."""
        count = len(self.optimizer.param_groups)
        if not isinstance(value, list | tuple):
            return [snapshot(value) for _ in range(count)]
        self._require(len(value) == count, name, value, f"one value, or one for each of the {count} groups")
        return list(map(snapshot, value))

    def _present_rates(self) -> list[Rate]:
        return [snapshot(group["lr"]) for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Sequence[Rate]) -> None:
        # A group that was added after the schedule may get no rate, and then keeps its own.
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
            set_rate(group, rate)
        self._last_lr = self._present_rates()

    def _begin_step(self) -> None:
        _recording.refuse(f"steps a {type(self).__name__}; call the scheduler outside the function")
        if not self._is_initial:
            self.optimizer._before_schedules = None

    def _rewind(self) -> None:
        """Goes back to before the first step."""
        self.last_epoch = -1

    def _initial_step(self) -> None:
        self._step_count, self._is_initial, self._get_lr_called_within_step = 0, True, False
        try:
            self.step()
        finally:
            self._is_initial = False

    def get_lr(self) -> list[Rate]:
        """The rates for epoch `last_epoch`, which `step` is about to set. To read them, call `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} has no get_lr method")

    def get_last_lr(self) -> list[Rate]:
        """The rates that it last set, one for each group."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Sets the rates for the next epoch, or for the one given. Call it after the optimizer's step."""
        self._begin_step()
        self._step_count += 1
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        # Most `get_lr`s scale the present rate, so that schedules can be chained. A jump needs the closed form.
        rates = self.get_lr if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr)
        self._get_lr_called_within_step = True
        try:
            self._set_rates(rates())
        finally:
            self._get_lr_called_within_step = False

    def state_dict(self) -> dict[str, Any]:
        """Every attribute but the optimizer, whose own state holds the present rates."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Takes a copy of what `state_dict` gave, here or in PyTorch.

        The optimizer's state may be loaded before the schedule is made, or after.
        """
        self._undo_construction()
        vars(self).update({name: _copy_of_data(value) for name, value in state_dict.items()})


def _copy_of_data(value: Any) -> Any:
    """Copies containers and tensors. Other objects, which a subclass may hold, stay shared."""
    if type(value) in (list, tuple):
        return type(value)(map(_copy_of_data, value))
    if type(value) is dict:
        return {key: _copy_of_data(item) for key, item in value.items()}
    return _copied(value) if hasattr(value, "__dlpack__") or isinstance(value, dict) else value


class _LRScheduler(LRScheduler):
    """The older name, which many scripts still subclass."""
