"""What the built-in optimizers that need only `.grad` have in common."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from .. import _C, _recording, _types
from .._C import Var
from .._formulas import reals
from .._tensor.sparse import is_dense
from .optimizer import Optimizer, _state_dtype

Group = dict[str, Any]
State = dict[str, Var]
FLOAT64 = _types.DTYPES["float64"]
_CPU = _C.device("cpu")


def options(arguments: dict[str, Any]) -> dict[str, Any]:
    """A constructor's `locals()` as the defaults of its groups."""
    return {name: value for name, value in arguments.items() if name not in ("self", "params", "__class__")}


def filled_like(parameter: Var, value: float) -> Var:
    """State that lies in memory as its parameter does. A complex number counts as two reals, and both get the value."""
    parameter = parameter if is_dense(parameter) else parameter._values()
    number = complex(value, value) if parameter.is_complex() else value
    return parameter.detach().to(_state_dtype(parameter), copy=True).fill_(number)


def _without_tensors(numbers: Sequence[Any], are_tensors: list[bool]) -> list[float]:
    return [0 if is_tensor else number for number, is_tensor in zip(numbers, are_tensors, strict=True)]


class FirstOrder(Optimizer):
    """Steps a group by its fused kernel, or by its formula when it has none or the step is differentiable.

    Both take the numeric settings as a tensor and read no tensor into Python, so a step can be replayed.
    """

    # Takes the parameters, their state laid end to end, the settings and the flags.
    _kernel: ClassVar[Callable[..., None] | None] = None
    _FLAGS: ClassVar[tuple[str, ...]] = ("maximize",)
    _NOT_NEGATIVE: ClassVar[tuple[str, ...]] = ("lr", "weight_decay", "eps")
    # The entries of the state that are single float64 numbers, which stay on the CPU.
    _SCALARS: ClassVar[tuple[str, ...]] = ("step",)

    def _numbers(self, group: Group) -> Sequence[Any]:
        """The numeric settings, in the order that the kernel and the formula take."""
        raise NotImplementedError

    def _state_names(self, group: Group) -> tuple[str, ...]:
        """What each parameter keeps, in the kernel's order."""
        raise NotImplementedError

    def _formula(self, group: Group, settings: Sequence[Var], p: Var, g: Var, state: State) -> Var:
        """The new parameter. It puts new tensors into `state`, whose step count is already raised."""
        raise NotImplementedError

    def _initial(self, name: str, parameter: Var, group: Group) -> Var:
        """The first value of an entry of the state."""
        return (
            _C.zeros((), dtype=FLOAT64, device="cpu") if name in self._SCALARS else filled_like(parameter, 0)
        )

    def _check_group(self, group: Group) -> None:
        for name in self._NOT_NEGATIVE:
            is_number = not isinstance(group[name], Var) or group[name].numel() == 1
            self._require(is_number, group, name, "a number, or a tensor of one element")
            self._require(group[name] >= 0, group, name, "0 or more")
        if "betas" in self.defaults:
            fits = len(group["betas"]) == 2 and all(0 <= beta < 1 for beta in group["betas"])
            self._require(fits, group, "betas", "two numbers in [0, 1)")

    def _require(self, holds: Any, group: Group, name: str, what: str) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {name} must be {what}, not {group[name]!r}")

    def _loaded_state(self, saved: dict[str, Any], parameter: Var) -> dict[str, Any]:
        # PyTorch's SGD keeps a sparse momentum for a sparse gradient.
        if is_dense(parameter):
            saved = {name: x.to_dense() if isinstance(x, Var) else x for name, x in saved.items()}
        if type(self).__module__.startswith(f"{__package__}."):  # a subclass may keep any state
            plainest = self.defaults | {"amsgrad": False, "centered": False, "momentum": 0}
            if saved and (missing := [name for name in self._state_names(plainest) if name not in saved]):
                raise ValueError(
                    f"load_state_dict: this state is another optimizer's: {type(self).__name__} needs {missing}, "
                    f"and it has {list(saved)}"
                )
        # Old checkpoints hold these as plain numbers.
        scalars = {
            name: _C.tensor(float(saved[name]), dtype=FLOAT64, device="cpu")
            for name in self._SCALARS
            if name in saved
        }
        state = super()._loaded_state(saved, parameter) | scalars
        if self._kernel is not None and is_dense(parameter) and not parameter.is_contiguous():
            for name, x in state.items():  # the kernel is fastest if they lie as the parameter does
                if isinstance(x, Var) and x.shape == parameter.shape:
                    state[name] = parameter.detach().to(x.dtype, copy=True).copy_(x)
        return state

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates every parameter that has a gradient. First calls `closure`, if given, and returns its loss."""
        loss = None
        if closure is not None:
            with _C.enable_grad():
                loss = closure()
        for position, group in enumerate(self.param_groups):
            if parameters := [parameter for parameter in group["params"] if parameter.has_grad]:
                settings = self._settings(position)
                if _C._has_sparse_member(parameters):
                    parameters = [p for p in parameters if not self._try_sparse_update(group, p, settings)]
                if parameters:
                    self._update(group, parameters, settings)
        return loss

    def _settings(self, position: int) -> Var:
        """The numeric settings of a group, as a float64 vector on the CPU."""
        numbers = self._numbers(self.param_groups[position])
        for number in numbers:
            if type(number) is not float and isinstance(number, Var):
                break
        else:
            return self._vector(position, numbers, None)
        are_tensors = [isinstance(number, Var) for number in numbers]
        plain = self._vector(position, _without_tensors(numbers, are_tensors), are_tensors)
        return _C.stack(
            [
                n.reshape(()).to("cpu", FLOAT64) if isinstance(n, Var) else plain[i]
                for i, n in enumerate(numbers)
            ]
        )

    def _vector(self, position: int, numbers: Sequence[float], are_tensors: list[bool] | None) -> Var:
        """The settings that are Python numbers. A replay reads them afresh, as long as the same state is in use."""
        recorder = _recording.thread.recorder
        if recorder is None:
            return _C.tensor(numbers, dtype=FLOAT64, device=_CPU)
        names = self._state_names(self.param_groups[position])

        def read(optimizer: FirstOrder) -> Sequence[float] | None:
            group = optimizer.param_groups[position]
            if optimizer._state_names(group) != names:  # as when a momentum becomes 0
                return None
            now = optimizer._numbers(group)
            return now if are_tensors is None else _without_tensors(now, are_tensors)

        return recorder.live_numbers(self, read)

    def _fill_state(self, group: Group, parameters: list[Var]) -> None:
        for name in self._state_names(group):
            for parameter in parameters:
                if self.state[parameter].get(name) is None:
                    self.state[parameter][name] = self._initial(name, parameter, group)

    def _update(self, group: Group, parameters: list[Var], settings: Var) -> None:
        """Steps the parameters of a group that have a gradient."""
        kernel = type(self)._kernel
        if kernel is None or group.get("differentiable"):
            self._update_by_formula(group, parameters, settings)
            return
        names, tensors = self._state_names(group), []
        if names:
            try:
                tensors = [state[name] for state in map(self.state.__getitem__, parameters) for name in names]
            except KeyError:
                self._fill_state(group, parameters)
                tensors = [self.state[parameter][name] for parameter in parameters for name in names]
        kernel(parameters, tensors, settings, *map(group.__getitem__, self._FLAGS))

    def _moves_only_listed_entries(self, group: Group) -> bool:
        """Whether a step leaves the parameter and its state alone wherever a sparse gradient lists nothing."""
        return False

    def _try_sparse_update(self, group: Group, parameter: Var, settings: Var) -> bool:
        """If the parameter or its gradient is sparse, steps a dense tensor that stands in for it."""
        gradient = parameter.grad
        assert gradient is not None
        if is_dense(gradient):
            return False
        if group.get("differentiable"):
            raise NotImplementedError(f"{type(self).__name__}: a differentiable step needs dense gradients")
        with _C.NoGrad():
            if not is_dense(parameter):
                entries = parameter._values()
                entries.grad = gradient._values()
                self._update_stand_in(group, entries, self.state[parameter], settings)
            elif self._moves_only_listed_entries(group):
                self._update_listed(group, parameter, gradient, settings)
            else:
                whole = parameter.detach()
                whole.grad = gradient.to_dense()
                self._update_stand_in(group, whole, self.state[parameter], settings)
        return True

    def _update_listed(self, group: Group, parameter: Var, gradient: Var, settings: Var) -> None:
        """Steps copies of the entries that the gradient lists, and of their state, and writes those back."""
        self._fill_state(group, [parameter])
        self._check_state(self._state_names(group), [parameter])
        gradient, state = gradient.coalesce(), self.state[parameter]
        places = gradient._indices().unbind()
        listed = {name: state[name][places] for name in self._state_names(group) if name not in self._SCALARS}
        entries = parameter[places]
        entries.grad = gradient._values()
        self._update_stand_in(group, entries, state | listed, settings)
        parameter[places] = entries
        for name, part in listed.items():
            state[name][places] = part

    def _update_stand_in(self, group: Group, stand_in: Var, state: State, settings: Var) -> None:
        self.state[stand_in] = state
        try:
            self._update(group, [stand_in], settings)
        finally:
            del self.state[stand_in]

    def _update_by_formula(self, group: Group, parameters: list[Var], settings: Var) -> None:
        self._fill_state(group, parameters)
        names, is_differentiable = self._state_names(group), bool(group.get("differentiable"))
        self._check_state(names, parameters)
        with _C._GradMode(is_differentiable):
            numbers = settings.unbind()
            for parameter in parameters:
                targets = {name: reals(self.state[parameter][name]) for name in names}
                assert parameter.grad is not None
                p, g = (reals(tensor.to(_state_dtype(parameter))) for tensor in (parameter, parameter.grad))
                state = dict(targets)
                if is_differentiable:  # the graph keeps copies, which the writes below leave alone
                    p, g, state = p.clone(), g.clone(), {name: t.clone() for name, t in state.items()}
                if "step" in state:
                    state["step"] = state["step"] + 1
                reals(parameter).copy_(
                    self._formula(group, numbers, p, -g if group.get("maximize") else g, state)
                )
                for name, target in targets.items():
                    target.copy_(state[name])

    def _check_state(self, names: tuple[str, ...], parameters: list[Var]) -> None:
        for parameter in parameters:
            for name in names:
                if (
                    name not in self._SCALARS
                    and (shape := self.state[parameter][name].shape) != parameter.shape
                ):
                    raise RuntimeError(
                        f"{type(self).__name__}: a state of shape {tuple(shape)} does not fit its parameter of "
                        f"shape {tuple(parameter.shape)}; does it come from another model?"
                    )


def decayed(group: Group, lr: Var, weight_decay: Var, p: Var, g: Var) -> tuple[Var, Var]:
    """The parameter and the gradient after the weight decay, which acts on the first if it is decoupled."""
    if group.get("decoupled_weight_decay"):
        return p * (1 - lr * weight_decay), g
    return p, g.add(p, alpha=weight_decay)


def averaged(state: State, name: str, value: Var, keep: Var) -> Var:
    """Moves a running average towards `value`, and returns it."""
    state[name] = state[name] * keep + value * (1 - keep)
    return state[name]


def root(square: Var) -> Var:
    """The square root of a mean square. Where all gradients were 0, its slope is 0 and not infinite."""
    is_zero = square <= 0
    return square.masked_fill(is_zero, 1).sqrt().masked_fill(is_zero, 0)


def may_be_nonzero(setting: float | Var) -> bool:
    """Whether a setting is in use, without reading a tensor."""
    return isinstance(setting, Var) or setting != 0
