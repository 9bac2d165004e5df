"""What `safetensors.torch` reads a file through."""

import os

import numpy as np

import tapegrad as tg

__all__ = ["UntypedStorage"]


class UntypedStorage:
    """A file's bytes, mapped into memory. A slice of it is a tensor."""

    _bytes: tg.Var

    @classmethod
    def from_file(
        cls, filename: str | os.PathLike[str], shared: bool = False, nbytes: int = 0
    ) -> "UntypedStorage":
        """Writes reach the file only if it is `shared`."""
        storage = cls()
        storage._bytes = tg.from_numpy(
            np.memmap(filename, np.uint8, "r+" if shared else "c", shape=(nbytes,))
        )
        return storage

    def untyped(self) -> "UntypedStorage":
        return self

    def __getitem__(self, part: slice) -> tg.Var:
        return self._bytes[part]
