"""Limited-memory BFGS."""

import math
from collections.abc import Callable
from typing import Any

from .. import _C, _recording
from .._C import Var
from .._formulas import reals
from ._first_order import Group, options
from ._line_search import Trial, strong_wolfe
from .optimizer import Optimizer, ParamsT, _state_dtype

__all__ = ["LBFGS"]


def _largest(vector: Var) -> float:
    return float(vector.norm(math.inf)) if vector.numel() else 0.0


class _Objective:
    """The closure as a function of one real vector: all the parameters, end to end."""

    def __init__(self, parameters: list[Var], closure: Callable[[], Any]) -> None:
        self.parameters, self.closure = parameters, closure
        self.targets = [reals(parameter.detach()) for parameter in parameters]
        self.evaluations = 0

    def position(self) -> Var:
        return _C.cat([target.reshape(-1).to(_state_dtype(target)) for target in self.targets])

    def move_to(self, position: Var) -> None:
        parts = position.split([target.numel() for target in self.targets])
        for target, part in zip(self.targets, parts, strict=True):
            target.copy_(part.view(target.shape))

    def evaluate(self) -> tuple[Any, Var]:
        """The loss, as the closure gave it, and the gradient."""
        with _C.enable_grad():
            loss = self.closure()
        if loss is None:
            raise TypeError("LBFGS: the closure returned None; it must return the loss")
        self.evaluations += 1
        gradients = (_C.zeros_like(p) if p.grad is None else p.grad.to_dense() for p in self.parameters)
        return loss, _C.cat([reals(gradient).reshape(-1) for gradient in gradients])

    def search(self, start: Trial, direction: Var, t: float, most_retries: int) -> Trial:
        """Moves along `direction` to where the line search ends."""
        origin, reached = self.position(), 0.0

        def trial_at(t: float) -> Trial:
            self.move_to(origin.add(direction, alpha=t))
            loss, gradient = self.evaluate()
            return Trial(t, float(loss), float(gradient.dot(direction)), gradient)

        try:
            found = strong_wolfe(trial_at, start, t, _largest(direction), most_retries)
            reached = found.t
        finally:  # an interrupted search leaves the parameters where it began
            self.move_to(origin.add(direction, alpha=reached) if reached else origin)
        return found


def _first_scale(length: float) -> float:
    """The inverse Hessian's first guess is 1, unless a step by a gradient of this length is then of no use."""
    shortest, longest = 1e-3, 1e6
    return min(max(length, shortest), longest) / length if 0 < length < math.inf else 1


def _remember(state: dict[str, Any], gradient: Var, history_size: int) -> None:
    """Adds the last step and the gradient's change over it to the history, if the curvature was positive."""
    step, change = state["d"] * state["t"], gradient - state["prev_flat_grad"]
    curvature, size = change.dot(step), change.norm()
    # The bound is on the cosine between them, which the scale of the loss does not change.
    if curvature > 1e-10 * size * step.norm() and (1 / curvature).isfinite():
        for name, newest in (("old_stps", step), ("old_dirs", change), ("ro", 1 / curvature)):
            state[name] = [*state[name], newest][-history_size:]
        state["H_diag"] = curvature / size / size


class LBFGS(Optimizer):
    """Steps by an estimate of the inverse Hessian, made from the last `history_size` steps.

    `step` needs a closure that zeroes the gradients, calls backward and returns the loss. One call takes up
    to `max_iter` steps. `line_search_fn` is None, for steps of length `lr`, or "strong_wolfe".

    It suits small, smooth problems whose loss is computed on all the data at once.

    >>> w = nn.Parameter(tapegrad.zeros(2))
    >>> optimizer = tapegrad.optim.LBFGS([w], line_search_fn="strong_wolfe")
    >>> def closure():
    ...     optimizer.zero_grad()
    ...     loss = (w[0] - 3) ** 2 + 10 * (w[1] + 1) ** 2
    ...     loss.backward()
    ...     return loss
    >>> first_loss = optimizer.step(closure)
    >>> w.detach().round(decimals=2)
    tensor([ 3., -1.])
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Var = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        super().__init__(params, options(locals()))

    def _check_group(self, group: Group) -> None:
        if self.param_groups:
            raise ValueError("LBFGS: takes one parameter group, since it treats all parameters as one vector")
        if not group["lr"] >= 0:
            raise ValueError(f"LBFGS: lr must be 0 or more, not {group['lr']}")
        if group["history_size"] < 1:
            raise ValueError(f"LBFGS: history_size must be 1 or more, not {group['history_size']}")

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Minimizes the closure's loss until a limit or a tolerance is met, and returns the first loss."""
        _recording.refuse(
            "steps LBFGS, which reads the loss to decide how to go on; replay its closure instead"
        )
        if closure is None:
            raise TypeError("LBFGS: step needs a closure that computes the loss and its gradients")
        group = self.param_groups[0]
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError(
                f"LBFGS: line_search_fn must be None or 'strong_wolfe', not {group['line_search_fn']!r}"
            )
        state, objective = self.state[group["params"][0]], _Objective(group["params"], closure)
        state.setdefault("func_evals", 0)
        state.setdefault("n_iter", 0)
        with _C.NoGrad():
            try:
                loss, gradient = objective.evaluate()
                self._minimize(group, state, objective, float(loss), gradient)
            finally:
                state["func_evals"] += objective.evaluations
        return loss

    def _minimize(
        self, group: Group, state: dict[str, Any], objective: _Objective, loss: float, gradient: Var
    ) -> None:
        for iteration in range(1, group["max_iter"] + 1):
            if _largest(gradient) <= group["tolerance_grad"]:
                return
            t = float(group["lr"])
            if state["n_iter"] == 0:
                length = float(gradient.abs().sum())
                state.update(old_dirs=[], old_stps=[], ro=[], H_diag=_first_scale(length))
                t /= max(1.0, length * state["H_diag"])
            else:
                _remember(state, gradient, group["history_size"])
            direction = _C._lbfgs_direction(
                gradient, state["old_stps"], state["old_dirs"], state["ro"], float(state["H_diag"])
            )
            state.update(
                n_iter=state["n_iter"] + 1, d=direction, t=t, prev_flat_grad=gradient, prev_loss=loss
            )
            start = Trial(0.0, loss, float(gradient.dot(direction)), gradient)
            if start.slope > -group["tolerance_change"]:
                return
            if group["line_search_fn"]:
                t, loss, _, gradient = objective.search(
                    start, direction, t, group["max_eval"] - objective.evaluations
                )
                state["t"] = t
            else:
                objective.move_to(objective.position().add_(direction, alpha=t))
                if iteration < group["max_iter"]:  # the next call starts with an evaluation anyway
                    returned, gradient = objective.evaluate()
                    loss = float(returned)
            if (
                objective.evaluations >= group["max_eval"]
                or _largest(direction) * t <= group["tolerance_change"]
                or abs(loss - start.loss) < group["tolerance_change"]
            ):
                return
