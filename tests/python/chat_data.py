"""Chat templates with the habits of published ones, and tiny models that have them."""

import json
from pathlib import Path

import tiny_models as tiny

TEMPLATES = {
    "tags": (
        "{% for m in messages %}{% if loop.first and m.role != 'system' %}<|s|>system\nbe kind<|e|>\n{% endif %}"
        "<|s|>{{ m.role }}\n{{ m.content }}{{ m.tool_calls | tojson if m.tool_calls }}<|e|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|s|>assistant\n{% endif %}"
    ),
    # The system message moves to the last question, and answers are trimmed.
    "moving": (
        "{{ bos_token }}{% set last = messages | selectattr('role', 'eq', 'user') | list | last %}\n"
        "{% for m in messages %}\n  {% if m.role == 'system' %}{% continue %}{% elif m.role == 'user' %}"
        "[Q] {{ messages[0].content + ' ' if m is sameas last and messages[0].role == 'system' }}{{ m.content }} [A]"
        "{% elif m.role == 'assistant' %} {% generation %}{{ m.content | trim }} {{ eos_token }}{% endgeneration %}"
        "{% else %}{{ raise_exception('no role ' + m.role) }}{% endif %}\n{% endfor %}"
    ),
    # Only the last answer keeps its reasoning, and has an empty one if it brings none.
    "thinking": (
        "{% for m in messages %}<|s|>{{ m.role }}\n"
        "{% if loop.last and m.role == 'assistant' %}<think>{{ m.reasoning_content }}</think>{% endif %}"
        "{{ m.content }}<|e|>\n{% endfor %}{% if add_generation_prompt %}<|s|>assistant\n{% endif %}"
    ),
}


def write_model(folder, template="tags", family="llama", context=256):
    """With `template` None it has none."""
    tiny.write(folder, family, max_position_embeddings=context)
    settings = {"bos_token": tiny.END, "eos_token": tiny.END, "additional_special_tokens": ["<|s|>", "<|e|>"]}
    settings |= {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "chat_template": TEMPLATES.get(template, template),
    }
    Path(folder, "tokenizer_config.json").write_text(json.dumps(settings))


def turns(*contents, system=None):
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(contents)]
    return messages if system is None else [{"role": "system", "content": system}, *messages]


def write_lines(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
