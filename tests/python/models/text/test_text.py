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
    monkeypatch.setattr("tapegrad.models.text._text._PIECE_CHARACTERS", 5)
    for name, text in {"a.txt": TEXT, "a.jsonl": RECORDS + "\n"}.items():
        (tmp_path / name).write_bytes(("\ufeff" + text.replace("\n", ending)).encode(encoding))
    assert documents(tmp_path / "a.txt", tmp_path / "a.jsonl", encoding="cp1252") == [TEXT, TEXT, "b\nc"]


TWO = ['a "dög",\nand; more', "b"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps([{"text": TWO[0]}, {"text": None}, {"Text": "b", "id": 1}], indent=1)),
        ("a.json", json.dumps(TWO)),
        ("a.json", "\n" + "\n".join(json.dumps({"text": text}) for text in [TWO[0], float("nan"), "b"])),
        ("export", json.dumps([{"text": text} for text in TWO], indent=1)),
        ("a.csv", 'id,text\r\n1,"a ""dög"",\r\nand; more"\r\n2,\r\n\r\n3,b\r\n'),
        ("a.csv", 'My notes;\n\n Text ;id\n"a ""dög"",\nand; more";1\n;\n Text ;id\nb;2;;'),
        ("a.csv", 'id, text\n1, "a ""dög"",\nand; more"\n2, b'),
        ("a.TSV", 'text\n"a ""dög"",\nand; more"\nb\n'),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_records_give_their_text_and_not_their_syntax(tmp_path, name, content, encoding):
    (tmp_path / name).write_bytes(content.encode(encoding))
    assert documents(tmp_path / name) == documents(tmp_path) == TWO


def test_a_cell_may_be_long_and_a_txt_file_is_never_records(tmp_path):
    table = "text\n" + "a" * 200_000
    for name in ("a.csv", "a.txt"):
        (tmp_path / name).write_text(table)
    assert documents(tmp_path) == ["a" * 200_000, table]


def test_a_folder_gives_its_texts_in_order(tmp_path):
    for name, data in {
        "b/deep.md": b"deep",
        "a.txt": b"first",
        "c.jsonl.gz": gzip.compress(b'{"text": "packed"}'),
        "d.py": "code".encode("utf-16"),
        "empty.txt": b"",
        "photo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        "paper.pdf": b"%PDF-1.4",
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
    assert [path.name for path in models.Text(tmp_path).skipped] == ["paper.pdf", "photo.png", "program"]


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
        ("a.txt", "ab".encode("utf-16-le"), "NUL character.*--encoding"),
        ("a.txt", "ab".encode("utf-16")[:-1], r"not utf-16-le text \(byte 0x62 at offset 4"),
        ("a.txt.gz", gzip.compress(b"text")[:-9], "cannot read"),
        ("a.jsonl", b'{"text": "a"}\n\n{"text": "b"', "line 3 of .*a.jsonl is not JSON"),
        ("a.jsonl", b'{"prompt": "a", "reply": "b"}', 'line 1 .* no "text" field; it has "prompt", "reply"'),
        ("a.jsonl", b'{"text": 7}', "not a string but 7"),
        ("a.json", b'[{"text": "a"},\n {"title": "b"}]', 'record 2 of .* no "text" field; it has "title"'),
        ("a.json", b'[\n{"text": "a"},\n]', "line [23] of .* is not JSON"),
        ("a.json", b'{\n"rows": [{"text": "a"}]}', 'no "text" field; it has "rows"'),
        ("a.csv", b"id;review\n1;good", 'line 1 .* no column "text"; it has "id", "review"'),
        ("a.csv", b"kind,body\ntext,hello", 'no column "text"; it has "kind", "body"'),
        ("a.csv", b"text,Text\na,b", 'two columns "text"'),
        ("a.csv", b'id,text\n1,"a\nb"\n2,well, well', "line 4 .* 3 cells under a header of 2"),
        ("a.csv", b'id,text\n1,a\n2,"never closed\n3,c', "line 3 .* quote out of place"),
        ("a.tar.gz", gzip.compress(b"text"), "a.tar.gz is an archive; unpack it"),
        ("a.DOCX", b"PK", "is a formatted document; export"),
        ("a.parquet", b"PAR1", "export it as CSV"),
        ("photo", b"\xff\xd8\xff\xe0\0", "NUL character on line 1, so it is binary"),
        ("a.jsonl", b'{"text": "a"}\nnull', "line 2 .* not an object but null"),
        ("a.jsonl", b'\n{"text": "a"\n{"text": "b"}', "line 3 .* in the object that starts on line 2"),
        ("a.jsonl", b'{"text": "a"}\n' * 999 + b"\0", "NUL character on line 1000,"),
        ("a.csv", b"text\r\n" * 9999 + b"caf\xe9\r\n", "byte 0xe9 .* on line 10000;"),
        ("a.jsonl", b'{"text": "\\ud83e"}', "half of a surrogate pair"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_place(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(models.TextError, match=message):
        documents(tmp_path / name)


def test_a_large_text_is_never_held_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("tapegrad.models.text._text._PIECE_CHARACTERS", 1 << 16)
    monkeypatch.setattr("tapegrad.models.text._corpus._SPOOLED_BYTES", 1 << 16)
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
