"""Token ids that live in a temporary file: one long sequence, or many examples."""

import itertools
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import tapegrad as tg
from tapegrad import Var

from ._text import TextError, close_with

_SPOOLED_BYTES = 32 << 20


def _checked(piece: ArrayLike, vocabulary_size: int) -> NDArray[Any]:
    ids = np.asarray(piece)
    if ids.ndim != 1 or (ids.size and ids.dtype.kind not in "iu"):
        raise TypeError(f"Corpus: expected vectors of integers, not {ids.dtype} of shape {ids.shape}")
    if ids.size and not 0 <= ids.min() <= ids.max() < vocabulary_size:
        stray = ids.min() if ids.min() < 0 else ids.max()
        raise TextError(f"the token {stray} is outside the model's vocabulary of {vocabulary_size}")
    return ids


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
            self._append(_checked(piece, vocabulary_size).astype(self._dtype).tobytes())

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


class Examples:
    """Sequences that are learnt one by one. Each is given as its ids and, for each id, whether it is part of an answer.

    `ChatTemplate.encode_examples` yields such pairs. They are kept as a `Corpus` is. `lengths` and `answer_lengths`
    count each one's tokens, and `checksum` tells these examples from others.
    """

    def __init__(self, examples: Iterable[tuple[ArrayLike, ArrayLike]], vocabulary_size: int) -> None:
        self.lengths: list[int] = []
        self.answer_lengths: list[int] = []

        def pieces() -> Iterator[ArrayLike]:
            for given, marks in examples:
                ids, is_answer = _checked(given, vocabulary_size), np.asarray(marks, bool)
                if is_answer.shape != ids.shape or not is_answer.any() or is_answer[0]:
                    raise TextError(
                        f"Examples: example {len(self)} needs a mark for each of its {len(ids)} ids, "
                        "and an answer that starts after the first"
                    )
                self.lengths.append(len(ids))
                self.answer_lengths.append(int(is_answer.sum()))
                yield 2 * ids.astype(np.int64) + is_answer  # the lowest bit is the mark

        self._corpus = Corpus(pieces(), 2 * vocabulary_size)
        self._starts = [0, *itertools.accumulate(self.lengths)]
        self.checksum = zlib.crc32(np.array(self.lengths, "<i8").tobytes(), self._corpus.checksum)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, number: int) -> tuple[Var, Var]:
        """The ids of one, and which of them are answers."""
        marked = self._corpus.windows([self._starts[range(len(self))[number]]], self.lengths[number])[0]
        return marked // 2, marked % 2 == 1
