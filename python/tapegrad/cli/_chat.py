"""tapegrad chat"""

import argparse
import contextlib
import importlib
import sys
from collections.abc import Iterator

from tapegrad import models

from . import _flags, _generate, _sampling
from ._flags import CommandError
from ._progress import say

_GREETING = "Ctrl-C stops an answer, /clear starts again, and /exit or Ctrl-D ends."
_SHARE_FOR_THE_ANSWER = (
    4  # old turns are dropped until the answer has its length, or a quarter of the context
)


def add_flags(parser: argparse.ArgumentParser) -> None:
    _generate.add_model_flags(parser)
    _flags.add(parser, "--system", str, None, "the system message (default: what the model's template has)")
    _sampling.add_flags(parser, temperature=0)


class Chat:
    """A conversation. Its cache holds what the model has read, so a turn costs only its own tokens."""

    def __init__(self, model: models.Decoder, arguments: argparse.Namespace) -> None:
        self._model, self._tokenizer = model, models.load_tokenizer(model)
        if not isinstance(self._tokenizer, models.SubwordTokenizer):
            raise CommandError("a model of characters cannot chat; use tapegrad generate")
        self._template = models.ChatTemplate(self._tokenizer)
        # As in transformers, a model that does not ask to be sampled gives its likeliest answer.
        settings = {"do_sample": False} | (model.origin.generation_settings() if model.origin else {})
        self._options = _sampling.options(arguments, settings)
        self._count, self._stops = self._options.pop("max_new_tokens"), self._options.pop("stop_strings", ())
        self._system = [] if arguments.system is None else [{"role": "system", "content": arguments.system}]
        self.turns: list[dict[str, str]] = []
        self._cache = models.KVCache()

    def _prompt(self, message: str) -> list[int]:
        """Adds the message, and drops the oldest turns that do not fit."""
        turns, context = [*self.turns, {"role": "user", "content": message}], self._model.config.context
        room = context - min(self._count, context // _SHARE_FOR_THE_ANSWER)
        for first in range(0, len(turns), 2):
            ids = self._template.encode(self._system + turns[first:], add_generation_prompt=True)
            if len(ids) <= room:
                break
        if not ids:
            raise models.ModelError("the model's chat template makes no token of the messages")
        if len(ids) > context:
            raise models.TextError(f"the message makes {len(ids)} tokens, and the model takes {context}")
        _generate.check_vocabulary(self._model, self._tokenizer, ids)
        if first:
            say("The context is full, so the model no longer sees the oldest turns.")
        self.turns = turns[first:]
        return ids

    def answer(self, message: str) -> None:
        """Prints the answer as it is drawn. What has come of it stays in the conversation, however it ends."""
        ids, ends, drawn = self._prompt(message), self._template.end_tokens, 0
        reply = {"role": "assistant", "content": ""}
        self.turns.append(reply)

        def tokens() -> Iterator[int]:
            nonlocal drawn
            for token in models.generate(
                self._model, ids, self._count, end_tokens=ends, cache=self._cache, **self._options
            ):
                drawn += 1
                yield token

        try:
            for piece in _sampling.until(self._tokenizer.decode_stream(tokens()), self._stops):
                text = piece if reply["content"] else piece.lstrip(" ")  # the template puts that space back
                reply["content"] += text
                print(text, end="", flush=True)
        finally:
            print(flush=True)
        if drawn == self._count:
            say(f"The answer was cut at {drawn} tokens; --tokens allows more.")


def _talk(chat: Chat) -> None:
    with contextlib.suppress(ImportError):
        importlib.import_module("readline")  # gives `input` editing and a history
    say(_GREETING)
    while True:
        try:
            message = input("> ").strip()
        except EOFError:
            print()
            return
        if message == "/exit":
            return
        if message == "/clear":
            chat.turns.clear()
        elif message:
            try:
                chat.answer(message)
            except KeyboardInterrupt:
                continue
            except models.TextError as error:
                say(f"tapegrad: {error}")


def _piped() -> str:
    try:
        message = "" if sys.stdin is None else sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CommandError(f"standard input is not UTF-8 text (at offset {error.start})") from error
    if not message.strip():
        raise CommandError("standard input holds no message")
    return message.replace("\r\n", "\n").strip("\n")


def run(arguments: argparse.Namespace) -> None:
    is_piped = sys.stdin is None or not sys.stdin.isatty()
    message = _piped() if is_piped else ""
    chat = Chat(_generate.load_model(arguments), arguments)
    if is_piped:
        chat.answer(message)
    else:
        _talk(chat)
