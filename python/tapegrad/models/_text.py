"""Reading text as people save it, a piece at a time."""

import codecs
import contextlib
import gzip
import io
import itertools
import json
import os
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import IO, cast

_PIECE_BYTES = 1 << 20
_SPOOLED_BYTES = 32 << 20
_SNIFFED_BYTES = 8192
# UTF-32's mark starts with UTF-16's, so it has to be tried first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_GZIP_START = b"\x1f\x8b"
_MEDIA_STARTS = (b"%PDF", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"PK\3\4")
_RECORD_SUFFIXES = (".jsonl", ".ndjson", ".jsonlines")
_PROSE_SUFFIXES = (".txt", ".text", ".md", ".rst")
_RUN_FILES = ("checkpoint.safetensors", "model.safetensors")
_SURROGATE = re.compile("[\ud800-\udfff]")

Document = Iterable[str]


class TextError(ValueError):
    """A text cannot be read, or cannot be used."""


def temporary_file(owner: object) -> IO[bytes]:
    """A file that lasts as long as its owner. It stays in memory while it is small, and never has a name."""
    file = tempfile.SpooledTemporaryFile(_SPOOLED_BYTES)  # noqa: SIM115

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


def _marked_codec(start: bytes) -> str | None:
    return next((codec for mark, codec in _BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)


def _decoded(file: IO[bytes], name: str, default_codec: str) -> Iterator[str]:
    data = file.read(_PIECE_BYTES)
    codec = _marked_codec(data) or default_codec
    decoder = codecs.getincrementaldecoder(codec)()
    newlines = io.IncrementalNewlineDecoder(None, translate=True)

    def refusal(fault: str) -> TextError:
        return TextError(f"{name} is not {codec} text ({fault}); name its encoding with --encoding")

    while True:
        try:
            piece = decoder.decode(data, not data)
        except UnicodeDecodeError as error:
            offset = file.tell() - len(error.object) + error.start
            raise refusal(f"byte 0x{error.object[error.start]:02x} at offset {offset}") from error
        if "\0" in piece:
            width = len("\0\0".encode(codec)) - len("\0".encode(codec))
            offset = file.tell() - len(data) + data.find(bytes(width))
            raise refusal(
                f"byte 0x00 at offset {offset} is a NUL character, as in UTF-16 without a byte-order mark"
            )
        # Files that were joined have marks in the middle too.
        if piece := newlines.decode(piece.replace("\ufeff", ""), not data):
            yield piece
        if not data:
            return
        data = file.read(_PIECE_BYTES)


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    """Only a line feed ends a line: JSON strings may hold Unicode's other separators as they are."""
    unfinished: list[str] = []
    for piece in pieces:
        *whole, rest = piece.split("\n")
        if whole:
            whole[0], unfinished = "".join([*unfinished, whole[0]]), []
        yield from whole
        unfinished.append(rest)
    yield "".join(unfinished)


def _record_text(line: str) -> str:
    try:
        record = json.loads(line, strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(f"is not JSON ({error.msg}, column {error.colno})") from error
    except RecursionError as error:
        raise ValueError("is nested too deeply") from error
    if not isinstance(record, dict):
        raise ValueError('is not an object with a "text" field; JSON Lines has one object on each line')
    if "text" not in record:
        raise ValueError(
            f'has no "text" field; it has {", ".join(map(json.dumps, list(record)[:8])) or "none"}'
        )
    text = record["text"]
    if not isinstance(text, str):
        raise ValueError(f'has a "text" that is not a string but {json.dumps(text)[:40]}')
    if not text.isascii() and (half := _SURROGATE.search(text)):
        raise ValueError(f"has half of a surrogate pair, \\u{ord(half[0]):04x}")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _records(pieces: Iterable[str], name: str) -> Iterator[Document]:
    for number, line in enumerate(_lines(pieces), 1):
        try:
            text = _record_text(line) if line.strip() else ""
        except ValueError as error:
            raise TextError(f"line {number} of {name} {error}") from error
        if text:
            yield (text,)


def _starts_with_record(piece: str) -> bool:
    line, ending, _ = piece.lstrip().partition("\n")
    try:
        return line.startswith("{") and isinstance(json.loads(line, strict=False)["text"], str)
    except (ValueError, RecursionError):
        return not ending and '"text":' in line  # the line goes on in the next piece
    except KeyError:
        return False


def _suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


@contextlib.contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        raise TextError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from error


class Text:
    """The documents in some files and folders, where "-" is standard input. It can be read any number of times.

    A file is one document, or in JSON Lines one for each line's "text". It may be compressed with gzip. Its
    encoding is what its byte-order mark says, or else `encoding`, or else UTF-8. Every line ending becomes "\\n".
    A folder gives its files in the order of their names, without hidden ones and the folders of runs and
    models. Its binary files are left out too, and listed in `skipped`.
    """

    def __init__(self, *sources: str | os.PathLike[str], encoding: str | None = None) -> None:
        self._codec = _codec(encoding or "utf-8")
        self.skipped: list[Path] = []
        self._files: list[tuple[str, Path | IO[bytes]]] = []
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
            self._files.append((name, path))
        elif path is None and sys.stdin is None:
            raise TextError("standard input is closed")
        else:  # a pipe can be read only once
            copy = temporary_file(self)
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
        if _suffix(path.name) in _PROSE_SUFFIXES + _RECORD_SUFFIXES:
            return True
        with _reading(path), self._open(path) as file:
            start = file.read(_SNIFFED_BYTES)
        is_wide = (_marked_codec(start) or self._codec).startswith(("utf-16", "utf-32"))
        return not start.startswith(_MEDIA_STARTS) and (is_wide or b"\0" not in start)

    @contextlib.contextmanager
    def _open(self, source: Path | IO[bytes]) -> Iterator[IO[bytes]]:
        with source.open("rb") if isinstance(source, Path) else contextlib.nullcontext(source) as file:
            file.seek(0)
            is_compressed = file.read(2) == _GZIP_START
            file.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb")) if is_compressed else file

    def _pieces(self, name: str, source: Path | IO[bytes]) -> Generator[str, None, None]:
        with _reading(name), self._open(source) as file:
            yield from _decoded(file, name, self._codec)

    def __iter__(self) -> Iterator[Document]:
        """Each document that is not empty, as pieces. Finish one before taking the next."""
        for name, source in self._files:
            with contextlib.closing(self._pieces(name, source)) as rest:
                first, suffix = next(rest, ""), _suffix(name)
                pieces = itertools.chain([first], rest)
                if suffix in _RECORD_SUFFIXES or (
                    suffix not in _PROSE_SUFFIXES and _starts_with_record(first)
                ):
                    yield from _records(pieces, name)
                elif first:
                    yield pieces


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
            if size >= _PIECE_BYTES:
                yield "".join(waiting)
                waiting, size = [], 0
    yield "".join(waiting)


def read_text(path: str | os.PathLike[str], encoding: str | None = None) -> str:
    """All of a `Text`, as one string."""
    return "".join(joined(Text(path, encoding=encoding)))
