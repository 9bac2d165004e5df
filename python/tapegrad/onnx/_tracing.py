"""Runs a function once, and translates each op as it is told of it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from .. import _C
from .._C import Var
from ._memory import Memory, Operand
from ._translations import TRANSLATIONS, VIEWS, Call
from ._values import INPUT, WEIGHT, OnnxExporterError, Value, cast, literal, missing

_Raw = tuple[Any, ...]  # an Operand's fields


def identity(tensor: Var) -> tuple[Any, ...]:
    """The same for all tensors that show the same elements."""
    return tensor.data_ptr(), tuple(tensor.shape), tensor.stride(), tensor.dtype


def _snapshot(operand: Operand) -> Value:
    return literal(operand.tensor.cpu().numpy().copy(), operand.dtype)


def _operands(raw: Sequence[_Raw | None]) -> list[Any]:
    return [x and Operand(*x) for x in raw]


class Limits(NamedTuple):
    """The most elements in a tensor of a dry run, which computes only what does not depend on its arguments."""

    computed: int
    skipped: int


class Trace:
    """The values of one call. Its methods are called by csrc/bindings/exchange/listener.cpp.

    `given` are the identities of the weights that the file will take as inputs. With `limits` the run is a dry one.
    `on_fixing` is told of the values that leave the graph, for Python or for an op that is stored as its result.
    """

    def __init__(
        self,
        function: Callable[[], list[Var]],
        arguments: list[Var],
        opset: int,
        given: set[Any],
        limits: Limits | None,
        on_fixing: Callable[[list[Value]], None] | None,
    ) -> None:
        self.inputs: list[Value] = []
        self.outputs: list[Value] = []
        # Each op that computes, with each operand's shape or number.
        self.steps: list[tuple[str, list[Any]]] = []
        self.largest = 0  # the most elements in a result
        self._opset, self._given, self._limits, self._on_fixing = opset, given, limits, on_fixing
        self._memories: dict[int, Memory] = {}
        self._unwritable: set[int] = set()
        self._gradients: dict[int, tuple[Var, Var | None]] = {}
        self._refusal: OnnxExporterError | None = None
        try:
            _C._listen(self, function, arguments, limits.computed if limits else None)
        finally:
            self._memories.clear()
            for leaf, gradient in self._gradients.values():
                if leaf.grad is not gradient:
                    leaf.grad = gradient
        if self._refusal:  # the function caught it
            raise self._refusal

    def start(self, arguments: list[_Raw]) -> None:
        for index, operand in enumerate(_operands(arguments)):
            value = Value(INPUT, dtype=operand.dtype, index=index)
            value.varies, value.shape = True, operand.place.shape
            self._memories[operand.storage] = Memory(operand.place, value)
            self.inputs.append(value)

    def finish(self, results: list[_Raw], has_lent_tensors: bool) -> None:
        if has_lent_tensors:
            self._refuse("hands a tensor to another thread, whose work cannot be followed")
        self.outputs = [self._read(result) for result in _operands(results)]

    def add_op(self, name: str, is_view: bool, fields: dict[str, Any], *raw: list[_Raw | None]) -> bool:
        """Whether the op has a translation."""
        inputs, outputs = map(_operands, raw)
        kind = fields["kind"]
        call = Call(name, fields, [], [x and x.place for x in outputs], self._opset)
        # The others are left out where a size of 1 makes them needless, or mean the same at every size.
        if kind not in ("copy", "sum", *VIEWS):
            operands = [(x.tensor.item(),) if x.is_number else x.shape for x in inputs + outputs if x]
            if kind == "mean":  # which has another translation for no elements
                operands.append((int(0 in inputs[0].shape and 0 not in outputs[0].shape),))
            self.steps.append((name, operands))
        if is_view:
            self._add_view(call, inputs[0], outputs[0])
            return True
        self.largest = max([self.largest, *(x.tensor.numel() for x in outputs if x)])
        if self._limits and self.largest > self._limits.skipped:
            raise MemoryError(f"export: a dry run makes no tensor of {self.largest} elements")
        call.inputs.extend(x and self._read(x) for x in inputs)
        if kind == "write" and not fields["is_reinterpreted"]:
            target = call.part_of(inputs[0].place)
            self._memories[inputs[0].storage].write(target, call.broadcast(call.inputs[1], target))
            return True
        if kind not in TRANSLATIONS or any(x and x.dtype.is_complex for x in inputs + outputs):
            return False
        results = TRANSLATIONS[kind](call)
        if results is not None:
            self._set_all(name, outputs, [results] if isinstance(results, Value) else results)
        return results is not None

    def replace_op(self, name: str, *raw: list[_Raw | None]) -> None:
        """For an op without a translation: its composite's results stand in, or else the values that it gave."""
        inputs, outputs, results = map(_operands, raw)
        is_complex = any(x and x.dtype.is_complex for x in inputs + outputs)
        if results:
            self._set_all(name, outputs, [x and self._read(x) for x in results])
        elif any(x and self._varies(x) for x in inputs + outputs):
            what = f"{name} on complex numbers" if is_complex else name
            operands = [self._read(x) for x in inputs if x]
            self._set_all(name, outputs, [x and missing(what, x.dtype, *operands) for x in outputs])
        else:
            self._fix([x for x in inputs if x])
            self._set_all(name, outputs, [x and _snapshot(x) for x in outputs])

    def add_move(self, raw_source: _Raw, raw_target: _Raw) -> None:
        source, target = _operands([raw_source, raw_target])
        if source.storage in self._memories:
            self._set(target, self._read(source))

    def add_random_key(self, raw: _Raw) -> None:
        key = Operand(*raw)
        self._memories[key.storage] = Memory(key.place, missing("random numbers", key.dtype))

    def before_write(self, raw: _Raw) -> None:
        target = Operand(*raw)
        if target.storage in self._unwritable:
            self._refuse(
                "changes a tensor in place while a 0-d index that depends on the inputs shares its memory"
            )
        self._read(target)

    def forbid_writes(self, *raw: _Raw) -> None:
        self._unwritable.update(x.storage for x in _operands(raw))

    def varies(self, raw: _Raw) -> bool:
        return self._varies(Operand(*raw))

    def before_reading(self, op: str | None, raw: _Raw, is_shared: bool) -> None:
        operand = Operand(*raw)
        memory = self._memories.get(operand.storage)
        # Whoever shares an op's result may write to it unseen.
        if memory and (memory.varies or (is_shared and not memory.is_outside)):
            self._refuse(
                f"reads a tensor's value into Python with {op}; choose with where(), or return the tensor"
                if op
                else "runs an op whose shape depends on a tensor's values, such as nonzero, an index with a mask "
                "or a size from a tensor; use where()"
            )
        self._fix([operand])

    def _fix(self, operands: list[Operand]) -> None:
        if self._on_fixing:
            self._on_fixing(
                [self._read(x) if x.storage in self._memories else self._outside(x) for x in operands]
            )

    def _refuse(self, what: str) -> NoReturn:
        self._refusal = OnnxExporterError(f"export: the model {what}")
        raise self._refusal

    def _varies(self, operand: Operand) -> bool:
        return operand.storage in self._memories and self._memories[operand.storage].varies

    def _outside(self, operand: Operand) -> Value:
        """The value of a tensor that no op of this call has made."""
        if operand.tensor.is_meta:
            return missing("a tensor that is sparse, or on the meta device", operand.dtype)
        if operand.has_new_storage or operand.is_number:
            return _snapshot(operand)
        value = Value(WEIGHT, dtype=operand.dtype, identity=identity(operand.tensor))
        value.data, value.varies = operand.tensor, identity(operand.tensor) in self._given
        return value

    def _memory(self, operand: Operand) -> Memory:
        if operand.tracked is not None and operand.tracked.is_leaf:
            self._gradients.setdefault(operand.id, (operand.tracked, operand.tracked.grad))
        if operand.storage not in self._memories:
            if operand.is_new and not operand.has_new_storage and not operand.is_number:
                self._refuse("uses a tensor that another thread made during the call")
            self._memories[operand.storage] = Memory(operand.place, self._outside(operand), self._outside)
        return self._memories[operand.storage]

    def _read(self, operand: Operand) -> Value:
        return self._memory(operand).read(operand)

    def _add_view(self, call: Call, source: Operand, view: Operand) -> None:
        whole, part = source.place, view.place

        def make(value: Value) -> Value:
            kind = call.fields["kind"]
            return VIEWS[kind](call._replace(inputs=[value])) if kind in VIEWS else whole.read(value, part)

        self._memory(source).add_view(view, source, make)

    def _set(self, operand: Operand, value: Value) -> None:
        if operand.storage in self._memories:
            self._memories[operand.storage].write(operand.place, value, operand.id)
        else:
            self._memories[operand.storage] = Memory(operand.place, value)

    def _set_all(self, name: str, outputs: list[Any], values: Sequence[Value | None]) -> None:
        for i, output in enumerate(outputs):
            if output:
                value = values[i] if i < len(values) else None
                self._set(output, cast(value, output.dtype) if value else missing(name, output.dtype))
