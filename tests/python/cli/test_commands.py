import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.numpy

from command_runs import SMALL, TEXT, metrics
from tapegrad import models

STORED_RUN = Path(__file__).parent.parent / "stored" / "run-1"


@pytest.mark.parametrize("block", ["gpt", "llama"])
def test_train_then_generate(run, block):
    code, out, err = run(
        "train", "text.txt", "--out", "a/b", "--steps", 150, "--block", block, "--dropout", 0.05, *SMALL
    )
    rows = metrics("a/b")
    assert code == 0 and "tokens/s" in err and "150/150" in err and "A sample" in out
    assert [row["step"] for row in rows] == list(range(1, 151)) and rows[-1]["val_loss"] < 0.3 < 3 < rows[0][
        "train_loss"
    ]
    assert safetensors.numpy.load_file("a/b/model.safetensors")["tokens.weight"].shape == (len(set(TEXT)), 32)
    assert (
        run("generate", "a/b", "--prompt", "the lazy d", "--tokens", 7, "--temperature", 0)[1]
        == "the lazy dög\nthe \n"
    )
    first, again, other = (
        run("generate", "a/b", "--seed", seed, "--temperature", 3, "--top-k", 9)[1] for seed in (1, 1, 2)
    )
    assert first == again != other and len(first) == 501


def test_the_seed_decides_the_bits_and_accumulation_only_the_rounding(run):
    for folder, flags in {
        "a": [],
        "b": [],
        "c": ["--seed", 1],
        "d": ["--batch", 4, "--accumulate", 3, "--gradient-checkpointing"],
    }.items():
        assert run("train", "text.txt", "--out", folder, "--steps", 5, *SMALL, *flags)[0] == 0
    a, b, c = (Path(folder, "model.safetensors").read_bytes() for folder in "abc")
    assert a == b != c and metrics("d")[-1]["val_loss"] == pytest.approx(
        metrics("a")[-1]["val_loss"], rel=1e-4
    )


def test_the_default_recipe():
    recipe = models.Recipe()
    assert [recipe.rate_at(step) for step in (1, 100, 1050, 2000)] == pytest.approx(
        [1e-5, 1e-3, 5.5e-4, 1e-4]
    )
    model = models.Decoder(models.DecoderConfig(vocabulary_size=65))
    attention = model.blocks[0].attention
    assert [layer.weight.std().item() for layer in (attention.qkv, attention.out)] == pytest.approx(
        [0.02, 0.02 / 8**0.5], rel=0.03
    )


def test_without_a_text_it_trains_on_the_language_reference(run):
    assert run("train", "--out", "a", "--steps", 1, *SMALL)[0] == 0 and "val_loss" in metrics("a")[0]


@pytest.mark.parametrize(
    ("encoding", "flags"),
    [("utf-8-sig", []), ("utf-16", []), ("utf-32", []), ("cp1252", ["--encoding", "cp1252"])],
)
def test_text_as_windows_saves_it(run, encoding, flags):
    Path("saved.txt").write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    assert run("train", "saved.txt", "--out", "a", "--steps", 1, *SMALL, *flags)[0] == 0
    assert set(json.loads(Path("a/config.json").read_text())["characters"]) == set(TEXT)


