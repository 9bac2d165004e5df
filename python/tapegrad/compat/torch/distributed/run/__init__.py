"""The command `torchrun`."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

__all__ = ["main"]


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Becomes `tapegrad run` with torchrun's flags."""
    words = sys.argv[1:] if args is None else args
    flags = [] if set(words[:1]) & {"-h", "--help"} else ["--standalone"]
    os.execv(sys.executable, [sys.executable, "-m", "tapegrad", "run", *flags, *words])
