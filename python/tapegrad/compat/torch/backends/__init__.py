"""The switches beyond those of tapegrad.backends. They can be set and read back, and change nothing."""

import contextlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import tapegrad as tg
from tapegrad.compat import _idle

__all__ = ["fp32_precision"]


def _absent(**settings: Any) -> SimpleNamespace:
    return SimpleNamespace(
        **{"is_available": _idle.never, "is_built": _idle.never, "flags": _idle.scope} | settings
    )


@contextlib.contextmanager
def _cudnn_flags(*others: Any, allow_tf32: bool | None = None, **more: Any) -> Iterator[None]:
    switch = tg.backends.cudnn.conv
    outer = switch.allow_tf32
    switch.allow_tf32 = outer if allow_tf32 is None else allow_tf32
    try:
        yield
    finally:
        switch.allow_tf32 = outer


def _attention_switch(kernel: str) -> dict[str, Any]:
    state = {"enabled": True}
    return {
        f"enable_{kernel}_sdp": lambda enabled: state.update(enabled=enabled),
        f"{kernel}_sdp_enabled": lambda: state["enabled"],
    }


fp32_precision = "none"

vars(tg.backends.cuda.matmul).update(
    allow_fp16_accumulation=False,
    allow_fp16_reduced_precision_reduction=True,
    allow_bf16_reduced_precision_reduction=True,
)
cuda = _absent(
    is_built=tg.cuda.is_available,
    sdp_kernel=_idle.scope,
    is_flash_attention_available=_idle.never,
    **_attention_switch("flash"),
    **_attention_switch("mem_efficient"),
    **_attention_switch("math"),
    **_attention_switch("cudnn"),
)
cudnn = _absent(
    version=_idle.nothing,
    enabled=True,
    benchmark=False,
    benchmark_limit=None,
    deterministic=False,
    flags=_cudnn_flags,
    rnn=SimpleNamespace(fp32_precision="ieee"),
)
mkldnn = _absent(enabled=True, deterministic=False)
mkl = _absent()
mps = _absent()
nnpack = _absent()
openmp = _absent()
opt_einsum = _absent(enabled=False)
mha = SimpleNamespace(get_fastpath_enabled=_idle.never, set_fastpath_enabled=_idle.nothing)
