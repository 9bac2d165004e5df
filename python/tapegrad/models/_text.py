"""Reading text, and turning its characters into ids."""

import codecs
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import tapegrad as tg
from tapegrad import Var

# UTF-32's mark starts with UTF-16's, so it has to be tried first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class TextError(ValueError):
    """A text cannot be read, or cannot be used."""


def read_text(path: str | os.PathLike[str], encoding: str | None = None) -> str:
    """A file's text with every line ending as "\\n". It is UTF-8, unless a byte-order mark or `encoding` says otherwise."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise TextError(f"cannot read {path}: {error.strerror}") from error
    codec = encoding or next(
        (name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), "utf-8"
    )
    try:
        text = data.decode(codec)
    except LookupError as error:
        raise TextError(f"{codec!r} is not a text encoding") from error
    except UnicodeDecodeError as error:
        place = f"byte 0x{data[error.start]:02x} at offset {error.start}"
        raise TextError(f"{path} is not {codec} text ({place}); name its encoding with --encoding") from error
    if "\0" in text:
        raise TextError(
            f"{path} has NUL characters, so it is not {codec} text; name its encoding with --encoding"
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


class CharacterTokenizer:
    """Gives each distinct character of `text` an id, in the order of their code points."""

    def __init__(self, text: str) -> None:
        self.characters = "".join(sorted(set(text)))

    def __len__(self) -> int:
        return len(self.characters)

    def encode(self, text: str) -> Var:
        """The ids, as a vector of int32."""
        if unknown := set(text).difference(self.characters):
            first = min(unknown, key=text.index)
            raise TextError(f"the character {first!r} (U+{ord(first):04X}) is not in the model's vocabulary")
        return tg.from_numpy(
            np.searchsorted(_code_points(self.characters), _code_points(text)).astype(np.int32)
        )

    def decode(self, ids: Iterable[int]) -> str:
        """The text that these ids stand for."""
        return "".join(self.characters[number] for number in ids)
