"""What a record holds: a "text", or an example of what to answer, in one of the usual shapes."""

import ast
import contextlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

TEXT = "text"
# The fields that make a record an example. The first shape that a record has is the one that counts.
SHAPES = (("messages",), ("conversations",), ("prompt", "completion"), ("instruction", "output"))
WANTED = 'name its fields "text", or "messages", or "prompt" and "completion", or "instruction" and "output"'
FIELDS = {TEXT, "input", "system", "history", "tools", *itertools.chain(*SHAPES)}
_ALIASES = {"human": "user"} | dict.fromkeys(
    ["gpt", "chatgpt", "bing", "bard", "ai", "bot", "model"], "assistant"
)
_ROLES = ("system", "developer", "user", "assistant", "tool", "function", "ipython")
_SURROGATE = re.compile("[\ud800-\udfff]")

Message = dict[str, Any]


class RecordError(ValueError):
    """A part of a file, such as "line 3", cannot be used."""

    def __init__(self, place: str, fault: str) -> None:
        super().__init__(place, fault)
        self.place, self.fault = place, fault


class Conversation(NamedTuple):
    """One example. `answers` are the numbers of the messages to learn, and `place` says where it was read."""

    messages: list[Message]
    answers: list[int]
    tools: list[Any] | None = None
    place: str = "an example"


def field_name(name: str) -> str:
    return name.strip().lower()


def shape_of(names: Iterable[str]) -> tuple[str, ...] | None:
    present = set(names)
    return next((shape for shape in SHAPES if present.issuperset(shape)), None)


def listed(names: Iterable[str]) -> str:
    return (
        ", ".join(json.dumps(name[:40], ensure_ascii=False) for name in itertools.islice(names, 8)) or "none"
    )


def _is_missing(value: Any) -> bool:
    return value is None or value != value  # pandas writes an empty cell as NaN too


class Record:
    """The known fields of a JSON object or of a table's row. `kind` is one of those that `Text.kinds` lists."""

    def __init__(self, fields: Mapping[str, Any], place: str) -> None:
        self.place = place
        self._fields = {field_name(name): value for name, value in fields.items()} | dict(fields)
        # Tables that were joined leave the other shape's cells empty.
        filled = (name for name, value in self._fields.items() if value and not _is_missing(value))
        self.shape = shape_of(filled) or shape_of(self._fields)
        if self.shape is None and TEXT not in self._fields:
            raise RecordError(
                place,
                f'has no "{TEXT}" field; it has {listed(fields)}; {WANTED}, '
                "or give the file the suffix .txt to learn it as it is",
            )

    @property
    def kind(self) -> str:
        if TEXT in self._fields:
            return TEXT if self.shape is None else "both"
        is_plain = not isinstance(self._fields.get("prompt"), list) and not any(
            map(self._fields.get, ("system", "history"))
        )
        return "pair" if self.shape == ("prompt", "completion") and is_plain else "chat"

    def _string(self, value: Any, name: str) -> str:
        if _is_missing(value):
            return ""
        if type(value) in (int, float) and name != TEXT:  # the answer to a sum
            return str(value)
        if not isinstance(value, str):
            raise RecordError(
                self.place, f'has a "{name}" that is not a string but {json.dumps(value, default=repr)[:40]}'
            )
        if not value.isascii() and (half := _SURROGATE.search(value)):
            raise RecordError(self.place, f"has half of a surrogate pair, \\u{ord(half[0]):04x}")
        return value

    def _field(self, name: str) -> str:
        return self._string(self._fields.get(name), name)

    def _list(self, name: str) -> list[Any]:
        """A table's cell spells a list as JSON, or as Python or NumPy do if pandas wrote it."""
        value, fault = self._fields.get(name), ""
        if _is_missing(value) or value == "":
            return []
        if isinstance(value, str):
            try:
                value = json.loads(value.strip(), strict=False)
            except (ValueError, RecursionError) as error:
                fault = (
                    f" ({error.msg}, at character {error.pos + 1})"
                    if isinstance(error, json.JSONDecodeError)
                    else ""
                )
        if isinstance(value, str):
            with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                value = ast.literal_eval(value.strip().replace("}\n {", "}, {"))
        if not isinstance(value, list):
            raise RecordError(
                self.place, f'has a "{name}" that is not a JSON list but {repr(value)[:40]}{fault}'
            )
        return value

    def _content(self, content: Any) -> str:
        if not isinstance(content, list):
            return self._string(content, "content")
        parts: list[Any] = [part.get(TEXT) if isinstance(part, dict) else part for part in content]
        if not all(isinstance(part, str) for part in parts):
            raise RecordError(self.place, 'has a "content" with a part that is not text')
        return self._string("".join(parts), "content")

    def _message(self, given: Any) -> Message:
        if not isinstance(given, dict):
            raise RecordError(self.place, f"has a message that is not an object but {repr(given)[:40]}")
        # ShareGPT's files say "from" and "value".
        names = {"from": "role", "value": "content"}
        message = {names.get(key := field_name(str(name)), key): value for name, value in given.items()}
        if "role" not in message or not message.keys() & {"content", "tool_calls"}:
            raise RecordError(
                self.place, f'has a message without "role" and "content"; it has {listed(message)}'
            )
        role = field_name(self._string(message["role"], "role"))
        if (role := _ALIASES.get(role, role)) not in _ROLES:
            raise RecordError(self.place, f'has the role "{role[:40]}"; the roles are {", ".join(_ROLES)}')
        kept = {name: value for name, value in message.items() if value is not None}
        return kept | {"role": role, "content": self._content(message.get("content"))}

    def _turns(self, name: str, role: str) -> list[Message]:
        """A prompt or a completion is a string, or a list of messages."""
        if isinstance(self._fields[name], list):
            return [*map(self._message, self._fields[name])]
        return [{"role": role, "content": self._field(name)}]

    def _history(self) -> Iterator[Message]:
        """The earlier turns, each a message or a pair of a question and its answer."""
        for turn in self._list("history"):
            if isinstance(turn, list | tuple) and len(turn) == 2:
                for role, content in zip(("user", "assistant"), turn, strict=True):
                    yield {"role": role, "content": self._string(content, "history")}
            else:
                yield self._message(turn)

    def conversation(self) -> Conversation:
        if self.shape is None:
            raise RecordError(self.place, "is a text, among examples with answers")
        if len(self.shape) == 1:
            given, learnt = [], [*map(self._message, self._list(self.shape[0]))]
        else:
            given, learnt = self._turns(self.shape[0], "user"), self._turns(self.shape[1], "assistant")
            if given and self._field("input").strip():
                given[-1]["content"] = "\n\n".join(filter(None, (given[-1]["content"], self._field("input"))))
            given[:0] = self._history()
        if (system := self._field("system")) and all(m["role"] != "system" for m in given + learnt):
            given.insert(0, {"role": "system", "content": system})
        answers = [
            number
            for number, message in enumerate(learnt, len(given))
            if message["role"] == "assistant"
            and message.get("weight") != 0
            and (message["content"].strip() or message.get("tool_calls"))
        ]
        return Conversation(given + learnt, answers, self._list("tools") or None, self.place)

    def text(self) -> str:
        """Its "text", or else what the example's messages say, each on a new line."""
        if TEXT in self._fields:
            text = self._field(TEXT)
        else:
            text = "\n".join(filter(None, (message["content"] for message in self.conversation().messages)))
        return text.replace("\r\n", "\n").replace("\r", "\n")
