"""Turning text into token ids and back."""

import functools
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tapegrad as tg
from tapegrad import Var

from .. import _files
from . import _tokenizer_files
from ._text import Document, TextError, joined

Ids = NDArray[np.int32]

_REPLACEMENT = "\ufffd"
# The tokenizers package takes some hundred bytes for each character that it is given at once.
_SEGMENT_CHARACTERS = 1 << 14
_BATCH_CHARACTERS = 1 << 18
_UP_TO_LAST_WORD = re.compile(r".*\w(?=[ \n])", re.DOTALL)
_OVERLAP = 128  # characters on each side of a cut that may decide the tokens there
_LONGEST_CHARACTER = 4  # bytes

# Some faults in a tokenizer's files show only on some texts.
failures = functools.partial(_tokenizer_files.faults_as, "the model's tokenizer has failed")


def _unknown(character: str) -> TextError:
    return TextError(f"the character {character!r} (U+{ord(character):04X}) is not in the model's vocabulary")


def _code_points(text: str) -> NDArray[Any]:
    if text.isascii():
        return np.frombuffer(text.encode("ascii"), np.uint8)
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


class CharacterTokenizer:
    """Gives each distinct character of a string or a `Text` an id, in the order of their code points."""

    end_tokens: frozenset[int] = frozenset()

    def __init__(self, text: str | Iterable[Document]) -> None:
        is_present = np.zeros(sys.maxunicode + 1, bool)
        for piece in [text] if isinstance(text, str) else joined(text):
            is_present[_code_points(piece)] = True
        points = np.flatnonzero(is_present)
        self.characters = "".join(map(chr, points))
        # By code point. The last entry serves all that lie beyond.
        self._ids = np.full(points.max(initial=0) + 2, -1, np.int32)
        self._ids[points] = np.arange(len(points))

    def __len__(self) -> int:
        return len(self.characters)

    def _encoded(self, text: str) -> Ids:
        ids: Ids = self._ids.take(_code_points(text), mode="clip")
        if ids.min(initial=0) < 0:
            raise _unknown(text[ids.argmin()])
        return ids

    def _character(self, number: int) -> str:
        if not 0 <= number < len(self.characters):
            raise IndexError(
                f"decode: the id {int(number)} is outside a vocabulary of {len(self.characters)}"
            )
        return self.characters[number]

    def encode(self, text: str) -> Var:
        """The ids, as a vector of int32."""
        return tg.from_numpy(self._encoded(text))

    def encode_prompt(self, text: str) -> list[int]:
        """The ids to start generating from. An empty prompt is the start of a line."""
        start = text or ("\n" if "\n" in self.characters else self.characters[0])
        return list(self._encoded(start).tolist())

    def encode_documents(self, documents: Iterable[Document]) -> Iterator[Ids]:
        """The ids of the documents, a piece at a time. Each document starts on a new line."""
        return map(self._encoded, joined(documents))

    def decode(self, ids: Iterable[int]) -> str:
        """The text that these ids stand for."""
        return "".join(map(self._character, ids))

    def decode_stream(self, ids: Iterable[int], prompt: Iterable[int] = ()) -> Iterator[str]:
        """The text of each id as it arrives. The prompt cannot change it."""
        return map(self._character, ids)


def _after(boundary: list[int], ids: list[int]) -> list[int]:
    """The ids after the special ones that go before them, unless they bring the last of those themselves."""
    return boundary[: -1 if ids[:1] == boundary[-1:] else None] + ids


