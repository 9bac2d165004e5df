"""Tokenizers in the forms in which they are published, each with a text and the tokens that it must give."""

import json
import string
from pathlib import Path

import tokenizers
from tokenizers import decoders, normalizers

import tiny_models as tiny


def _write_json(folder, **files):
    for name, content in files.items():
        Path(folder, f"{name}.json").write_text(json.dumps(content))


def write_bytes(folder, *, is_whole=False, **files):
    """GPT-2's kind. Each keyword is a further JSON file."""
    tiny.write(folder, "gpt2")
    if not is_whole:
        Path(folder, "tokenizer.json").unlink()
        tiny.byte_tokenizer().model.save(str(folder))
    _write_json(folder, **files)


def write_pieces(folder, **settings):
    """Llama 2's kind, which spells what it lacks in bytes."""
    tiny.write(folder, "llama", bos_token_id=1, eos_token_id=2)
    pieces = [
        "<unk>",
        "<s>",
        "</s>",
        *map("<0x{:02X}>".format, range(256)),
        *"▁河流",
        "河流",
        *string.ascii_lowercase,
    ]
    model = tokenizers.models.BPE({p: n for n, p in enumerate(pieces)}, [("河", "流")], byte_fallback=True)
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.add_special_tokens(pieces[:3])
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    tokenizer.decoder = decoders.Sequence(steps)
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.save(str(Path(folder, "tokenizer.json")))
    _write_json(folder, tokenizer_config={"tokenizer_class": "LlamaTokenizerFast"} | settings)
    return tokenizer


SIZE = tiny.byte_tokenizer().get_vocab_size()
_LISTED = {"added_tokens_decoder": {SIZE: {"content": "<x>", "special": True, "lstrip": True}}}
# A writer with its options, a text, and its tokens: ids, or their names in the vocabulary.
CASES = {
    "added_tokens": (
        write_bytes,
        {"added_tokens": {"<y>": SIZE + 1, "<x>": SIZE}},
        "<y>a<x>",
        [SIZE + 1, "a", SIZE],
    ),
    "listed": (write_bytes, {"is_whole": True, "tokenizer_config": _LISTED}, "a <x>", ["a", SIZE]),
    "map": (
        write_bytes,
        {"special_tokens_map": {"pad_token": {"content": "<p>"}, "additional_special_tokens": ["<x>"]}},
        "<x><p>",
        [SIZE + 1, SIZE],
    ),
    "role": (write_bytes, {"tokenizer_config": {"image_token": "<x>"}}, "<x>", [SIZE]),
    "prefix": (write_bytes, {"tokenizer_config": {"add_prefix_space": True}}, "#", ["Ġ", "#"]),
    "whole prefix": (
        write_bytes,
        {"is_whole": True, "tokenizer_config": {"add_prefix_space": True}},
        "#",
        ["Ġ", "#"],
    ),
    "start": (write_bytes, {"tokenizer_config": {"add_bos_token": True}}, "a", [0, "a"]),
    "split": (
        write_bytes,
        {"tokenizer_config": {"split_special_tokens": True, "pad_token": "#!"}},
        "#!",
        ["#", "!"],
    ),
    "llama": (write_pieces, {}, "a</s>b", [1, "▁", "a", 2, "b"]),
    "legacy": (write_pieces, {"legacy": True}, "a</s>b", [1, "▁", "a", 2, "▁", "b"]),
    "no prefix": (write_pieces, {"add_prefix_space": False}, "a b", [1, "a", "▁", "b"]),
}


def write_case(folder, name):
    """Gives the text and its ids."""
    write, options, text, tokens = CASES[name]
    vocabulary = write(folder, **options) or tiny.byte_tokenizer()
    return text, [token if isinstance(token, int) else vocabulary.token_to_id(token) for token in tokens]
