"""Reading text as people save it, a piece at a time."""

import codecs
import contextlib
import gzip
import io
import itertools
import json
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, TextIO, TypeVar

from . import _records
from ._conversations import TEXT, Conversation, Record, RecordError

_PIECE_CHARACTERS = 1 << 20
_START_CHARACTERS = 1 << 13
_PROSE_SUFFIXES = (".txt", ".text", ".md", ".rst")
_RUN_FILES = (
    "checkpoint.safetensors",
    "model.safetensors",
    "model.safetensors.index.json",
    "adapter_config.json",
)
# Files that hold text in a form that is not read, and what to do about them.
_REFUSED_SUFFIXES = {
    f".{suffix}": advice
    for suffixes, advice in {
        "zip tar tgz bz2 xz zst lz4 7z rar": "an archive; unpack it",
        "pdf doc docx odt rtf epub pages ppt pptx ipynb": "a formatted document; export it as plain text",
        "xls xlsx ods numbers parquet arrow feather sqlite": "a binary table; export it as CSV or JSON Lines",
    }.items()
    for suffix in suffixes.split()
}

Document = Iterable[str]
_Source = Path | IO[bytes]
_Read = TypeVar("_Read")


class TextError(ValueError):
    """A text cannot be read, or cannot be used."""


def close_with(owner: object, file: IO[bytes]) -> IO[bytes]:
    """Makes a temporary file last as long as its owner."""

    def close() -> None:
        with contextlib.suppress(OSError):  # what a full disk refused is not needed any more
            file.close()

    weakref.finalize(owner, close)
    return file


def _codec(encoding: str) -> str:
    try:
        name = codecs.lookup(io.TextIOWrapper(io.BytesIO(), encoding).encoding).name
    except LookupError as error:
        raise TextError(f"{encoding!r} is not a text encoding") from error
    return f"{name}-le" if name in ("utf-16", "utf-32") else name  # with a mark, the mark decides


def _suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def _reader(name: str, start: str) -> _records.Reader | None:
    """None for prose."""
    if _suffix(name) in _PROSE_SUFFIXES:
        return None
    return _records.READERS.get(_suffix(name)) or _records.reader_by_start(start)


@contextlib.contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        raise TextError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from error


def _start(file: IO[bytes], count: int) -> bytes:
    file.seek(0)
    start = file.read(count)
    file.seek(0)
    return start


def _line_at(stream: TextIO, offset: int) -> int:
    stream.buffer.seek(0)
    sizes = (min(_PIECE_CHARACTERS, offset - start) for start in range(0, offset, _PIECE_CHARACTERS))
    pieces = codecs.iterdecode(map(stream.buffer.read, sizes), stream.encoding, "replace")
    return 1 + sum(piece.count("\n") for piece in pieces)


def _check_nul(text: str, line: int, name: str) -> None:
    if "\0" in text:
        line += text.count("\n", 0, text.index("\0"))
        raise TextError(
            f"{name} holds a NUL character on line {line}, so it is binary or damaged, "
            "or it is UTF-16 without a byte-order mark and needs --encoding"
        )


def _checked(stream: TextIO, parts: Iterable[str], name: str) -> Iterator[str]:
    """The lines or pieces of a stream, or a TextError that says why it is not text."""
    line = 1
    try:
        with _reading(name):
            for part in parts:
                _check_nul(part, line, name)
                line += part.count("\n")
                yield part.replace("\ufeff", "")  # files that were joined have marks in the middle too
    except UnicodeDecodeError as error:
        offset = stream.buffer.tell() - len(error.object) + error.start
        raise TextError(
            f"{name} is not {error.encoding} text (byte 0x{error.object[error.start]:02x} at offset {offset}), "
            f"on line {_line_at(stream, offset)}; name its encoding with --encoding, such as cp1252 for Excel's CSV"
        ) from error


