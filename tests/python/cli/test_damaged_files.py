"""Files of the kinds that tools/fuzz.py makes. Each ends a command at once, with one line that names the fault."""

import json
from pathlib import Path

import pytest

import chat_data
import tapegrad as tg
import tiny_models as tiny
from command_runs import SMALL, metrics
from tapegrad import models, serialization
from tiny_tokenizers import write_pieces

GENERATE = ("generate", "model", "--prompt", "abc", "--tokens", 1)
TRAIN = ("train", "text.txt", "--out", "out", "--resume", *SMALL, "--batch", 1, "--steps")
THIN = {"hidden_size": 2, "num_attention_heads": 1, "num_key_value_heads": 1, "intermediate_size": 1}


def refusal(result):
    code, _, errors = result
    assert code == 1
    return errors.splitlines()[-1]


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"rope_theta": 10**400}, "rope_base must be a positive number"),
        ({"rope_scaling": {"type": "linear", "factor": 1e308}}, "config.json"),
        (THIN | {"num_hidden_layers": 500_000}, "500,000 layers"),
        ({"model_type": "mistral", "num_hidden_layers": 2**40}, "beyond the limit"),
    ],
)
def test_config(run, changes, fault):
    tiny.write("model", "llama")
    tiny.edit_json("model/config.json", **changes)
    assert fault in refusal(run(*GENERATE))


@pytest.mark.parametrize(
    "stored", [[1], {"epoch": 3}, {0: tg.ones(1)}, {"a": tg.ones(1).to_sparse()}], ids=range(4)
)
def test_weights_that_are_no_state_dict(run, stored):
    tiny.write("model", "llama")
    Path("model/model.safetensors").unlink()
    serialization.save_for_pytorch(stored, "model/pytorch_model.bin")
    line = refusal(run(*GENERATE))
    assert "pytorch_model.bin" in line and "name" in line


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"r": 2**31}, "size mismatch"),
        ({"lora_alpha": 10**400}, "too large"),
        ({"base_model_name_or_path": "./\0"}, "null"),
    ],
)
def test_adapter(run, changes, fault):
    tiny.write("base", "llama")
    models.save_adapter(models.add_lora(models.from_pretrained("base")), "model")
    tiny.edit_json("model/adapter_config.json", **changes)
    line = refusal(run(*GENERATE))
    assert "adapter_config.json" in line and fault in line


@pytest.mark.parametrize(
    ("part", "changes", "fault"),
    [
        ("model", {"vocab": {"a": 2**31}, "merges": []}, "beyond int32"),
        ("model", {"vocab": {"b": 3}, "merges": [], "unk_token": "?"}, "cannot load the tokenizer"),
        ("model", {"vocab": {"a": 3, "\u2581": 4}, "merges": [], "unk_token": "?"}, "tokenizer has failed"),
        ("post_processor", {"special_tokens": {}}, "cannot load"),
    ],
)
def test_tokenizer(run, part, changes, fault):
    write_pieces("model")
    stored = json.loads(Path("model/tokenizer.json").read_text())
    tiny.edit_json("model/tokenizer.json", **{part: stored[part] | changes})
    assert fault in refusal(run(*GENERATE))


@pytest.mark.parametrize(
    "source",
    ["{% break %}", "{% macro m(a, a) %}{% endmacro %}", "{% if 1 %}" * 120 + "{% endif %}" * 120],
    ids=range(3),
)
def test_template_that_python_cannot_compile(tmp_path, source):
    chat_data.write_model(tmp_path, source)
    with pytest.raises(models.ModelError, match="not valid Jinja"):
        models.ChatTemplate(models.load_tokenizer(tmp_path))


def test_added_tokens_that_are_a_list(run):
    write_pieces("model", added_tokens_decoder=[7])
    assert "added tokens are a list" in refusal(run(*GENERATE))


def test_template_that_writes_nothing(run, monkeypatch):
    chat_data.write_model("model", "{{ '' }}")
    monkeypatch.setattr("tapegrad.cli._chat._piped", lambda: "hello")
    monkeypatch.setattr("sys.stdin", None)
    assert "makes no token" in refusal(run("chat", "model"))


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"settings": True}, "is damaged"),
        ({"step": 5}, "is damaged"),
        ({"training": 1.5}, "is damaged"),
        ({"training": {"weights": 1}}, "does not fit this run"),
    ],
)
def test_checkpoint(run, changes, fault):
    run(*TRAIN, 1)
    tg.save(tg.load("out/checkpoint.safetensors") | changes, "out/checkpoint.safetensors")
    assert fault in refusal(run(*TRAIN, 2))


def test_metrics_that_are_no_numbers_are_left_out(run):
    run(*TRAIN, 1)
    with open("out/metrics.jsonl", "a") as file:
        file.write('{"step": 1, "val_loss": "low"}\n' + "[" * 100_000)
    assert run(*TRAIN, 2)[0] == 0
    assert [row["step"] for row in metrics("out")] == [1, 2]