def test_several_sources_are_one_text(run, monkeypatch):
    lines = TEXT.splitlines(keepends=True)
    Path("parts").mkdir()
    Path("parts/1.txt").write_text("".join(lines[:10]).rstrip(), "utf-16")
    Path("parts/2.jsonl").write_text("\n".join(json.dumps({"text": line}) for line in lines[10:30]))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("".join(lines[30:]).encode())))
    for folder, sources in {"a": ["text.txt"], "parts/b": ["parts", "-"]}.items():
        assert run("train", *sources, "--out", folder, "--steps", 2, *SMALL)[0] == 0
    assert Path("a/model.safetensors").read_bytes() == Path("parts/b/model.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train missing.txt --out a", "cannot read missing.txt: No such file"),
        ("train nothing --out a", "the folder nothing holds no text files"),
        ("train nothing --out nothing/", "is the text's folder"),
        ("train empty.txt empty.txt --out a", "are empty"),
        ("train empty.txt --out a", "empty.txt is empty"),
        ("train short.txt --out a", "too short: it has 5 tokens, and a context of 64 needs 650"),
        ("train latin.txt --out a", "byte 0xf6 at offset 1"),
        ("train wide.txt --out a", "NUL"),
        ("train text.txt --out a --encoding nonsense", "not a text encoding"),
        ("train text.txt --out text.txt", "is a file"),
        ("train text.txt --out text.txt/a", "Not a directory"),
        ("train text.txt --out a --steps 0", "--steps: expected a whole number"),
        ("train text.txt --out a --lr nan", "--lr: expected a positive number"),
        ("train text.txt --out a --heads 3", "cannot be split among 3 heads"),
        ("train text.txt --out a --block llama --width 12", "even head size"),
        ("train text.txt --out a --width 16000000", "GB of memory"),
        ("train text.txt --out a --step 1", "unrecognized arguments"),
        ("train text.txt", "--out"),
        ("generate ./a", "cannot read a/config.json"),
        ("generate text.txt", "name the folder"),
        ("generate ./a --top-p 0", "--top-p: expected a number above 0"),
        (f"generate {STORED_RUN} --prompt é", "'é' (U+00E9) is not in the model's vocabulary"),
        ("", "COMMAND"),
    ],
)
def test_a_mistake_gets_one_line(run, words, message):
    for name, data in {
        "empty": b" \n",
        "short": b"short",
        "latin": "dög".encode("latin-1"),
        "wide": "text".encode("utf-16-le"),
    }.items():
        Path(f"{name}.txt").write_bytes(data)
    Path("nothing").mkdir()
    code, out, err = run(*words.split())
    assert code != 0 and not out and message in err and len(err.splitlines()) == 1 and not Path("a").exists()


def test_a_run_is_never_overwritten_unasked(run):
    train = ["train", "text.txt", "--out", "a", "--steps", 1, *SMALL]
    run(*train)
    saved = Path("a/model.safetensors").read_bytes()
    code, _, err = run(*train, "--seed", 1)
    assert code == 1 and "--overwrite" in err and Path("a/model.safetensors").read_bytes() == saved
    assert (
        run(*train, "--seed", 1, "--overwrite")[0] == 0 and Path("a/model.safetensors").read_bytes() != saved
    )


def test_a_stored_run_still_opens(run):
    assert (
        run("generate", STORED_RUN, "--prompt", "abc", "--tokens", 5, "--temperature", 0)[1] == "abcdabcd\n"
    )


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (
            "config.json",
            lambda data: data.replace(b'"format_version": 1', b'"format_version": 2'),
            "format version 2; upgrade",
        ),
        ("config.json", lambda data: data.replace(b'"width": 8', b'"width": 4'), "size mismatch"),
        ("config.json", lambda data: data[:40], "config.json"),
        ("config.json", lambda data: b"[]", "not hold a JSON object"),
        ("config.json", lambda data: b"{}", "not written by tapegrad train"),
        ("model.safetensors", lambda data: data[:-9], "model.safetensors"),
    ],
)
def test_a_damaged_run_gets_one_line(run, name, change, message):
    path = Path(shutil.copytree(STORED_RUN, "a"), name)
    path.write_bytes(change(path.read_bytes()))
    code, _, err = run("generate", "a")
    assert code == 1 and message in err and len(err.splitlines()) == 1


def test_info_through_the_module():
    out = subprocess.run(
        [sys.executable, "-m", "tapegrad", "info"], capture_output=True, text=True, check=True
    ).stdout
    assert [line.partition(":")[0] for line in out.splitlines()] == [
        "version",
        "instruction set",
        "BLAS",
        "threads",
        "GPU",
    ]


def test_bfloat16_ends_near_float32(run):
    for dtype in ("float32", "bfloat16"):
        assert run("train", "text.txt", "--out", dtype, "--steps", 60, "--dtype", dtype, *SMALL)[0] == 0
    exact, rounded = (metrics(dtype)[-1]["val_loss"] for dtype in ("float32", "bfloat16"))
    assert rounded != exact and rounded == pytest.approx(exact, abs=0.03)
