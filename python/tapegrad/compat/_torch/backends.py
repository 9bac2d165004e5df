"""The switches of libraries that tapegrad does not use. They can be set and read back, and change nothing."""

from types import SimpleNamespace
from typing import Any

from . import _idle

__all__ = ["fp32_precision"]


def _absent(**settings: Any) -> SimpleNamespace:
    return SimpleNamespace(is_available=_idle.never, is_built=_idle.never, flags=_idle.scope, **settings)


def _attention_switch(kernel: str) -> dict[str, Any]:
    state = {"enabled": True}
    return {
        f"enable_{kernel}_sdp": lambda enabled: state.update(enabled=enabled),
        f"{kernel}_sdp_enabled": lambda: state["enabled"],
    }


fp32_precision = "none"

cuda = _absent(
    matmul=SimpleNamespace(
        allow_tf32=False,
        fp32_precision="none",
        allow_fp16_accumulation=False,
        allow_fp16_reduced_precision_reduction=True,
        allow_bf16_reduced_precision_reduction=True,
    ),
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
    allow_tf32=True,
    fp32_precision="none",
    conv=SimpleNamespace(fp32_precision="tf32"),
    rnn=SimpleNamespace(fp32_precision="tf32"),
)
mkldnn = _absent(enabled=True, deterministic=False)
mkl = _absent()
mps = _absent()
nnpack = _absent()
openmp = _absent()
opt_einsum = _absent(enabled=False)
mha = SimpleNamespace(get_fastpath_enabled=_idle.never, set_fastpath_enabled=_idle.nothing)