class SubwordTokenizer:
    """The tokenizer in a published model's folder. `end_tokens` are the ids that end a text.

    `chat_templates` has the source of each by name, of which the usual is "default".
    `files` stand in for those of the folder, as `load_tokenizer` has them.
    """

    def __init__(self, folder: str | os.PathLike[str], *, files: _files.Files | None = None) -> None:
        with _tokenizer_files.faults_as(f"cannot load the tokenizer in {folder}"):
            built = _tokenizer_files.build(
                Path(folder), _files.read_small(Path(folder)) if files is None else files
            )
        self._tokenizer, self._opening, self._starts, self._ends = built[:4]
        self._named_tokens, self.chat_templates, self._for_chat = built[4:]
        self._size: int = max(self._tokenizer.get_vocab().values(), default=0) + 1
        if (largest := max([self._size - 1, *self._opening])) >= 1 << 31:
            raise _files.ModelError(
                f"cannot load the tokenizer in {folder}: its id {largest} is beyond int32"
            )
        self.end_tokens = frozenset(self._ends)
        self._added = {
            number: token.content for number, token in self._tokenizer.get_added_tokens_decoder().items()
        }
        # A decoder of bytes takes the letters of an added token such as "ø" for the bytes that they stand for elsewhere.
        self._misread = {
            number: text
            for number, text in self._added.items()
            if type(self._tokenizer.decoder).__name__ == "ByteLevel" and self._plain_text([number]) != text
        }

    def __len__(self) -> int:
        return self._size

    def _plain_ids(self, text: str) -> list[int]:
        with failures():
            return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _plain_text(self, ids: list[int]) -> str:
        with failures():
            return str(self._tokenizer.decode(ids, skip_special_tokens=False))

    def _knows(self, character: str) -> bool:
        """A vocabulary replaces what it lacks by its unknown token, or drops it, or drops some of its bytes."""
        if "\ud800" <= character <= "\udfff":
            return False
        ids = self._plain_ids(character)
        if not ids:
            return character.isspace()
        unknown = getattr(self._tokenizer.model, "unk_token", None)
        is_replaced = unknown is not None and self._tokenizer.token_to_id(unknown) in ids
        return not is_replaced and (character == _REPLACEMENT or _REPLACEMENT not in self.decode(ids))

    def encode(self, text: str) -> Var:
        """The ids, as a vector of int32, after the start token if the tokenizer adds one and the text does not spell it."""
        for character in itertools.filterfalse(self._knows, dict.fromkeys(text)):
            raise _unknown(character)
        return tg.tensor(_after(self._opening, self._plain_ids(text)), dtype=tg.int32, device="cpu")

    def encode_prompt(self, text: str) -> list[int]:
        """The ids to start generating from. An empty prompt is the start of a document."""
        ids = self.encode(text).tolist() or (self._starts + self._ends)[:1]
        if not ids:
            raise TextError("the model has no start token, so it needs a prompt")
        return list(ids)

    def _cut(self, text: str, limit: int) -> tuple[int, int] | None:
        """A place up to `limit` that no token spans, and the number of tokens in the overlap before it."""
        words = _UP_TO_LAST_WORD.match(text, limit - _SEGMENT_CHARACTERS // 2, limit)
        last = words.end() if words else limit
        for cut in range(last, last - _OVERLAP, -1):
            before = self._plain_ids(text[cut - _OVERLAP : cut])
            if self._plain_ids(text[cut - _OVERLAP : cut + _OVERLAP])[: len(before)] == before:
                return cut, len(before)
        return None

    def _segments(self, document: Document) -> Iterator[tuple[str, int]]:
        """Parts of the text, each with the number of its first ids that belong to the part before.

        They overlap, since some tokenizers mark the start of whatever they are given.
        """
        text, dropped, limit = "", 0, _SEGMENT_CHARACTERS
        for piece in document:
            text, start = text + piece, 0
            while limit + _OVERLAP < len(text):
                if (found := self._cut(text, limit)) is not None:
                    yield text[start : found[0]], dropped
                    start, dropped, limit = found[0] - _OVERLAP, found[1], found[0]
                limit += _SEGMENT_CHARACTERS
            text, limit = text[start:], limit - start
        # The end token follows anyway.
        ending = next((self._added[n] for n in self._ends[:1] if n in self._added), None)
        yield (
            text.rstrip().removesuffix(ending) if ending and text.rstrip().endswith(ending) else text,
            dropped,
        )

    def _parts(self, documents: Iterable[Document]) -> Iterator[tuple[list[int], str, int]]:
        """(ids that go first, a text to encode, how many of its ids to drop)"""
        boundary = self._opening
        for document in documents:
            for number, (segment, dropped) in enumerate(self._segments(document)):
                yield [] if number else boundary, segment, dropped
            boundary = self._ends[:1] + self._opening or self._plain_ids("\n")
        yield self._ends[:1], "", 0

    def encode_documents(self, documents: Iterable[Document]) -> Iterator[Ids]:
        """The ids of the documents, a piece at a time. Each document is followed by the end token."""
        parts = self._parts(documents)
        while True:
            batch, size = [], 0
            while size < _BATCH_CHARACTERS and (part := next(parts, None)):
                batch.append(part)
                size += len(part[1]) + 1
            if not batch:
                return
            with failures():
                encodings = self._tokenizer.encode_batch_fast(
                    [text for _, text, _ in batch], add_special_tokens=False
                )
            runs = (
                _after(first, found.ids[dropped:])
                for (first, _, dropped), found in zip(batch, encodings, strict=True)
            )
            yield np.fromiter(itertools.chain.from_iterable(runs), np.int32)

    def _is_letter(self, ids: list[int], place: int) -> bool:
        """Whether an added token stands for its own text there, and not for the byte that may share its id."""
        before, after = (
            ids[max(place - _LONGEST_CHARACTER, 0) : place],
            ids[place + 1 : place + _LONGEST_CHARACTER],
        )
        as_letter = self._plain_text(before) + self._plain_text(after)
        return as_letter.count(_REPLACEMENT) <= self._plain_text([*before, ids[place], *after]).count(
            _REPLACEMENT
        )

    def decode(self, ids: Iterable[int]) -> str:
        """The text that these ids stand for."""
        numbers, parts, start = [int(number) for number in ids], [], 0
        for place, number in enumerate(numbers):
            if number in self._misread and self._is_letter(numbers, place):
                parts += [self._plain_text(numbers[start:place]), self._misread[number]]
                start = place + 1
        return "".join([*parts, self._plain_text(numbers[start:])])

    def _added_text(self, shown: list[int], waiting: list[int]) -> str:
        """A token's text depends on what stands before it, so the latest text that was shown is decoded again."""
        before, whole = self.decode(shown), self.decode(shown + waiting)
        # One stray byte makes some decoders give up on all the bytes around it.
        return whole[len(before) :] if whole.startswith(before) else self.decode(waiting)

    def decode_stream(self, ids: Iterable[int], prompt: Iterable[int] = ()) -> Iterator[str]:
        """The text that the ids add to the prompt's, as they arrive. A character comes whole, once it has all its bytes."""
        shown, waiting = [int(number) for number in prompt], []
        for number in ids:
            waiting.append(int(number))
            added = self._added_text(shown, waiting)
            if added and not added.endswith(_REPLACEMENT) and waiting[-1] not in self._misread:
                yield added
                shown, waiting = waiting, []
        if waiting:  # what is left of a character is one mark, however many bytes it has
            yield re.sub(f"{_REPLACEMENT}+$", _REPLACEMENT, self._added_text(shown, waiting))


Tokenizer = CharacterTokenizer | SubwordTokenizer
