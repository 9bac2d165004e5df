"""The data of `finetune` and `evaluate`: one long text, or examples whose answers count."""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from tapegrad import models

from . import _flags, _ranks, _setup
from ._flags import CommandError
from ._progress import progress_bar, say

EXAMPLE_CONTEXT = 1024
HELP = f"conversations, prompts with completions, or text: {_setup.TEXT_HELP}"


def add_flags(parser: argparse.ArgumentParser) -> None:
    _flags.add_switch(
        parser, "--answers-only", 'of a record that has both a "text" and an answer, take the answer'
    )


class Files:
    """Some files, which only rank 0 opens. `kinds` are those of their records."""

    def __init__(self, names: Sequence[str], arguments: argparse.Namespace) -> None:
        self.names = _setup.spelled(names)
        self.text: Any = _setup.read(lambda: _setup.open_text(names, arguments))
        self.kinds: set[str] = _ranks.first(lambda: self.text.kinds())
        for name, suffix in _ranks.first(lambda: [*self.text.misnamed()][:1]):
            say(f"Taking {name} as plain text; to read its records, give it a name that ends in {suffix}.")


class Encoder:
    """Turns files into ids in the way that suits the first ones. A model without a chat template may be given one."""

    def __init__(self, model: models.Decoder, first: Files, arguments: argparse.Namespace) -> None:
        self._model, self._tokenizer = model, models.load_tokenizer(model)
        self._template: models.ChatTemplate | None = None
        if not (arguments.answers_only or first.kinds & {"pair", "chat"}):
            if "both" in first.kinds:
                say('Taking all of each record\'s "text"; pass --answers-only to take its answer instead.')
        elif isinstance(self._tokenizer, models.CharacterTokenizer):
            if arguments.answers_only:
                raise CommandError("--answers-only needs a published model, and this one reads characters")
            say("A model of characters has no chat template, so the examples are taken as plain text.")
        else:
            if "default" not in self._tokenizer.chat_templates:
                self._add_template(self._tokenizer, names_roles=first.kinds != {"pair"})
            assert isinstance(self._tokenizer, models.SubwordTokenizer)
            self._template = models.ChatTemplate(self._tokenizer)

    def _add_template(self, tokenizer: models.SubwordTokenizer, *, names_roles: bool) -> None:
        assert self._model.origin is not None
        source = models.ChatTemplate.plain_source(tokenizer, names_roles=names_roles)
        self._model.origin = self._model.origin.with_chat_template(source)
        self._tokenizer = models.load_tokenizer(self._model)
        form = (
            'turns start with "User:" and "Assistant:"'
            if names_roles
            else "a completion follows its prompt directly"
        )
        say(f"The model has no chat template, so {form}.")

    @property
    def has_examples(self) -> bool:
        return self._template is not None

    def context(self, asked: int | None) -> int:
        """The most tokens of an example or a window, by the flag or else by default."""
        if asked and asked > self._model.config.context:
            raise CommandError(f"a context of {asked} is more than the model's {self._model.config.context}")
        return asked or min(EXAMPLE_CONTEXT, self._model.config.context)

    def encode(self, files: Files, context: int | None) -> models.Corpus | models.Examples:
        size, template, limit = self._model.config.vocabulary_size, self._template, self.context(context)
        if template is None:
            return _setup.encode(files.text, self._tokenizer, size)
        counts: Counter[str] = Counter()
        places: dict[str, str] = {}

        def report(what: str, place: str) -> None:
            counts[what] += 1
            places.setdefault(what, place)

        def encoded() -> Iterator[Any]:
            found = template.encode_examples(files.text.conversations(), limit, report)
            yield from progress_bar(iterable=found, desc="Reading", unit=" examples", delay=2)

        examples = models.Examples(_ranks.streamed(encoded), size)
        troubles = [
            f"{count:,} {'example' if count == 1 else 'examples'} {what} "
            f"({'' if count == 1 else 'the first is '}{places[what]})"
            for what, count in counts.items()
        ]
        if not examples:
            raise CommandError(f"{files.names} has no example left: {'; '.join(troubles)}")
        for trouble in troubles:
            say(f"{trouble}.")
        return examples
