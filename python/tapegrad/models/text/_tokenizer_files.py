"""Building a published tokenizer from all of its files, to the ids that transformers gives."""

import contextlib
import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .. import _files, _hub
from .._files import CONFIG_FILE, GENERATION_FILE, Files, ModelError

_SPACE_MARK = "\u2581"
_ROLES = tuple(f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask"))
_TOKEN_OPTIONS = ("single_word", "lstrip", "rstrip", "normalized", "special")
# What a tokenizer's class takes where its files are silent.
_USUAL_TOKENS = {
    "GPT2Tokenizer": dict.fromkeys(_ROLES[:3], "<|endoftext|>"),
    "LlamaTokenizer": {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"},
    "Qwen2Tokenizer": dict.fromkeys(("eos_token", "unk_token", "pad_token"), "<|endoftext|>"),
}
_USUAL_CLASSES = {"gpt2": "GPT2Tokenizer", "qwen2": "Qwen2Tokenizer", "qwen3": "Qwen2Tokenizer"}
# How Qwen's tokenizer.json cuts a text into words. Its vocab.json and merges.txt do not say.
_QWEN_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class Built(NamedTuple):
    tokenizer: Any  # of the tokenizers package
    opening: list[int]  # the ids that go before each text
    starts: list[int]  # those that may stand for an empty prompt
    ends: list[int]  # those that end a text; the first is the one to write
    named: dict[str, str]  # the special tokens by role, such as "bos_token"
    chat_templates: dict[str, str]  # by name
    for_chat: Callable[[], Any]  # makes the tokenizer of a chat template's text


@contextlib.contextmanager
def faults_as(start: str) -> Iterator[None]:
    """Makes a ModelError of what the tokenizers package raises for a bad file: a bare Exception, or Rust's panic."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ not in ("Exception", "PanicException"):
            raise
        raise ModelError(f"{start}: {error}") from error


def has_vocabulary(files: Files) -> bool:
    return bool(files.keys() & {"tokenizer.json", "vocab.json", "tokenizer.model"})


def _check_merges(text: str) -> str:
    """tokenizers cuts the prefix off each merge's second part unseen, and aborts the process if that splits a character."""
    model = json.loads(text)["model"] if re.search(r'"continuing_subword_prefix"\s*:\s*"[^"]', text) else {}
    prefix = model.get("continuing_subword_prefix") or ""
    for merge in model.get("merges", ()):
        second = merge.rpartition(" ")[2] if isinstance(merge, str) else "".join(merge[1:])
        if not second.startswith(prefix):
            raise ValueError(f"the merge {merge!r} does not continue a word with the prefix {prefix!r}")
    return text


def _read_vocabulary(package: Any, folder: Path, files: Files) -> Any:
    whole = files.get("tokenizer.json")
    if whole is None and not files.keys() >= {"vocab.json", "merges.txt"}:
        raise ModelError(f"{folder} has no tokenizer.json, nor vocab.json with merges.txt")
    path = (whole or files["merges.txt"]).path
    with _files.loading(path), faults_as(f"cannot load {path}"):
        if whole is not None:
            return package.Tokenizer.from_str(_check_merges(whole.text()))
        lines = files["merges.txt"].text().splitlines()
        if not lines:
            raise ValueError("it is empty")
        merges = [tuple(line.split()) for line in lines if line.strip() and not line.startswith("#version")]
        tokenizer = package.Tokenizer(package.models.BPE(files["vocab.json"].json(), merges))
    tokenizer.pre_tokenizer = package.pre_tokenizers.ByteLevel()
    tokenizer.decoder = package.decoders.ByteLevel()
    return tokenizer


def _settings(files: Files) -> dict[str, Any]:
    """Newer folders say everything in tokenizer_config.json, and older ones have two more files."""
    settings = _files.settings(files, "tokenizer_config.json")
    if "added_tokens_decoder" in settings:
        return settings
    settings |= _files.settings(files, "special_tokens_map.json")
    special = set(map(_content, _special_tokens(settings)))
    added = _files.settings(files, "added_tokens.json").items()
    listed = {number: {"content": text, "special": text in special} for text, number in added}
    return settings | {"added_tokens": listed}


def _content(token: Any) -> str:
    return str(token["content"] if isinstance(token, dict) else token)


def _special_tokens(settings: dict[str, Any]) -> Iterator[Any]:
    """In the order in which those that the vocabulary lacks get their ids."""
    others = (name for name in settings if name.endswith("_token") and name not in _ROLES)
    yield from (
        token for token in map(settings.get, [*_ROLES, *others]) if token and isinstance(token, str | dict)
    )
    further = settings.get("extra_special_tokens") or settings.get("additional_special_tokens") or []
    yield from further.values() if isinstance(further, dict) else further


def _add_tokens(package: Any, tokenizer: Any, settings: dict[str, Any]) -> None:
    def add(token: Any, **fixed: bool) -> None:
        options = {
            name: token[name] for name in _TOKEN_OPTIONS if isinstance(token, dict) and name in token
        } | fixed
        options.setdefault("normalized", not options.get("special"))
        waiting.append(package.AddedToken(_content(token), **options))
        known.add(_content(token))

    known = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    waiting: list[Any] = []
    listed = settings.get("added_tokens_decoder") or settings.get("added_tokens") or {}
    if not isinstance(listed, dict):
        raise ValueError(
            f"its added tokens are a {type(listed).__name__}, and not an object with their ids as keys"
        )
    for number in sorted(listed, key=int):
        if "added_tokens_decoder" in settings or _content(listed[number]) not in known:
            add(listed[number])
    for token in _special_tokens(settings):
        if _content(token) not in known:
            add(token, special=True)
    tokenizer.add_tokens(waiting)


def _marks_spaces(tokenizer: Any) -> bool:
    """Whether it is of SentencePiece's kind. Some others name Llama's class too."""
    parts = filter(None, (tokenizer.normalizer, tokenizer.pre_tokenizer))
    return any(_SPACE_MARK in str(json.loads(part.__getstate__())) for part in parts)


def _follow_class(package: Any, tokenizer: Any, kind: str, settings: dict[str, Any]) -> None:
    """What the class decides over the files: how a text is cut into words, and whether a space goes in front."""
    wanted = settings.get("add_prefix_space")
    if kind == "GPT2Tokenizer" and isinstance(tokenizer.pre_tokenizer, package.pre_tokenizers.ByteLevel):
        tokenizer.pre_tokenizer.add_prefix_space = bool(wanted)
    elif kind == "Qwen2Tokenizer":
        cutters = package.pre_tokenizers
        words = cutters.Split(package.Regex(_QWEN_WORDS), "isolated")
        tokenizer.normalizer = package.normalizers.NFC()
        tokenizer.pre_tokenizer = cutters.Sequence([words, cutters.ByteLevel(bool(wanted), use_regex=False)])
    elif kind == "LlamaTokenizer" and _marks_spaces(tokenizer):
        # "first" marks only the start of the text, and "always" what follows a special token too.
        scheme = "never" if wanted is False else "always" if settings.get("legacy") else "first"
        tokenizer.normalizer = package.normalizers.Sequence([])
        tokenizer.pre_tokenizer = package.pre_tokenizers.Metaspace(_SPACE_MARK, scheme, split=False)
        decoders = package.decoders
        steps = [decoders.Replace(_SPACE_MARK, " "), decoders.ByteFallback(), decoders.Fuse()]
        tokenizer.decoder = decoders.Sequence(
            steps if wanted is False else [*steps, decoders.Strip(" ", 1, 0)]
        )


def _named_id(tokenizer: Any, settings: dict[str, Any], role: str) -> list[int]:
    number = tokenizer.token_to_id(_content(settings[role])) if settings.get(role) else None
    return [] if number is None else [number]


def _role_ids(tokenizer: Any, files: Files, role: str, named: list[int], usual: list[int]) -> list[int]:
    """Those of the first config that has any. Its default may be an ordinary token, which comes after `named`."""
    for name in filter(files.__contains__, (GENERATION_FILE, CONFIG_FILE)):
        with _files.loading(files[name].path):
            given = files[name].json().get(f"{role}_id")
            listed = [] if given is None else given if isinstance(given, list) else [given]
            ids = [
                int(number) for number in listed if 0 <= number < 1 << 32 and tokenizer.id_to_token(number)
            ]
        if ids:
            is_ordinary = not tokenizer.get_added_tokens_decoder().keys() & ids
            return named + ids if is_ordinary else ids
    return named or usual


def _chat_templates(files: Files, settings: dict[str, Any]) -> dict[str, str]:
    """Files of their own come before tokenizer_config.json, which has one template or a list of named ones."""
    own = {
        Path(name).stem: file.text().replace("\r\n", "\n")
        for name, file in files.items()
        if name.endswith(".jinja")
    }
    given = settings.get("chat_template") or {}
    if own:
        return {"default" if name == "chat_template" else name: source for name, source in own.items()}
    if isinstance(given, list):
        given = {entry["name"]: entry["template"] for entry in given}
    return {
        name: str(source)
        for name, source in (given if isinstance(given, dict) else {"default": given}).items()
    }


def _for_chat(tokenizer: Any, kind: str, settings: dict[str, Any]) -> Any:
    """transformers 5 cuts words in GPT-2's way for this class, whatever tokenizer.json says.

    A tuned model must get the same ids there as here. Plain text keeps to the file, as the model's pre-training did.
    """
    package = _hub.import_extra("tokenizers", "a chat template")
    cutter = package.pre_tokenizers.ByteLevel
    if kind != "GPT2Tokenizer" or isinstance(tokenizer.pre_tokenizer, cutter):
        return tokenizer
    other = package.Tokenizer.from_str(tokenizer.to_str())
    other.pre_tokenizer = cutter(bool(settings.get("add_prefix_space")))
    other.encode_special_tokens = tokenizer.encode_special_tokens
    return other


def build(folder: Path, files: Files) -> Built:
    package = _hub.import_extra("tokenizers", "a published model's tokenizer")
    tokenizer, config = _read_vocabulary(package, folder, files), _files.settings(files, CONFIG_FILE)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    with _files.loading(folder / "tokenizer_config.json"):
        given, is_whole = _settings(files), "tokenizer.json" in files
        named_kind = given.get("tokenizer_class") or config.get("tokenizer_class")
        kind = str(named_kind or _USUAL_CLASSES.get(config.get("model_type", ""))).removesuffix("Fast")
        if not is_whole and kind != "Qwen2Tokenizer":
            kind = "GPT2Tokenizer"
        usual = _USUAL_TOKENS.get(kind, {})
        if is_whole and not named_kind:  # no file asks for them
            usual = {role: text for role, text in usual.items() if tokenizer.token_to_id(text) is not None}
        settings = usual | given
        _follow_class(package, tokenizer, kind, settings)
        _add_tokens(package, tokenizer, settings)
        tokenizer.encode_special_tokens = bool(settings.get("split_special_tokens"))
        tokens = {role: token for role, token in settings.items() if role.endswith("_token")}
        named = {role: _content(token) for role, token in tokens.items() if isinstance(token, str | dict)}
        templates = _chat_templates(files, settings)
        starts, ends = (
            _role_ids(
                tokenizer,
                files,
                role,
                _named_id(tokenizer, given, role),
                _named_id(tokenizer, settings, role),
            )
            for role in _ROLES[:2]
        )
    if is_whole:  # then its own template decides
        probe = tokenizer.encode("a")
        opening = probe.ids[: len(list(itertools.takewhile(bool, probe.special_tokens_mask)))]
    else:
        opening = _named_id(tokenizer, settings, "bos_token") if settings.get("add_bos_token") else []
    for_chat = functools.partial(_for_chat, tokenizer, kind, settings)
    return Built(tokenizer, opening, starts, ends, named, templates, for_chat)
