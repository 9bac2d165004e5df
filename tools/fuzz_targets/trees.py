"""Changes JSON value by value, since a changed byte seldom leaves it valid."""

import json
import random
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

NUMBERS = (0, 1, -1, 2, 3, 7, 0.5, 2.0, 1e-320, 1e30, 1e308, 10**6, 2**31, 2**32, 2**63, 10**400)
OTHERS = (
    None,
    True,
    False,
    float("nan"),
    float("inf"),
    "",
    " ",
    "1",
    "\0",
    "\ud800",
    "é" * 300,
    [],
    {},
    [[]],
)


def words_in(paths: Iterable[str]) -> list[str]:
    """The names that these source files have in quotes, among which are the keys that a reader looks for."""
    return sorted({word for path in paths for word in re.findall(r'"([\w.-]+)"', Path(path).read_text())})


def _new_value(chance: random.Random, words: list[str]) -> Any:
    kind = chance.choices([NUMBERS, OTHERS, words, list, dict], [4, 4, 3, 1, 1])[0]
    if kind is list:
        return [_new_value(chance, words)]
    return {chance.choice(words): _new_value(chance, words)} if kind is dict else chance.choice(kind)


def _spliced(text: str, chance: random.Random, words: list[str]) -> str:
    """With a short piece replaced by nothing, by another piece, by a word or by a character."""
    start, other = (chance.randint(0, len(text)) for _ in range(2))
    piece = chance.choice(["", text[other : other + 20], chance.choice(words), chr(chance.randrange(300))])
    return text[:start] + piece + text[start + chance.choice([0, 1, 10]) :]


def _changed(value: Any, chance: random.Random, words: list[str]) -> Any:
    """A copy in which one value is replaced, removed, repeated or added."""
    if isinstance(value, str) and chance.random() < (0.9 if len(value) > 30 else 0.2):
        return _spliced(value, chance, words)
    if not isinstance(value, dict | list) or not value or chance.random() < 0.1:
        return _new_value(chance, words)
    is_list = isinstance(value, list)
    items = dict(enumerate(value)) if is_list else dict(value)
    key, action = chance.choice(list(items)), chance.random()
    if action < 0.1:
        del items[key]
    elif action < 0.35:
        items[chance.choice(words)] = items[key] if is_list else _new_value(chance, words)
    else:
        items[key] = _changed(items[key], chance, words)
    return list(items.values()) if is_list else items


def mutated(keys: str, words: list[str], data: bytes, longest: int, seed: int) -> bytes:
    """The JSON object in `data`, with a change below one of the keys that match."""
    try:
        tree, chance = json.loads(data), random.Random(seed)
        key = chance.choice([key for key in tree if re.search(keys, key)])
        changed = json.dumps(tree | {key: _changed(tree[key], chance, words)}).encode()
    except (ValueError, TypeError, IndexError):  # libFuzzer makes some inputs of its own
        return data
    return changed if len(changed) <= longest else data


def parsed(data: bytes) -> dict[str, Any]:
    """An input as its object, which is empty if it is none."""
    try:
        return dict(json.loads(data))
    except (ValueError, TypeError):
        return {}
