"""A model's chat template: from messages to ids, and which of those ids are the answers."""

import datetime
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .. import _hub
from .._files import ModelError
from ._conversations import Conversation, Message
from ._text import TextError
from ._tokenizers import Ids, SubwordTokenizer, failures

_MARK = "\ue000\ue001"  # stands in for an answer; no template or text has these characters
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")
_REASONING = ("reasoning_content", "thinking", "reasoning")
_SAFE_JINJA = (3, 1, 6)  # a template can leave the sandbox of earlier ones

Example = tuple[Ids, NDArray[np.bool_]]  # the ids, and which of them to learn
_NOTHING: Example = np.zeros(0, np.int32), np.zeros(0, bool)


def _refuse(reason: str) -> NoReturn:
    raise ValueError(reason)


def _to_json(value: Any, ensure_ascii: bool = False, indent: int | None = None, **options: Any) -> str:
    """Jinja's own filter escapes for HTML, which templates do not expect."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **options)


def _compiled(source: str) -> Any:
    jinja = _hub.import_extra("jinja2", "a chat template")
    if tuple(map(int, re.findall(r"\d+", jinja.__version__)[:3])) < _SAFE_JINJA:
        raise ImportError(
            f"a chat template needs a newer jinja2 than {jinja.__version__}: pip install -U jinja2"
        )
    sandbox = _hub.import_extra("jinja2.sandbox", "a chat template").ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.filters["tojson"] = _to_json
    sandbox.globals["raise_exception"] = _refuse
    sandbox.globals["strftime_now"] = lambda form: datetime.datetime.now().strftime(form)
    # transformers' tag for answers adds nothing to the text, and the answers are found without it.
    source = _GENERATION_TAG.sub(lambda tag: f"{tag[1]}{'endif' if tag[2] else 'if true'}{tag[3]}", source)
    try:
        return sandbox.from_string(source)
    except (jinja.TemplateError, RecursionError, SyntaxError, ValueError) as error:  # it becomes Python
        raise ModelError(f"the model's chat template is not valid Jinja: {error}") from error


def _as_templates_read(message: Mapping[str, Any]) -> Message:
    """Without null fields, and with its reasoning under each name that templates look for."""
    kept = {name: value for name, value in message.items() if value is not None}
    for name in filter(kept.__contains__, _REASONING):
        return {"thinking": kept[name], **kept, "reasoning_content": kept[name]}
    return kept


def _shared(first: str, second: str) -> int:
    """How many characters both start with."""
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071 (these are texts, not paths)


class ChatTemplate:
    """The chat template that comes with a published tokenizer. It runs in Jinja's sandbox, and needs the `hub` extra.

    `end_tokens` end an answer: the tokenizer's, and the special token with which the template closes one.
    """

    def __init__(self, tokenizer: SubwordTokenizer) -> None:
        if not isinstance(tokenizer, SubwordTokenizer) or "default" not in tokenizer.chat_templates:
            raise ModelError("the model has no chat template; fine-tuning it on conversations gives it one")
        self._tokenizer, self._named_tokens = tokenizer._for_chat(), tokenizer._named_tokens
        sources = tokenizer.chat_templates.items()
        self._templates = {
            name: _compiled(source) for name, source in sources if name in ("default", "tool_use")
        }
        try:
            probe = self.render([{"role": "user", "content": "a"}, {"role": "assistant", "content": _MARK}])
        except TextError:  # it wants more, such as a system message
            probe = ""
        closing = tokenizer._plain_ids(probe.partition(_MARK)[2].lstrip())[:1]
        self.end_tokens = tokenizer.end_tokens | (tokenizer._added.keys() & closing)

    @staticmethod
    def plain_source(tokenizer: SubwordTokenizer, *, names_roles: bool = True) -> str:
        """A template for a model that has none: "User: ...", or the bare messages, with the end token after an answer."""
        if not tokenizer._ends:
            raise ModelError(
                "the model has neither a chat template nor an end token with which to close an answer"
            )
        opening, end = (_to_json(tokenizer.decode(ids)) for ids in (tokenizer._opening, tokenizer._ends[:1]))
        role, gap, cue = (
            ("{{ message.role | capitalize }}: ", r'"\n\n"', '"Assistant:"')
            if names_roles
            else ("", '""', '""')
        )
        return (
            f"{{{{ {opening} }}}}{{% for message in messages %}}{role}{{{{ message.content }}}}"
            f"{{{{ {end} if message.role == 'assistant' else {gap} }}}}{{% endfor %}}"
            f"{{{{ {cue} if add_generation_prompt else '' }}}}"
        )

    def render(
        self, messages: Sequence[Mapping[str, Any]], *, add_generation_prompt: bool = False, **variables: Any
    ) -> str:
        """The text of messages that have a "role" and a "content". `variables`, such as `tools`, go to the template."""
        given = {"tools": None, "documents": None, **self._named_tokens, **variables}
        uses_tools = given["tools"] is not None and "tool_use" in self._templates
        try:
            text: str = self._templates["tool_use" if uses_tools else "default"].render(
                given,
                messages=[*map(_as_templates_read, messages)],
                add_generation_prompt=add_generation_prompt,
            )
        except Exception as error:  # a template is a program, and can raise anything
            raise TextError(f"the model's chat template refuses the messages: {error}") from error
        return text

    def _encoding(self, text: str) -> Any:
        """Its `ids`, with the `offsets` of their characters."""
        try:
            with failures():
                return self._tokenizer.encode(text, add_special_tokens=False)
        except TypeError as error:  # as for half of a surrogate pair
            raise TextError("the messages are not valid Unicode") from error

    def encode(
        self, messages: Sequence[Mapping[str, Any]], *, add_generation_prompt: bool = False, **variables: Any
    ) -> list[int]:
        """The ids of what `render` gives, as transformers' `apply_chat_template` has them."""
        text = self.render(messages, add_generation_prompt=add_generation_prompt, **variables)
        return list(self._encoding(text).ids)

    def _span(self, conversation: Conversation, number: int, text: str) -> tuple[int, int]:
        """The characters of the whole text that one answer stands for.

        They are what changes when the answer is replaced. Comparing with the text of the earlier messages alone would
        not do, since templates move the system message and drop old reasoning as a conversation grows.
        """
        before, after, tools = (
            conversation.messages[:number],
            conversation.messages[number + 1 :],
            conversation.tools,
        )
        other = self.render([*before, {"role": "assistant", "content": _MARK}, *after], tools=tools)
        if other == text:
            return 0, 0
        start = _shared(text, other)
        end = len(text) - _shared(text[start:][::-1], other[start:][::-1])
        # What the template puts between its prompt and the answer, the model has to write too.
        prompt = self.render(before, add_generation_prompt=True, tools=tools) if before else text
        if text.startswith(prompt):
            return min(start, len(prompt)), end
        return start if prompt[-1:].isspace() else len(text[:start].rstrip()), end

    def _example(self, conversation: Conversation, context: int) -> Example:
        """All of its ids, with the answers marked as far as the context reaches."""
        text = self.render(conversation.messages, tools=conversation.tools)
        encoding = self._encoding(text)
        ids, (starts, ends) = np.array(encoding.ids, np.int32), np.array(encoding.offsets).reshape(-1, 2).T
        is_answer = np.zeros(len(ids), bool)
        for number in conversation.answers:
            start, end = self._span(conversation, number, text)
            if start == end:
                continue
            first, last = int(np.searchsorted(ends, start, "right")), int(np.searchsorted(starts, end))
            # The model must learn to stop, so the token that closes the answer counts, with any space before it.
            for place in range(last, len(ids)):
                if ids[place] in self.end_tokens:
                    last = place + 1
                if ids[place] in self.end_tokens or text[starts[place] : ends[place]].strip():
                    break
            is_answer[first:last] = True
            if last > context:
                break
        is_answer[:1] = False  # nothing predicts the first token
        return ids, is_answer

    def encode_examples(
        self, conversations: Iterable[Conversation], context: int, report: Callable[[str, str], object]
    ) -> Iterator[Example]:
        """For each conversation, its ids up to the last answer within `context` tokens, and which of them are answers.

        `report(what, place)` hears of each one that is cut or skipped, and why, or that has an empty prompt.
        """
        for conversation in conversations:
            try:
                ids, is_answer = self._example(conversation, context) if conversation.answers else _NOTHING
            except TextError as error:
                raise TextError(f"{conversation.place}: {error}") from error
            kept = np.flatnonzero(is_answer[:context])
            if not is_answer.any():
                report("skipped for having no answer", conversation.place)
            elif not kept.size:
                report(f"skipped for a prompt that fills the context of {context} tokens", conversation.place)
            else:
                if is_answer[context:].any():
                    report(f"cut at the context of {context} tokens", conversation.place)
                if any(m["role"] == "user" and not m.get("content") for m in conversation.messages):
                    report("kept with an empty prompt", conversation.place)
                yield ids[: kept[-1] + 1], is_answer[: kept[-1] + 1]
