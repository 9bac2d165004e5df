"""A long sequence of token ids that lives in a temporary file."""

import tempfile
import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

import tapegrad as tg
from tapegrad import Var

from ._text import TextError, close_with

_SPOOLED_BYTES = 32 << 20


class Corpus:
    """Token ids, given in pieces such as a tokenizer's `encode_documents` yields.

    Each takes 1, 2 or 4 bytes in a nameless file under TMPDIR, so a corpus may be larger than the memory.
    `checksum` tells one corpus from another.
    """

    def __init__(self, pieces: Iterable[ArrayLike], vocabulary_size: int) -> None:
        self._dtype = np.dtype(np.min_scalar_type(max(vocabulary_size - 1, 0)))
        self._file = close_with(self, tempfile.SpooledTemporaryFile(_SPOOLED_BYTES))  # noqa: SIM115
        self._length = self.checksum = 0
        for piece in pieces:
            ids = np.asarray(piece)
            if ids.ndim != 1 or (ids.size and ids.dtype.kind not in "iu"):
                raise TypeError(f"Corpus: expected vectors of integers, not {ids.dtype} of shape {ids.shape}")
            if ids.size and not 0 <= ids.min() <= ids.max() < vocabulary_size:
                stray = ids.min() if ids.min() < 0 else ids.max()
                raise TextError(f"the token {stray} is outside the model's vocabulary of {vocabulary_size}")
            self._append(ids.astype(self._dtype).tobytes())

    def _append(self, data: bytes) -> None:
        try:
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            place = tempfile.gettempdir()
            raise OSError(
                error.errno,
                f"cannot keep the tokens in {place}: {error.strerror}; set TMPDIR to another folder",
            ) from error
        self._length += len(data) // self._dtype.itemsize
        self.checksum = zlib.crc32(data, self.checksum)

    def __len__(self) -> int:
        return self._length

    def windows(self, starts: Iterable[int], length: int) -> Var:
        """The `length` ids from each start on, as int64 (starts, length)."""
        parts = []
        for start in starts:
            if not 0 <= start <= start + length <= len(self):
                raise IndexError(f"Corpus: {length} tokens from {start} on are not among its {len(self)}")
            self._file.seek(start * self._dtype.itemsize)
            parts.append(self._file.read(length * self._dtype.itemsize))
        return tg.from_numpy(np.frombuffer(b"".join(parts), self._dtype).astype(np.int64)).view(
            len(parts), length
        )