class Text:
    """The documents in some files and folders, where "-" is standard input. It can be read any number of times.

    A file is one document. In JSON Lines, JSON, CSV and TSV, each record's "text" is one, or else what its messages say.
    A file may be compressed with gzip. Its encoding is what its byte-order mark says, or else `encoding`, or else
    UTF-8. Every line ending becomes "\\n". A folder gives its files in the order of their names, without hidden ones
    and the folders of runs and models. Its binary files are left out too, and listed in `skipped`.
    """

    def __init__(self, *sources: str | os.PathLike[str], encoding: str | None = None) -> None:
        self._codec = _codec(encoding or "utf-8")
        self.skipped: list[Path] = []
        self._files: list[tuple[str, _Source]] = []
        for source in sources:
            name = "standard input" if source == "-" else os.fspath(source)
            with _reading(name):
                self._add(name, None if source == "-" else Path(source))

    def _add(self, name: str, path: Path | None) -> None:
        if path is not None and path.is_dir():
            found = [(str(file), file) for file in self._walk(path)]
            if not found:
                raise TextError(f"the folder {name} holds no text files")
            self._files += found
        elif path is not None and path.is_file():
            if _suffix(name) in _REFUSED_SUFFIXES:
                raise TextError(f"{name} is {_REFUSED_SUFFIXES[_suffix(name)]}")
            self._files.append((name, path))
        elif path is None and sys.stdin is None:
            raise TextError("standard input is closed")
        else:  # a pipe can be read only once
            copy = close_with(self, tempfile.TemporaryFile())  # noqa: SIM115
            with contextlib.nullcontext(sys.stdin.buffer) if path is None else path.open("rb") as stream:
                shutil.copyfileobj(stream, copy)
            self._files.append((name, copy))

    def _walk(self, folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
        for path in sorted(folder.iterdir()):
            if path.name.startswith(".") or path.name in ("__MACOSX", "desktop.ini"):
                continue
            if path.is_dir():
                is_run = any((path / name).exists() for name in _RUN_FILES)
                if not is_run and path.resolve() not in above:
                    yield from self._walk(path, above | {folder.resolve()})
            elif path.is_file() and self._holds_text(path):
                yield path
            else:
                self.skipped.append(path)

    def _holds_text(self, path: Path) -> bool:
        suffix = _suffix(path.name)
        if suffix in _PROSE_SUFFIXES or suffix in _records.READERS:
            return True
        return suffix not in _REFUSED_SUFFIXES and "\0" not in self._glance(str(path), path)

    @contextlib.contextmanager
    def _open(self, name: str, source: _Source, errors: str = "strict") -> Iterator[io.TextIOWrapper]:
        with (
            _reading(name),
            source.open("rb") if isinstance(source, Path) else contextlib.nullcontext(source) as raw,
        ):
            file: Any = gzip.GzipFile(fileobj=raw, mode="rb") if _start(raw, 2) == b"\x1f\x8b" else raw
            marked = json.detect_encoding(_start(file, 4))
            codec = marked if marked in ("utf-8-sig", "utf-16", "utf-32") else self._codec
            stream = io.TextIOWrapper(file, codec, errors)
            try:
                yield stream
            finally:
                with contextlib.suppress(ValueError):
                    stream.detach()  # or it would close the copy of a pipe

    def _glance(self, name: str, source: _Source) -> str:
        with self._open(name, source, "replace") as stream:
            return stream.read(_START_CHARACTERS)

    def _items(self, name: str, source: _Source) -> Iterator[Record | Document]:
        start = self._glance(name, source)
        _check_nul(start, 1, name)
        reader = _reader(name, start)
        with self._open(name, source) as stream:
            if reader is not None:
                yield from reader(_checked(stream, iter(stream.readline, ""), name))
                return
            pieces = filter(None, _checked(stream, iter(lambda: stream.read(_PIECE_CHARACTERS), ""), name))
            if first := next(pieces, ""):
                yield itertools.chain([first], pieces)

    def _each(self, read: Callable[[str, Record | Document], _Read]) -> Iterator[_Read]:
        """What `read` makes of each record or file of prose, given the file's name."""
        for name, source in self._files:
            try:
                for item in self._items(name, source):
                    yield read(name, item)
            except RecordError as error:
                raise TextError(f"{error.place} of {name} {error.fault}") from error

    def __iter__(self) -> Iterator[Document]:
        """Each document that is not empty, as pieces. Finish one before taking the next."""
        documents = self._each(lambda _, item: [item.text()] if isinstance(item, Record) else item)
        return (document for document in documents if document != [""])

    def kinds(self) -> set[str]:
        """Of its records: "text", "pair" for a prompt and a completion, "chat", and "both" for a text beside either."""
        return set(self._each(lambda _, item: item.kind if isinstance(item, Record) else TEXT))

    def misnamed(self) -> Iterator[tuple[str, str]]:
        """The files that are read as prose but start as records do, each with the suffix that would read those."""
        for name, source in self._files:
            start = self._glance(name, source)
            if _reader(name, start) is None and (suffix := _records.suffix_by_start(start)):
                yield name, suffix

    def conversations(self) -> Iterator[Conversation]:
        """Each record as an example of what to answer. One that is only a text is an error."""

        def conversation(name: str, item: Record | Document) -> Conversation:
            if not isinstance(item, Record):
                raise TextError(f"{name} is a text, among examples with answers")
            return item.conversation()._replace(place=f"{item.place} of {name}")

        return self._each(conversation)


def joined(documents: Iterable[Document]) -> Iterator[str]:
    """The documents as long pieces of one text, in which each starts on a new line."""
    waiting, size, last = [], 0, "\n"
    for document in documents:
        if not last.endswith("\n"):
            waiting.append("\n")
            last = "\n"
        for last in filter(None, document):
            waiting.append(last)
            size += len(last)
            if size >= _PIECE_CHARACTERS:
                yield "".join(waiting)
                waiting, size = [], 0
    yield "".join(waiting)


def read_text(path: str | os.PathLike[str], encoding: str | None = None) -> str:
    """All of a `Text`, as one string."""
    return "".join(joined(Text(path, encoding=encoding)))
