import gzip
import io
import json
import os
import threading
import tracemalloc

import numpy as np
import pytest

from tapegrad import models

TEXT = "one dög\n\ntwo 🦊\u2028 foxes\n"
RECORDS = "".join(
    json.dumps({"id": 1, "text": text}, ensure_ascii=False) + "\n" for text in (TEXT, "", "b\r\nc")
)


def documents(*sources, **options):
    return ["".join(document) for document in models.Text(*sources, **options)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_marks_and_line_endings_across_pieces(tmp_path, monkeypatch, encoding, ending):
    monkeypatch.setattr("tapegrad.models._text._PIECE_BYTES", 5)
    for name, text in {"a.txt": TEXT, "a.jsonl": RECORDS + "\n"}.items():
        (tmp_path / name).write_bytes(("\ufeff" + text.replace("\n", ending)).encode(encoding))
    assert documents(tmp_path / "a.txt", tmp_path / "a.jsonl", encoding="cp1252") == [TEXT, TEXT, "b\nc"]


def test_a_folder_gives_its_texts_in_order(tmp_path):
    for name, data in {
        "b/deep.md": b"deep",
        "a.txt": b"first",
        "c.jsonl.gz": gzip.compress(b'{"text": "packed"}'),
        "d.py": "code".encode("utf-16"),
        "empty.txt": b"",
        "photo.png": b"\x89PNG\r\n",
        "program": b"\x7fELF\0\0",
        ".hidden": b"no",
        ".git/config": b"no",
        "run/checkpoint.safetensors": b"no",
        "run/metrics.jsonl": b'{"step": 1}',
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert models.read_text(tmp_path) == "first\ndeep\npacked\ncode"
    assert [path.name for path in models.Text(tmp_path).skipped] == ["photo.png", "program"]


def test_standard_input_and_pipes_can_be_read_twice(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(RECORDS.encode("utf-16"))))
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[b'{"not": "a record"}'])
    writer.start()
    text = models.Text("-", tmp_path / "pipe")
    writer.join()
    for _ in range(2):
        assert ["".join(document) for document in text] == [TEXT, "b\nc", '{"not": "a record"}']


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", b"a" * 3_000_000 + b"\xe9t", r"not utf-8 text \(byte 0xe9 at offset 3000000\).*--encoding"),
        ("a.txt", "aé".encode()[:-1], "byte 0xc3 at offset 1"),
        ("a.txt", "ab".encode("utf-16-le"), "byte 0x00 at offset 1.*--encoding"),
        ("a.txt", "ab".encode("utf-16")[:-1], r"not utf-16-le text \(byte 0x62 at offset 4"),
        ("a.txt.gz", gzip.compress(b"text")[:-9], "cannot read"),
        ("a.jsonl", b'{"text": "a"}\n\n{"text": "b"', "line 3 of .*a.jsonl is not JSON"),
        ("a.jsonl", b'{"prompt": "a", "reply": "b"}', 'line 1 .* no "text" field; it has "prompt", "reply"'),
        ("a.jsonl", b'{"text": null}', "not a string but null"),
        ("a.jsonl", b'[{"text": "a"}]', "one object on each line"),
        ("a.jsonl", b'{"text": "\\ud83e"}', "half of a surrogate pair"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_place(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(models.TextError, match=message):
        documents(tmp_path / name)


def test_a_large_text_is_never_held_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("tapegrad.models._text._PIECE_BYTES", 1 << 16)
    monkeypatch.setattr("tapegrad.models._text._SPOOLED_BYTES", 1 << 16)
    (tmp_path / "large.txt").write_text(TEXT * 800_000, "utf-8")
    tracemalloc.start()
    try:
        text = models.Text(tmp_path / "large.txt")
        tokenizer = models.CharacterTokenizer(text)
        corpus = models.Corpus(tokenizer.encode_documents(text), len(tokenizer))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 << 20 < len(corpus) / 4
    assert tokenizer.decode(corpus.windows([len(corpus) - len(TEXT)], len(TEXT))[0].tolist()) == TEXT


@pytest.mark.parametrize("size", [256, 257, 65537])
def test_a_corpus_holds_the_largest_id(size):
    corpus = models.Corpus([np.array([0, size - 1]), [], [1]], size)
    assert corpus.windows([1, 0], 2).tolist() == [[size - 1, 1], [0, size - 1]]
    with pytest.raises(IndexError, match="not among its 3"):
        corpus.windows([2], 2)
    with pytest.raises(models.TextError, match=f"token {size} is outside"):
        models.Corpus([[size]], size)
