"""Counts the multiplications and additions of a program's products, as Lightning's summary of a model does."""

import collections
import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from tapegrad import Tensor, nn
from tapegrad.overrides import TorchFunctionMode

__all__ = ["FlopCounterMode"]


def _product(out: Tensor, left: Tensor, *_: Any) -> int:
    return out.numel() * left.shape[-1]


def _attention(out: Tensor, query: Tensor, key: Tensor, *_: Any) -> int:
    return math.prod(out.shape[:-1]) * key.shape[-2] * (query.shape[-1] + out.shape[-1])


def _attention_layer(out: Tensor, query: Tensor, key: Tensor, value: Tensor, *_: Any) -> int:
    return (2 * query.numel() + key.numel() + value.numel()) * out.shape[-1] + 2 * out.numel() * len(key)


# A function's name -> its multiply-adds, from its result and its tensors.
_COUNTS: dict[str, Callable[..., int]] = {
    name: count
    for names, count in {
        "linear matmul __matmul__ mm bmm": _product,
        "addmm baddbmm": lambda out, added, *factors: _product(out, *factors),
        "conv1d conv2d conv3d": lambda out, x, weight, *_: out.numel() * math.prod(weight.shape[1:]),
        "conv_transpose1d conv_transpose2d conv_transpose3d": lambda out, x, weight, *_: (
            x.numel() * math.prod(weight.shape[1:])
        ),
        "scaled_dot_product_attention": _attention,
        "multi_head_attention_forward": _attention_layer,
    }.items()
    for name in names.split()
}


class FlopCounterMode(TorchFunctionMode):
    """A scope that counts linear layers, matrix products, convolutions and attention, by function and by module.

    Backward counts a product again for each factor that needs a gradient. Nothing else is counted, not even `einsum`
    or a recurrent layer. The scope finds the modules, so `mods` changes nothing. With `display`, its end prints those
    that are at most `depth` deep.
    """

    def __init__(self, mods: object = None, depth: int = 2, display: bool = True) -> None:
        self.depth, self.display = depth, display
        self.flop_counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        self._names: dict[nn.Module, str] = {}
        self._running: list[str] = []
        self._hooks = contextlib.ExitStack()

    def _enter_module(self, module: nn.Module, args: object) -> None:
        if module not in self._names:
            self._names.update(
                {child: name for name, child in module.named_modules(prefix=type(module).__name__)}
            )
        self._running.append(self._names[module])

    def _leave_module(self, *_: object) -> None:
        self._running.pop()

    def __enter__(self) -> "FlopCounterMode":
        self.flop_counts.clear()
        everywhere = nn.modules.module
        self._hooks.enter_context(everywhere.register_module_forward_pre_hook(self._enter_module))
        self._hooks.enter_context(
            everywhere.register_module_forward_hook(self._leave_module, always_call=True)
        )
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self._hooks.close()
        if self.display:
            print(self.get_table())

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if (name := getattr(func, "__name__", "")) not in _COUNTS or result is NotImplemented:
            return result
        tensors = [x for x in (*args, *(kwargs or {}).values()) if isinstance(x, Tensor)]
        out = result[0] if isinstance(result, tuple) else result
        flops, owners = 2 * _COUNTS[name](out, *tensors), {"Global", *self._running}

        def add(times: int) -> None:
            for owner in owners:
                self.flop_counts[owner][name] += times * flops

        add(1)
        if out.requires_grad:
            factors = tensors[1:] if name in ("addmm", "baddbmm") else tensors
            gradients = 2 if "attention" in name else sum(x.requires_grad for x in factors[:2])
            self._hooks.enter_context(out.register_hook(lambda _: add(gradients)))
        return result

    def get_total_flops(self) -> int:
        return sum(self.flop_counts["Global"].values())

    def get_flop_counts(self) -> dict[str, dict[str, int]]:
        """By module, as "Net.encoder.0" or "Global", and then by function."""
        return {owner: dict(counts) for owner, counts in self.flop_counts.items()}

    def get_table(self, depth: int | None = None) -> str:
        shown = (
            owner for owner in self.flop_counts if owner.count(".") < (self.depth if depth is None else depth)
        )
        return "\n".join(f"{sum(self.flop_counts[owner].values()):>20,}  {owner}" for owner in sorted(shown))
