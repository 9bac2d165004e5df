"""Turning text into token ids and back."""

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

from . import _files, _hub
from ._files import ModelError
from ._text import Document, TextError, joined

Ids = NDArray[np.int32]

TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "tokenizer.model",
    "vocab.json",
    "merges.txt",
    "added_tokens.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "generation_config.json",
)
_REPLACEMENT = "\ufffd"
# The tokenizers package takes some hundred bytes for each character that it is given at once.
_SEGMENT_CHARACTERS = 1 << 14
_BATCH_CHARACTERS = 1 << 18
_UP_TO_LAST_WORD = re.compile(r".*\w(?=[ \n])", re.DOTALL)
_ANCHOR = "a"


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


def _segments(document: Document) -> Iterator[str]:
    """Cuts after a word and before a space or a line's end, which no token spans."""
    rest = ""
    for piece in document:
        text, start = rest + piece, 0
        while len(text) - start > _SEGMENT_CHARACTERS:
            words = _UP_TO_LAST_WORD.match(text, start, start + _SEGMENT_CHARACTERS)
            end = words.end() if words else start + _SEGMENT_CHARACTERS
            yield text[start:end]
            start = end
        rest = text[start:]
    yield rest


def _read_tokenizer(folder: Path) -> Any:
    package = _hub.import_extra("tokenizers", "a published model's tokenizer")
    whole, vocabulary, merges = (folder / name for name in ("tokenizer.json", "vocab.json", "merges.txt"))
    if not whole.exists() and not (vocabulary.exists() and merges.exists()):
        raise ModelError(f"{folder} has no tokenizer.json, nor vocab.json with merges.txt")
    try:
        if whole.exists():
            return package.Tokenizer.from_str(whole.read_text("utf-8-sig"))
        tokenizer = package.Tokenizer(package.models.BPE.from_file(str(vocabulary), str(merges)))
    except Exception as error:  # the package raises no narrower class
        raise ModelError(f"cannot load {whole if whole.exists() else vocabulary}: {error}") from error
    tokenizer.pre_tokenizer = package.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = package.decoders.ByteLevel()
    tokenizer.add_special_tokens(
        [name for name in ["<|endoftext|>"] if tokenizer.token_to_id(name) is not None]
    )
    return tokenizer


class SubwordTokenizer:
    """The tokenizer in a published model's folder. `end_tokens` are the ids that end a text."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder)
        self._tokenizer = _read_tokenizer(self._folder)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._size: int = max(self._tokenizer.get_vocab().values(), default=0) + 1
        self._ends, self._starts = self._special_ids("eos"), self._special_ids("bos")
        self.end_tokens = frozenset(self._ends)
        probe = self._tokenizer.encode(_ANCHOR)
        self._opening: list[int] = probe.ids[
            : len(list(itertools.takewhile(bool, probe.special_tokens_mask)))
        ]

    def _special_ids(self, role: str) -> list[int]:
        """From the first of the three configs that has them."""
        for name in ("generation_config.json", "config.json", "tokenizer_config.json"):
            path = self._folder / name
            config = _files.read_json(path) if path.exists() else {}
            with _files.loading(path):
                ids, token = config.get(f"{role}_token_id"), config.get(f"{role}_token")
                if ids is None and token:
                    ids = self._tokenizer.token_to_id(token if isinstance(token, str) else token["content"])
                listed = [] if ids is None else ids if isinstance(ids, list) else [ids]
                if known := [int(number) for number in listed if 0 <= number < self._size]:
                    return known
        return []

    def __len__(self) -> int:
        return self._size

    def _plain_ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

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
        """The ids, as a vector of int32, after the start token if the tokenizer adds one."""
        for character in itertools.filterfalse(self._knows, dict.fromkeys(text)):
            raise _unknown(character)
        return tg.tensor(self._opening + self._plain_ids(text), dtype=tg.int32, device="cpu")

    def encode_prompt(self, text: str) -> list[int]:
        """The ids to start generating from. An empty prompt is the start of a document."""
        ids = self.encode(text).tolist() or (self._starts + self._ends)[:1]
        if not ids:
            raise TextError("the model has no start token, so it needs a prompt")
        return list(ids)

    def _parts(self, documents: Iterable[Document]) -> Iterator[tuple[list[int], str, int]]:
        """(ids that go first, a text to encode, how many of its ids to drop)"""
        # Some tokenizers mark the start of whatever they are given, so a later segment follows a word of ours.
        anchor_size, boundary = len(self._plain_ids(_ANCHOR)), self._opening
        for document in documents:
            for number, segment in enumerate(_segments(document)):
                if number == 0:
                    yield boundary, segment, 0
                else:
                    yield ([], _ANCHOR + segment, anchor_size) if segment[0] in " \n" else ([], segment, 0)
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
            encodings = self._tokenizer.encode_batch_fast(
                [text for _, text, _ in batch], add_special_tokens=False
            )
            runs = (
                first + found.ids[dropped:]
                for (first, _, dropped), found in zip(batch, encodings, strict=True)
            )
            yield np.fromiter(itertools.chain.from_iterable(runs), np.int32)

    def decode(self, ids: Iterable[int]) -> str:
        """The text that these ids stand for."""
        return str(self._tokenizer.decode([int(number) for number in ids], skip_special_tokens=False))

    def decode_stream(self, ids: Iterable[int], prompt: Iterable[int] = ()) -> Iterator[str]:
        """The text that the ids add to the prompt's, as they arrive. A character comes whole, once it has all its bytes."""
        # A token's text depends on what stands before it, so the latest text that was shown is decoded again.
        shown, waiting = list(prompt), []
        for number in ids:
            waiting.append(number)
            added = self.decode(shown + waiting)[len(self.decode(shown)) :]
            if added and not added.endswith(_REPLACEMENT):
                yield added
                shown, waiting = waiting, []
        if waiting:
            yield self.decode(shown + waiting)[len(self.decode(shown)) :]


Tokenizer = CharacterTokenizer | SubwordTokenizer
