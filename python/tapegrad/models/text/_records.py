"""The documents in a file of records: the "text" field of each, in JSON Lines, JSON or a table."""

import csv
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

FIELD = "text"
_DELIMITERS = ",\t;|"
_LINES_BEFORE_HEADER = 10
_LONGEST_CELL = (1 << 31) - 1
_SURROGATE = re.compile("[\ud800-\udfff]")
_ARRAY_START = re.compile(r'\s*\[\s*\{\s*"')
_WAY_OUT = f'call the one to learn "{FIELD}", or give the file the suffix .txt to learn it as it is'

Reader = Callable[[Iterator[str]], Iterator[str]]  # from a file's lines to its documents


class RecordError(ValueError):
    """A part of a file, such as "line 3", cannot be used."""

    def __init__(self, place: str, fault: str) -> None:
        super().__init__(place, fault)
        self.place, self.fault = place, fault


def _is_field(name: str) -> bool:
    return name.strip().lower() == FIELD


def _listed(names: Iterable[str]) -> str:
    return (
        ", ".join(json.dumps(name[:40], ensure_ascii=False) for name in itertools.islice(names, 8)) or "none"
    )


def _parsed(source: str, first_line: int) -> Any:
    try:
        return json.loads(source, strict=False)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}"
        raise RecordError(place, f"is not JSON ({error.msg}, column {error.colno})") from error
    except RecursionError as error:
        raise RecordError(f"line {first_line}", "is nested too deeply") from error


def _text_of(record: Any, place: str) -> str:
    if isinstance(record, dict):
        name = FIELD if FIELD in record else next(filter(_is_field, record), None)
        if name is None:
            raise RecordError(place, f'has no "{FIELD}" field; it has {_listed(record)}; {_WAY_OUT}')
        record = record[name]
    if record is None or record != record:
        return ""
    if not isinstance(record, str):
        raise RecordError(place, f'has a "{FIELD}" that is not a string but {json.dumps(record)[:40]}')
    if not record.isascii() and (half := _SURROGATE.search(record)):
        raise RecordError(place, f"has half of a surrogate pair, \\u{ord(half[0]):04x}")
    return record.replace("\r\n", "\n").replace("\r", "\n")


def _json_lines(lines: Iterator[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            record, place = _parsed(line.rstrip("\n"), number), f"line {number}"
            if not isinstance(record, dict):
                raise RecordError(
                    place, f'is not an object with a "{FIELD}" field; JSON Lines has one object on each line'
                )
            yield _text_of(record, place)


def _object_in(line: str) -> dict[str, Any] | None:
    try:
        return dict(_parsed(line, 1)) if line.lstrip().startswith("{") else None
    except RecordError:
        return None


def _json(lines: Iterator[str]) -> Iterator[str]:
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
    value = _parsed("".join([*start, *lines]), 1)
    for number, record in enumerate(value if isinstance(value, list) else [value], 1):
        yield _text_of(record, f"record {number}")


def _header(lines: list[str], usual: str) -> tuple[int, str, list[str]]:
    """The number of the line that names the columns, its delimiter and the names. Titles may stand above it."""
    for number, line in enumerate(lines, 1):
        for delimiter in usual + _DELIMITERS:
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if sum(map(_is_field, names)) > 1:
                raise RecordError(f"line {number}", f'names two columns "{FIELD}"')
            if any(map(_is_field, names)):
                # A row with as many cells as one above it is data, in which the word happens to stand alone.
                above = csv.reader(lines[: number - 1], delimiter=delimiter)
                if all(sum(map(bool, row)) < max(len(names), 2) for row in above):
                    return number, delimiter, names
    number, line = next((number, line) for number, line in enumerate(lines, 1) if line.strip())
    names = max((next(csv.reader([line], delimiter=mark)) for mark in usual + _DELIMITERS), key=len)
    raise RecordError(f"line {number}", f'names no column "{FIELD}"; it has {_listed(names)}; {_WAY_OUT}')


def _table(lines: Iterator[str], usual_delimiter: str) -> Iterator[str]:
    csv.field_size_limit(_LONGEST_CELL)  # the default is less than a chapter
    start, filled = [], 0
    while filled < _LINES_BEFORE_HEADER and (line := next(lines, None)) is not None:
        start.append(line)
        filled += bool(line.strip())
    if not filled:
        return
    above, delimiter, names = _header(start, usual_delimiter)
    column = [*map(_is_field, names)].index(True)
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
        if len(row) <= column or "".join(row[len(names) :]).strip():
            raise RecordError(
                place,
                f"has {len(row)} cells under a header of {len(names)}; "
                f"put quotes around a text that holds {delimiter!r} or a line break",
            )
        yield row[column]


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
    return _json if _ARRAY_START.match(start) or (FIELD in record if record else is_cut_short) else None
