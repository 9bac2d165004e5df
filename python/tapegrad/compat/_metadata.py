"""What `importlib.metadata` says of `torch`, which is how libraries learn that it is there, and its version."""

import sys
from typing import Any

from .torch.torch_version import __version__

_FILES = {
    "METADATA": f"Metadata-Version: 2.1\nName: torch\nVersion: {__version__}\n"
    "Summary: tapegrad, standing in for PyTorch in this process\n",
    "top_level.txt": "torch\n",
}


def find_distributions(context: Any = None) -> list[Any]:
    """Answers only who asks for `torch` by name, so a list of what is installed stays true."""
    if context is None or (context.name or "").lower() != "torch" or context.path != sys.path:
        return []
    import importlib.metadata
    import pathlib

    class Distribution(importlib.metadata.Distribution):
        def read_text(self, filename: str) -> str | None:
            return _FILES.get(filename)

        def locate_file(self, path: Any) -> Any:
            return pathlib.Path(__file__).parent / path

    return [Distribution()]
