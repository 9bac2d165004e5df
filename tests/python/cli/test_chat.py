"""From a file of conversations to a chat with the tuned model."""

import io
import json
import re
import shutil
from pathlib import Path

import pytest

import chat_data
import tapegrad as tg
from chat_data import turns
from command_runs import metrics
from tapegrad import models

PAIRS = [("fox?", "the quick one"), ("dog?", "lazy")]
TUNE = ["finetune", "base", "data.jsonl", "--targets", "all", "--lr", 0.01, "--precision", "highest"]


@pytest.fixture
def chat(run, monkeypatch):
    """Pipes a string, or types a list of lines."""

    def call(said, *words):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(str(said).encode())))
        if isinstance(said, list):
            lines = iter([*said, "/exit"])
            monkeypatch.setattr("sys.stdin.isatty", lambda: True)
            monkeypatch.setattr("builtins.input", lambda _: next(lines))
        return run("chat", *words)

    return call


@pytest.mark.parametrize(
    ("template", "record"),
    [
        ("tags", lambda q, a: {"messages": turns(q, a)}),
        (None, lambda q, a: {"instruction": q, "output": a}),
        (None, lambda q, a: {"prompt": q, "completion": a}),
    ],
)
def test_two_commands(run, chat, template, record):
    chat_data.write_model("base", template)
    chat_data.write_lines("data.jsonl", [record(*pair) for pair in PAIRS])
    code, out, err = run(*TUNE, "--out", "a", "--steps", 50)
    assert code == 0 and out.startswith("Training loss") and ("no chat template" in err) == (template is None)
    assert Path("a/tokenizer.json").read_bytes() == Path("base/tokenizer.json").read_bytes()
    for folder in ("a", "a/merged"):
        for question, answer in PAIRS:
            assert chat(question + "\n", folder) == (0, answer + "\n", "")
    loss = float(run("evaluate", "a", "data.jsonl")[1].split()[1].rstrip(","))
    assert loss == pytest.approx(metrics("a")[-1]["val_loss"], abs=1e-4)


def test_every_command_takes_quantized_weights(run, chat):
    chat_data.write_model("base")
    chat_data.write_lines("data.jsonl", [{"messages": turns(*pair)} for pair in PAIRS])
    assert run(*TUNE, "--out", "a", "--steps", 50, "--quantize", "int4")[0] == 0
    for folder in ("a", "a/merged"):
        assert chat("dog?\n", folder) == (0, "lazy\n", "")
    tuned = [
        run("evaluate", "a", "data.jsonl", *words)[1]
        for words in ([], ["--quantize=int4"], ["--quantize=none"])
    ]
    assert tuned[0] == tuned[1] != tuned[2]
    assert run("finetune", "a", "data.jsonl", "--out", "further", "--steps", 1)[0] == 0
    assert models.from_pretrained("further").quantize == "int4"
    losses = [run("evaluate", "base", "data.jsonl", *words)[1] for words in ([], ["--quantize", "int4"])]
    assert losses[0] != losses[1]
    assert float(losses[1].split()[1].rstrip(",")) == pytest.approx(metrics("a")[0]["val_loss"], abs=1e-3)
    assert "--quantize int4 (not None)" in run(*TUNE, "--out", "a", "--steps", 60, "--resume")[2]
    assert "--full trains none" in run(*TUNE[:3], "--out", "b", "--full", "--quantize", "int8")[2]
    assert "is for the CPU" in run("generate", "a", "--quantize", "int8", "--device", "cuda")[2]


def test_a_turn_reads_only_its_own_tokens(run, chat, monkeypatch):
    chat_data.write_model("base")
    said = turns("fox?", "quick", "and?", "brown")
    chat_data.write_lines("data.jsonl", [{"messages": said}])
    run(*TUNE, "--out", "a", "--steps", 40)
    features, reads = models.Decoder.features, []
    monkeypatch.setattr(
        models.Decoder,
        "features",
        lambda m, ids, c, **how: reads.append(ids.size(1)) or features(m, ids, c, **how),
    )
    assert chat(["fox?", "", "and?"], "a")[:2] == (0, "quick\nbrown\n")
    assert (
        sum(reads) == len(models.ChatTemplate(models.load_tokenizer("a")).encode(said)) - 2
    )  # the last "<|e|>\n"
    assert chat(["fox?", "/clear", "fox?"], "a")[1] == "quick\nquick\n"


def test_chat_follows_the_settings_and_the_context(chat):
    chat_data.write_model("base", context=80)
    code, greedy, err = chat("a", "base", "--tokens", 12)
    assert code == 0 and "cut at 12 tokens" in err and chat("a", "base", "--tokens", 12)[1] == greedy
    assert chat("a", "base", "--tokens", 12, "--system", "be rude")[1] != greedy
    stop = re.search("[!-~]", greedy)
    assert chat("a", "base", f"--stop={stop[0]}")[1] == greedy[: stop.end()] + "\n"
    penalized = chat("a", "base", "--tokens", 12, "--repetition-penalty", 0.1)[1]
    Path("base/generation_config.json").write_text(
        json.dumps({"repetition_penalty": 0.1, "max_new_tokens": 12})
    )
    assert chat("a", "base")[1] == penalized != greedy
    code, _, err = chat(["a", "#" * 99, "b", "c"], "base")
    assert code == 0 and "no longer sees the oldest" in err and "the model takes 80" in err
    assert "holds no message" in chat(" \n", "base")[2]


