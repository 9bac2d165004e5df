"""The CPU's instruction set."""

import tapegrad as tg

__all__ = ["get_cpu_capability"]


def get_cpu_capability() -> str:
    text = str(tg.runtime_info()).upper()
    return next((name for name in ("AVX512", "AVX2") if name in text), "DEFAULT")
