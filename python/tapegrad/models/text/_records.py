"""The records in a file of JSON Lines, JSON or a table, each with the line on which it starts."""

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
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
_ARRAY_START = re.compile(r'\s*\[\s*\{\s*"')

Reader = Callable[[Iterator[str]], Iterator[Record]]  # from a file's lines


def _is_readable(names: Iterable[str]) -> bool:
    fields = [*map(field_name, names)]
    return TEXT in fields or shape_of(fields) is not None


def _parsed(source: str, first_line: int) -> Any:
    try:
        return json.loads(source, strict=False)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}"
        raise RecordError(place, f"is not JSON ({error.msg}, column {error.colno})") from error
    except RecursionError as error:
        raise RecordError(f"line {first_line}", "is nested too deeply") from error


def _json_lines(lines: Iterator[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            if not line.lstrip().startswith("{"):
                raise RecordError(
                    f"line {number}",
                    "is not an object; JSON Lines has one object on each line, and an array needs the suffix .json",
                )
            yield Record(_parsed(line.rstrip("\n"), number), f"line {number}")


def _object_in(line: str) -> dict[str, Any] | None:
    try:
        return dict(_parsed(line, 1)) if line.lstrip().startswith("{") else None
    except RecordError:
        return None


def _first_lines(source: str) -> Iterator[int]:
    """The line on which each item of a valid JSON array starts."""
    decoder, line, counted, end = json.JSONDecoder(strict=False), 1, 0, source.index("[") + 1
    while (gap := _BETWEEN_RECORDS.match(source, end)) and source[gap.end()] != "]":
        line, counted = line + source.count("\n", counted, gap.end()), gap.end()
        yield line
        end = decoder.raw_decode(source, counted)[1]


def _json(lines: Iterator[str]) -> Iterator[Record]:
    """An array of records or strings, or one record. Many programs give JSON Lines this suffix too."""
    start = []
    for line in lines:
        start.append(line)
        if line.strip():
            break
    else:
        return
    if _object_in(start[-1]) is not None:
        yield from _json_lines(itertools.chain(start, lines))
        return
    source = "".join([*start, *lines])
    value = _parsed(source, 1)
    items = (
        zip(value, _first_lines(source), strict=True) if isinstance(value, list) else [(value, len(start))]
    )
    for number, (item, first) in enumerate(items, 1):
        yield Record(item if isinstance(item, dict) else {TEXT: item}, f"line {first}, record {number}")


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
    **dict.fromkeys([".jsonl", ".ndjson", ".jsonlines"], _json_lines),
    ".json": _json,
    ".csv": lambda lines: _table(lines, ","),
    **dict.fromkeys([".tsv", ".tab"], lambda lines: _table(lines, "\t")),
}


def reader_by_start(start: str) -> Reader | None:
    """For a pipe or another file whose name does not tell: the reader of JSON, if it starts as records do."""
    line, ending, _ = start.lstrip().partition("\n")
    record = _object_in(line)
    is_cut_short = not ending and line.startswith('{"')
    return _json if _ARRAY_START.match(start) or (_is_readable(record) if record else is_cut_short) else None