def test_finetune_says_what_it_left_out_and_validates_on_a_file(run):
    chat_data.write_model("base")
    rows = [*PAIRS * 10, ("a", ""), ("#" * 99, "b"), ("a", "#" * 99), ("b", None)]
    chat_data.write_lines("data.jsonl", [{"prompt": q, "completion": a} for q, a in rows])
    err = run(*TUNE, "--out", "a", "--steps", 1, "--context", 64)[2]
    assert "2 examples skipped for having no answer (the first is line 21 of data.jsonl)" in err
    assert "1 example skipped for a prompt that fills the context of 64 tokens (line 22 of" in err
    assert (
        "1 example cut at the context of 64 tokens (line 23 of" in err
        and "21 examples" in err
        and "2 held out" in err
    )
    Path("other.csv").write_text("instruction,output\nfox,dog\n")
    assert "none held out" in run(*TUNE, "--out", "b", "--steps", 1, "--validation", "other.csv")[2]
    assert f"Loss {metrics('b')[0]['val_loss']:.4f}" in run("evaluate", "base", "other.csv")[1]
    assert "no example left" in run(*TUNE, "--out", "c", "--context", 4)[2]
    assert "text.txt is a text, among" in run("finetune", "base", "text.txt", "data.jsonl", "--out", "c")[2]


def test_records_under_the_name_of_a_text_are_pointed_out(run):
    chat_data.write_model("base")
    chat_data.write_lines("a.txt", [{"messages": turns("a", "b")}])
    Path("b.txt").write_text("prompt\tcompletion\na\tb\n", "utf-16")  # Excel's "Unicode Text"
    for name, suffix in (("a.txt", ".jsonl"), ("b.txt", ".csv")):
        assert f"ends in {suffix}" in run("evaluate", "base", name)[2]
    assert not run("evaluate", "base", "text.txt")[2]


def test_a_command_sets_the_precision_that_is_asked_for(run, monkeypatch):
    chat_data.write_model("base")
    chosen = []
    monkeypatch.setattr(tg, "set_float32_matmul_precision", chosen.append)
    for words in ([], ["--precision", "high"]):
        assert run("generate", "base", "--tokens", 1, *words)[0] == 0
    assert chosen == ["high"]


def test_a_text_field_comes_first_unless_answers_are_asked_for(run):
    chat_data.write_model("base")
    chat_data.write_lines("data.jsonl", [{"instruction": "a", "output": "1", "text": "12345"}])
    _, out, err = run("evaluate", "base", "data.jsonl")
    assert "on 5 tokens in windows" in out and "--answers-only" in err
    assert "on 2 tokens in the answers" in run("evaluate", "base", "data.jsonl", "--answers-only")[1]


def test_a_run_starts_from_an_adapter(run):
    chat_data.write_model("base")
    chat_data.write_lines("data.jsonl", [{"messages": turns(*pair)} for pair in PAIRS])
    run(*TUNE, "--out", "a", "--steps", 5)
    assert run("finetune", "a", "data.jsonl", "--out", "b", "--steps", 5)[0] == 0
    assert metrics("b")[-1]["val_loss"] < metrics("b")[0]["val_loss"] == metrics("a")[-1]["val_loss"]
    shutil.rmtree("a")
    assert f"Loss {metrics('b')[-1]['val_loss']:.4f}" in run("evaluate", "b", "data.jsonl")[1]


@pytest.mark.parametrize(
    "words",
    [
        TUNE,
        ["finetune", "base", "data.jsonl", "--full"],
        ["train", "text.txt", "--layers", 1, "--context", 8, "--warmup", 1],
    ],
    ids=["lora", "full", "train"],
)
def test_a_finished_run_is_extended(run, monkeypatch, words):
    monkeypatch.setattr("tapegrad.cli._train.SAMPLE_TOKENS", 1)
    chat_data.write_model("base")
    chat_data.write_lines("data.jsonl", [{"messages": turns(*pair)} for pair in PAIRS])
    run(*words, "--out", "a", "--steps", 10)
    before = metrics("a")
    assert "--steps 10 (not 9)" in run(*words, "--out", "a", "--steps", 9, "--resume")[2]
    assert "Resuming after step 10" in run(*words, "--out", "a", "--steps", 20, "--resume")[2]
    after = metrics("a")
    assert after[: len(before)] == before and [row["step"] for row in after[len(before) :]] == [
        *range(11, 21)
    ]
    assert after[-1]["val_loss"] < before[-1]["val_loss"]
    if (
        "--targets" in words
    ):  # an adapter keeps AdamW's means, so its next step starts where the last one ended
        assert after[len(before)]["train_loss"] == pytest.approx(before[-1]["val_loss"], rel=1e-5)
        assert run("evaluate", "a/merged", "data.jsonl")[1][:10] == f"Loss {after[-1]['val_loss']:.4f}"[:10]


def test_a_run_of_the_first_release_keeps_its_held_out_tenth_when_extended(run):
    """Its checkpoint names the text by a checksum alone, and has no state once it has finished."""
    chat_data.write_model("base")
    words = ["finetune", "base", "text.txt", "--out", "a", "--context", 8, "--resume"]
    run(*words, "--steps", 2)
    stored = tg.load("a/checkpoint.safetensors")
    stored["settings"]["text"] = int(stored["settings"]["text"].split()[0])
    del stored["settings"]["validation text"]
    tg.save(stored | {"training": None}, "a/checkpoint.safetensors")
    assert "already finished" in run(*words, "--steps", 2)[2]
    tokens, held = re.search(
        r"on (\d+) tokens.*; (\d+) held", run(*words, "--steps", 4)[2].replace(",", "")
    ).groups()
    assert int(held) == int(tokens) // 10 and metrics("a")[-1]["step"] == 4
