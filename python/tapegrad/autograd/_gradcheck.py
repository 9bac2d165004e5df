"""Checking derivatives against finite differences."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _C
from .._C import Var
from .._formulas import reals
from .._tensor.sparse import is_dense
from .._types import DTYPES
from . import forward_ad
from ._reverse import grad
from ._rules import as_results


class GradcheckError(RuntimeError):
    """A derivative disagrees with finite differences."""


def _units(like: Var) -> list[Var]:
    """One tensor for each real entry, which is 1 there and 0 elsewhere."""
    units = _C.eye(reals(like).numel(), dtype=like.dtype.to_real(), device=like.device).view(
        reals(like).numel(), *reals(like).shape
    )
    return list(_C.view_as_complex(units) if like.is_complex() else units)


def _direction(like: Var, generator: _C.Generator) -> Var:
    """A random one of length 1, whose entries are positive."""
    entries = _C.rand(reals(like).shape, dtype=DTYPES["float64"], device="cpu", generator=generator)
    entries = (entries / entries.norm()).to(like.device, like.dtype.to_real())
    return _C.view_as_complex(entries) if like.is_complex() else entries


def _dot(a: Var, b: Var) -> float:
    return float((reals(a).double() * reals(b).double()).sum())


def _outputs(func: Callable[..., Any], inputs: Sequence[Any]) -> list[Var]:
    return [
        y.to_dense()
        for y in as_results(func(*inputs))
        if isinstance(y, Var) and (y.is_floating_point() or y.is_complex())
    ]


def _by_values(
    func: Callable[..., Any], inputs: tuple[Any, ...]
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """The function and its inputs, with the stored values in place of each sparse input that requires a gradient."""
    patterns: dict[int, Any] = {
        i: x for i, x in enumerate(inputs) if isinstance(x, Var) and not is_dense(x) and x.requires_grad
    }
    if not patterns:
        return func, inputs
    from ..sparse._tensor import with_entries

    def of_values(*given: Any) -> Any:
        return func(
            *(with_entries(patterns[i], x.view(x.shape)) if i in patterns else x for i, x in enumerate(given))
        )

    return of_values, tuple(
        patterns[i]._entries.detach().requires_grad_() if i in patterns else x for i, x in enumerate(inputs)
    )


def _entry(x: Var, flat: int) -> str:
    position = tuple(int(i) for i in np.unravel_index(flat, reals(x).shape))
    return (
        f"{position[:-1]} ({('real', 'imaginary')[position[-1]]} part)" if x.is_complex() else str(position)
    )


class _Check:
    def __init__(
        self, func: Callable[..., Any], inputs: tuple[Any, ...], eps: float, atol: float, rtol: float
    ) -> None:
        self.func, self.inputs, self.eps, self.atol, self.rtol = func, inputs, eps, atol, rtol
        self.positions = [i for i, x in enumerate(inputs) if isinstance(x, Var) and x.requires_grad]
        if not self.positions:
            raise ValueError("gradcheck: no input requires a gradient")
        self.outputs = _outputs(func, inputs)
        self.expected: dict[int, list[Var]] = {}

    def difference(self, position: int, unit: Var) -> list[Var]:
        # In place, since the function may also reach the tensor some other way, as a module does its parameters.
        x, sides = self.inputs[position].detach(), []
        original = x.clone()
        try:
            for sign in (1, -1):
                x.copy_(original + sign * self.eps * unit)
                sides.append([y.detach().clone() for y in _outputs(self.func, self.inputs)])
        finally:
            x.copy_(original)
        return [(ahead - behind) / (2 * self.eps) for ahead, behind in zip(*sides, strict=True)]

    def tangent(self, position: int, unit: Var) -> list[Var]:
        with forward_ad.dual_level():
            dual = forward_ad.make_dual(self.inputs[position], unit)
            outputs = _outputs(self.func, (*self.inputs[:position], dual, *self.inputs[position + 1 :]))
            return [
                _C.zeros_like(y) if t is None else t.detach() for y, t in map(forward_ad.unpack_dual, outputs)
            ]

    def jacobians(self, position: int, slopes: Callable[[int, Var], list[Var]]) -> list[Var]:
        """One matrix (output entries, input entries) for each output."""
        units = _units(self.inputs[position])
        matrices = [y.new_zeros(reals(y).numel(), len(units), dtype=DTYPES["float64"]) for y in self.outputs]
        for column, unit in enumerate(units):
            for matrix, slope in zip(matrices, slopes(position, unit), strict=True):
                matrix[:, column] = reals(slope).flatten()
        return matrices

    def compare(self, mode: str, position: int, number: int, found: Var) -> None:
        expected = self.expected[position][number]
        wrong = (~found.isclose(expected, self.rtol, self.atol)).nonzero()
        if len(wrong):
            row, column = wrong[0].tolist()
            hint = (
                ""
                if self.inputs[position].dtype.to_real().itemsize == 8
                else "; finite differences need float64"
            )
            raise GradcheckError(
                f"gradcheck: in {mode} mode, the derivative of output {number} at {_entry(self.outputs[number], row)} by "
                f"input {position} at {_entry(self.inputs[position], column)} is {found[row, column]:.6g}, but finite "
                f"differences give {expected[row, column]:.6g} ({len(wrong)} of {found.numel()} entries differ){hint}"
            )

    def rows(self, y: Var, number: int, position: int) -> Var:
        """The Jacobian by one backward pass for each entry of the output."""
        found = _C.zeros_like(self.expected[position][number])
        for row, unit in enumerate(_units(y) if y.requires_grad else ()):
            found[row] = reals(
                grad(y, self.inputs[position], unit, True, materialize_grads=True)[0].to_dense()
            ).flatten()
        return found

    def reverse(self, nondet_tol: float, is_batched_too: bool) -> None:
        outputs = _outputs(self.func, self.inputs)
        for (number, y), position in itertools.product(enumerate(outputs), self.positions):
            found = self.rows(y, number, position)
            self.compare("reverse", position, number, found)
            if not found.allclose(self.rows(y, number, position), 0, nondet_tol):
                raise GradcheckError(
                    f"gradcheck: two backward passes from output {number} to input {position} differ by more "
                    f"than nondet_tol={nondet_tol}"
                )
            if is_batched_too and y.requires_grad and y.numel():
                seeds, x = _C.stack(_units(y)), self.inputs[position]
                (stack,) = grad(y, x, seeds, True, is_grads_batched=True, materialize_grads=True)
                self.compare("batched reverse", position, number, reals(stack).reshape(found.shape).double())

    def agrees_in_one_direction(self, is_reverse: bool, is_forward: bool, nondet_tol: float) -> bool:
        """Compares v J u, for random u and v. An error of `atol` in each entry of J would add up to the tolerance."""
        generator = _C.Generator()
        for position in self.positions:
            x = self.inputs[position]
            u = _direction(x, generator)
            slopes, tangents = self.difference(position, u), self.tangent(position, u) if is_forward else None
            for number, y in enumerate(_outputs(self.func, self.inputs)):
                v = _direction(y, generator)
                found = [] if tangents is None else [_dot(v, tangents[number])]
                if is_reverse and y.requires_grad:
                    first, second = (
                        grad(y, x, v, True, materialize_grads=True)[0].to_dense() for _ in range(2)
                    )
                    found.append(_dot(first, u) if first.allclose(second, 0, nondet_tol) else math.nan)
                elif is_reverse:
                    found.append(0.0)
                expected = _dot(v, slopes[number])
                tolerance = self.atol * float(reals(u).sum()) * float(reals(v).sum()) + self.rtol * abs(
                    expected
                )
                if not all(abs(value - expected) <= tolerance for value in found):
                    return False
        return True

    def forward(self) -> None:
        for position in self.positions:
            for number, found in enumerate(self.jacobians(position, self.tangent)):
                self.compare("forward", position, number, found)


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
) -> bool:
    """Compares every entry of the Jacobian, by each input that requires a gradient, with finite differences.

    The error names the first entry that is wrong. Use float64. Two backward passes may differ by `nondet_tol`.
    `check_batched_grad` also sends all the seeds through one pass, under vmap. Without it, `fast_mode` compares
    one random direction, and makes the whole check only if that fails. Each output is always seeded alone, and the
    engine casts each gradient, so `check_undefined_grad` and `check_grad_dtypes` change nothing.

        derivative is about (func(x + eps) - func(x - eps)) / (2 eps)

    >>> x = tapegrad.tensor([1.0, 2.0], dtype=tapegrad.float64, requires_grad=True)
    >>> tapegrad.autograd.gradcheck(lambda x: x * x, (x,))
    True
    >>> tapegrad.autograd.gradcheck(lambda x: x * x.detach(), (x,), raise_exception=False)
    False
    """
    if not (check_backward_ad or check_forward_ad):
        raise ValueError("gradcheck: both modes are switched off, so nothing would be checked")
    check = _Check(*_by_values(func, as_results(inputs)), eps, atol, rtol)
    is_quick = fast_mode and not check_batched_grad
    if is_quick and check.agrees_in_one_direction(check_backward_ad, check_forward_ad, nondet_tol):
        return True
    check.expected = {i: check.jacobians(i, check.difference) for i in check.positions}
    try:
        if check_backward_ad:
            check.reverse(nondet_tol, check_batched_grad)
        if check_forward_ad:
            check.forward()
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
) -> bool:
    """`gradcheck` of the function from (inputs..., grad_outputs...) to the gradients. The seeds default to random ones."""
    arguments = as_results(inputs)
    if grad_outputs is None:
        generator = _C.Generator()
        grad_outputs = [
            _C.randn_like(y, generator=generator, device="cpu").to(y.device).requires_grad_()
            for y in _outputs(func, arguments)
        ]

    def gradients(*both: Any) -> Any:
        own, seeds = both[: len(arguments)], both[len(arguments) :]
        pairs = [(y, seed) for y, seed in zip(_outputs(func, own), seeds, strict=True) if y.requires_grad]
        targets = [x for x in own if isinstance(x, Var) and x.requires_grad]
        if not pairs:
            return ()
        return grad(
            [y for y, _ in pairs],
            targets,
            [seed for _, seed in pairs],
            create_graph=True,
            materialize_grads=True,
        )

    return gradcheck(
        gradients,
        arguments + as_results(grad_outputs),
        eps=eps,
        atol=atol,
        rtol=rtol,
        raise_exception=raise_exception,
        nondet_tol=nondet_tol,
        check_undefined_grad=check_undefined_grad,
        check_grad_dtypes=check_grad_dtypes,
        check_batched_grad=check_batched_grad,
        check_forward_ad=check_fwd_over_rev,
        check_backward_ad=check_rev_over_rev,
        fast_mode=fast_mode,
    )
