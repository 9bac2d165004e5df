"""Records the rules of a `Function` that a loop's body calls, since one call of it has to stand for every step."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from .. import _C
from .._C import Var
from ..autograd._rules import Rules, is_inexact
from ._bodies import recorded_rule

# Rules may call their own Function, as those of a linear solve do. So each level gives one more order of derivatives.
_DEEPEST = 3


class _Thread(threading.local):
    depth = 0


_thread = _Thread()


class _Rule:
    """One rule as a graph, from the saved tensors and the seeds or tangents. `captured` is what it closes over."""

    def __init__(
        self, rule: Callable[..., list[Any]], rules: Rules, saved: list[Var], given: list[Any]
    ) -> None:
        count = len(rules.tensor_positions)
        self._like = [x if x is None else (x.shape, x.dtype) for x in given]
        self._has_answer: list[bool] = []

        def flat(tensors: Sequence[Var]) -> list[Var]:
            own = (x.clone() for x in tensors[len(saved) :])  # a rule may write to them
            inputs, outputs = tuple(tensors[:count]), tuple(tensors[count : len(saved)])
            answers = rule(
                tuple(like and next(own) for like in self._like), inputs, outputs, [*map(is_inexact, inputs)]
            )
            self._has_answer = [x is not None for x in answers]
            return [x for x in answers if x is not None]

        tensors = [*saved, *(x for x in given if x is not None)]
        with _C.enable_grad():
            examples = [_C.empty(x.shape, dtype=x.dtype, requires_grad=is_inexact(x)) for x in tensors]
            # Not ctx itself, which is lent the saved tensors for the call.
            reached = rules.function, [*vars(rules.ctx).values()], rules.attributes, rules.plain_args
            self._closure = recorded_rule(flat, examples, reached)
        self.captured = self._closure.take_captured()

    def __call__(self, tensors: Sequence[Var], given: Sequence[Var | None]) -> list[Var | None]:
        filled = [
            _C.zeros(like[0], dtype=like[1], device="cpu") if x is None else x
            for x, like in zip(given, self._like, strict=False)
            if like
        ]
        answers = iter(self._closure.call([*tensors, *filled]))
        return [next(answers) if has_answer else None for has_answer in self._has_answer]


class RecordedRules:
    """Stands in for `Rules`. Its op takes the arguments, and then what the reverse and the forward rule close over."""

    def __init__(self, rules: Rules, inputs: list[Var], outputs: list[Var]) -> None:
        self._name, self._count, self._kept = rules.function.__name__, len(inputs), rules.kept_slots
        self._has_tangents, self._is_too_deep = False, _thread.depth == _DEEPEST
        seeds = [
            y
            if _C.is_recording()
            and slot < rules.differentiable
            and slot in rules.result_slots
            and is_inexact(y)
            else None
            for slot, y in enumerate(outputs)
        ]
        tangents = [x if is_inexact(x) else None for x in inputs]
        self._rules: dict[str, _Rule] = {}
        _thread.depth += 1
        try:
            for name, rule, given in (("backward", rules.vjp, seeds), ("jvp", rules.jvp, tangents)):
                count = sum(x is not None for x in given)
                if self._is_too_deep or not rules.function._has(name) or not count:
                    continue
                if count > 1 and not rules.ctx._materializes:
                    raise RuntimeError(
                        f"a function cannot be recorded if it calls {self._name}, whose {name} may be given None"
                    )
                self._rules[name] = _Rule(rule, rules, inputs + outputs, given)
        finally:
            _thread.depth -= 1
        self.inputs = list(inputs)
        self._spans: dict[str, slice] = {}
        for name, recorded in self._rules.items():
            self._spans[name] = slice(len(self.inputs), len(self.inputs) + len(recorded.captured))
            self.inputs += recorded.captured
            recorded.captured = ()

    def _run(
        self, name: str, given: Sequence[Any], inputs: Sequence[Var], outputs: Sequence[Var]
    ) -> list[Any]:
        if self._is_too_deep:
            raise NotImplementedError(
                f"{self._name}: in a loop, rules that call a Function are followed only {_DEEPEST} deep"
            )
        if name not in self._rules:
            raise Rules.missing(self._name, name)
        return self._rules[name]([*inputs[self._spans[name]], *inputs[: self._count], *outputs], given)

    def vjp(
        self, seeds: tuple[Any, ...], inputs: tuple[Any, ...], outputs: tuple[Any, ...], needs: list[bool]
    ) -> list[Any]:
        if not any(needs[: self._count]):
            return [None] * len(needs)
        Rules.check_kept(self._name, self._kept, seeds, has_tangents=self._has_tangents)
        gradients = self._run("backward", seeds, inputs, outputs) + [None] * (len(needs) - self._count)
        return [gradient if need else None for gradient, need in zip(gradients, needs, strict=True)]

    def jvp(
        self, tangents: tuple[Any, ...], inputs: tuple[Any, ...], outputs: tuple[Any, ...], needs: list[bool]
    ) -> list[Any]:
        if not any(needs[: self._count]):
            return [None] * len(outputs)
        self._has_tangents = True
        return self._run("jvp", tangents, inputs, outputs)


def attach_recorded(rules: Rules, inputs: list[Var], outputs: list[Var]) -> tuple[Var, ...]:
    """The outputs, with rules that run no code of the program's."""
    recorded = RecordedRules(rules, inputs, outputs)
    inputs, recorded.inputs = recorded.inputs, []
    saved = [list(range(len(tensors))) for tensors in (inputs, outputs)]
    return _C._attach_rules(rules.function.__name__, recorded, inputs, outputs, rules.differentiable, *saved)
