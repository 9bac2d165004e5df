"""The records in a file of JSON Lines, JSON or a table, each with the line on which it starts."""

import contextlib
import csv
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ._conversations import FIELDS, TEXT, WANTED, Record, RecordError, field_name, listed, shape_of

_DELIMITERS = ",\t;|"
_LINES_BEFORE_HEADER = 10
_LONGEST_CELL = (1 << 31) - 1
_DECODER = json.JSONDecoder(strict=False)
_VALUE_START = re.compile(r"[^\s,]")
_ARRAY_START = re.compile(r'\s*\[\s*\{\s*"')

Reader = Callable[[Iterator[str]], Iterator[Record]]  # from a file's lines


def _is_readable(names: Iterable[str]) -> bool:
    fields = [*map(field_name, names)]
    return TEXT in fields or shape_of(fields) is not None


def _object_in(line: str) -> dict[str, Any] | None:
    with contextlib.suppress(ValueError, RecursionError):
        return dict(_DECODER.decode(line)) if line.lstrip().startswith("{") else None
    return None


def _is_messages(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and {"role", "content"} <= first.keys() and not _is_readable(first)


def _record(value: Any, place: str) -> Record:
    if isinstance(value, dict):
        return Record(value, place)
    return Record({"messages" if _is_messages(value) else TEXT: value}, place)


class _Cursor:
    """Steps through JSON values that follow one another, and knows the line on which the next one starts."""

    def __init__(self, source: str, start: int, line: int) -> None:
        self._source, self.start, self.line = source, start, line
        self._move_to(start)

    def _move_to(self, end: int) -> None:
        found = _VALUE_START.search(self._source, end)
        start = found.start() if found else len(self._source)
        self.start, self.line = start, self.line + self._source.count("\n", self.start, start)

    def take(self) -> Any:
        try:
            value, end = _DECODER.raw_decode(self._source, self.start)
        except json.JSONDecodeError as error:
            line = self.line + self._source.count("\n", self.start, error.pos)
            is_inside = line > self.line and self._source[self.start] == "{"
            where = f", in the object that starts on line {self.line}" if is_inside else ""
            raise RecordError(
                f"line {line}", f"is not JSON ({error.msg}, column {error.colno}){where}"
            ) from error
        except RecursionError as error:
            raise RecordError(f"line {self.line}", "is nested too deeply") from error
        self._move_to(end)
        return value


def _records_in(source: str, line: int) -> Iterator[Record]:
    """Of the objects and arrays in a text that starts on that line."""
    values = _Cursor(source, 0, line)
    while values.start < len(source):
        start, line, value = values.start, values.line, values.take()
        if isinstance(value, list) and not _is_messages(value):
            items = _Cursor(source, start + 1, line)
            for number in range(1, len(value) + 1):
                place = f"line {items.line}, record {number}"
                yield _record(items.take(), place)
        elif isinstance(value, dict | list | str):
            yield _record(value, f"line {line}")
        else:
            raise RecordError(f"line {line}", f"is not an object but {json.dumps(value)[:40]}")


def _json(lines: Iterator[str]) -> Iterator[Record]:
    """JSON Lines is read a line at a time, and any other layout whole. Programs give both either suffix."""
    number, first = next(((n, line) for n, line in enumerate(lines, 1) if line.strip()), (1, ""))
    if _object_in(first) is None:
        yield from _records_in("".join([first, *lines]).rstrip(), number)
        return
    for later, line in enumerate(itertools.chain([first], lines), number):
        yield from _records_in(line.rstrip(), later)


def _header(lines: list[str], usual: str) -> tuple[int, str, list[str]]:
    """The number of the line that names the columns, its delimiter and the names. Titles may stand above it."""
    for number, line in enumerate(lines, 1):
        for delimiter in usual + _DELIMITERS:
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if _is_readable(names):
                fields = [*map(field_name, names)]
                for name in sorted(FIELDS):
                    if fields.count(name) > 1:
                        raise RecordError(f"line {number}", f'names two columns "{name}"')
                # A row with as many cells as one above it is data, in which the word happens to stand alone.
                above = csv.reader(lines[: number - 1], delimiter=delimiter)
                if all(sum(map(bool, row)) < max(len(names), 2) for row in above):
                    return number, delimiter, names
    number, line = next((number, line) for number, line in enumerate(lines, 1) if line.strip())
    names = max((next(csv.reader([line], delimiter=mark)) for mark in usual + _DELIMITERS), key=len)
    raise RecordError(
        f"line {number}",
        f'names no column "{TEXT}"; it has {listed(names)}; {WANTED}, or give the file the suffix .txt to learn it as it is',
    )


def _table(lines: Iterator[str], usual_delimiter: str) -> Iterator[Record]:
    csv.field_size_limit(_LONGEST_CELL)  # the default is less than a chapter
    start, filled = [], 0
    while filled < _LINES_BEFORE_HEADER and (line := next(lines, None)) is not None:
        start.append(line)
        filled += bool(line.strip())
    if not filled:
        return
    above, delimiter, names = _header(start, usual_delimiter)
    fields = [*map(field_name, names)]
    last_needed = max(map(fields.index, [TEXT] if TEXT in fields else shape_of(fields) or ()))
    is_padded = f"{delimiter} " in start[above - 1]
    rest = itertools.chain(start[above:], lines)
    rows = csv.reader(rest, delimiter=delimiter, skipinitialspace=is_padded, strict=True)
    while True:
        place = f"line {above + rows.line_num + 1}"
        try:
            row = next(rows, None)
        except csv.Error as error:
            raise RecordError(
                place, f"has a quote out of place ({error}); double those inside a cell"
            ) from error
        if row is None:
            return
        # Files that were joined repeat the header.
        if not "".join(row).strip() or [*map(str.strip, row)] == [*map(str.strip, names)]:
            continue
        if len(row) <= last_needed or "".join(row[len(names) :]).strip():
            raise RecordError(
                place,
                f"has {len(row)} cells under a header of {len(names)}; "
                f"put quotes around a text that holds {delimiter!r} or a line break",
            )
        yield Record(dict(zip(fields, row, strict=False)), place)


READERS: dict[str, Reader] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".jsonlines", ".json"], _json),
    ".csv": lambda lines: _table(lines, ","),
    **dict.fromkeys([".tsv", ".tab"], lambda lines: _table(lines, "\t")),
}


def reader_by_start(start: str) -> Reader | None:
    """For a pipe or another file whose name does not tell: the reader of JSON, if it starts as records do."""
    line, ending, _ = start.lstrip().partition("\n")
    record = _object_in(line)
    is_cut_short = not ending and line.startswith('{"')
    return _json if _ARRAY_START.match(start) or (_is_readable(record) if record else is_cut_short) else None


def suffix_by_start(start: str) -> str | None:
    """The suffix under which a file that starts like this would be read as records. One word is no header."""
    line = start.lstrip().partition("\n")[0]
    if any(
        len(shape_of(field_name(name.strip(' "')) for name in line.split(mark)) or ()) > 1
        for mark in _DELIMITERS
    ):
        return ".csv"
    return ".jsonl" if reader_by_start(start) else None
