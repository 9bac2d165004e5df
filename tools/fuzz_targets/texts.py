"""What a model learns from: prose, and records as JSON Lines, JSON or a table."""

import contextlib
import functools
import gzip
import json
from pathlib import Path

import chat_data
from tapegrad import models

from . import trees
from .target import Target

SUFFIXES = (".txt", ".jsonl", ".json", ".csv", ".tsv", "")
ENCODINGS = (None, "latin-1", "utf-16", "shift_jis")
RECORDS = (
    {"text": "a dög\r\n"},
    {"prompt": "a", "completion": "b, c", "system": "d"},
    {"instruction": "a", "input": "b", "output": 3},
    {"prompt": chat_data.turns("a"), "completion": [{"role": "assistant", "content": [{"text": "b"}]}]},
    {"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b", "weight": 1}]},
    {"messages": [*chat_data.turns("a", "b", "c"), {"role": "ai", "tool_calls": [{"f": 1}]}], "tools": [{}]},
)
TABLES = (
    'A title\n\ntext,n\n"a, ""b""\nc",1\n',
    "prompt; completion\na; b\n",
    "messages\ttools\n[{'role': 'user', 'content': 'a'}, {'role': 'bot', 'content': 'b'}]\t[]\n",
)


@functools.cache
def _template() -> models.ChatTemplate:
    chat_data.write_model("model")
    return models.ChatTemplate(models.load_tokenizer("model"))


def _read(name: str, contents: bytes, encoding: str | None = None) -> None:
    """As a command does: once for the kinds of records, once as text, and once as examples."""
    Path(name).write_bytes(contents)
    text = models.Text(name, encoding=encoding)
    kinds = text.kinds()
    models.CharacterTokenizer(text)
    if kinds - {"text"}:
        models.Examples(_template().encode_examples(text.conversations(), 64, lambda *_: None), 300)


def _read_bytes(data: bytes) -> None:
    """The first two bytes choose the suffix and the encoding."""
    if len(data) >= 2:
        _read(f"data{SUFFIXES[data[0] % len(SUFFIXES)]}", data[2:], ENCODINGS[data[1] % len(ENCODINGS)])


def _files() -> list[bytes]:
    prose = "a dög\r\nb"
    files = [
        (".txt", data) for data in (prose.encode(), prose.encode("utf-16"), gzip.compress(prose.encode()))
    ]
    files += [(suffix, f"{json.dumps(record)}\n".encode()) for record in RECORDS for suffix in (".jsonl", "")]
    files += [(suffix, json.dumps(RECORDS[1:3], indent=1).encode()) for suffix in (".json", "")]
    files += [(suffix, table.encode()) for table in TABLES for suffix in (".csv", ".tsv")]
    return [bytes([SUFFIXES.index(suffix), 0]) + data for suffix, data in files]


def _read_records(data: bytes) -> None:
    record = trees.parsed(data).get("record")
    with contextlib.suppress(models.TextError):
        _read("data.json", json.dumps([record], indent=1).encode())
    _read("data.jsonl", json.dumps(record).encode())


def _records() -> list[bytes]:
    return [json.dumps({"record": record}).encode() for record in RECORDS]


_target = functools.partial(Target, refusals=(models.TextError,), code="tapegrad/models/text/", longest=2000)
TARGETS = {
    "text": _target(_read_bytes, seeds=_files),
    "records": _target(_read_records, seeds=_records, tree_keys="record"),
}
