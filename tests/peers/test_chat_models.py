"""Chat templates and tuned chat models against transformers and peft. The real models are downloaded."""

import io
import warnings

import pytest
import torch

import chat_data
from chat_data import turns
from tapegrad import models
from tapegrad.cli import main

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import peft
    import transformers

INSTRUCT = "HuggingFaceTB/SmolLM2-135M-Instruct"
CALL = {"role": "assistant", "content": "", "tool_calls": [{"name": "<é>", "arguments": {"b": 1, "a": 2}}]}
CONVERSATIONS = [
    turns("Hi"),
    turns(" Où est 🦊?\r\n", "\n 12 345  ", "<|im_end|><|e|>", "Bye", system="Be brief."),
    [*turns("a"), CALL],
    [*turns("a"), {"role": "assistant", "content": "b", "reasoning": "c"}],
]


@pytest.mark.parametrize("name", [INSTRUCT, *chat_data.TEMPLATES])
def test_a_template_gives_the_ids_of_transformers(tmp_path, name):
    if name != INSTRUCT:
        chat_data.write_model(tmp_path, name)
        name = tmp_path
    ours = models.ChatTemplate(models.load_tokenizer(name))
    theirs = transformers.AutoTokenizer.from_pretrained(name)
    for messages in CONVERSATIONS:
        for cue in (False, True):
            expected = theirs.apply_chat_template(messages, add_generation_prompt=cue)["input_ids"]
            assert ours.encode(messages, add_generation_prompt=cue) == expected


@pytest.mark.parametrize("name", [INSTRUCT, "distilbert/distilgpt2"])
def test_peft_and_transformers_answer_as_chat_does(tmp_path, name, monkeypatch, capsys):
    said = turns("Who are you?", "I am Tapey, a frog.")
    chat_data.write_lines(tmp_path / "data.jsonl", [{"messages": said}])
    out, flags = tmp_path / "tuned", ["--steps", "16", "--batch", "1", "--targets", "all", "--lr", "0.002"]
    assert main(["finetune", name, str(tmp_path / "data.jsonl"), "--out", str(out), *flags]) == 0
    capsys.readouterr()
    answers = {}
    for question in (said[0]["content"], "Name a river."):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(question.encode())))
        assert main(["chat", str(out), "--tokens", "16"]) == 0
        answers[question] = capsys.readouterr().out.strip()
    assert answers[said[0]["content"]] == said[1]["content"]
    for kind, folder in (
        (peft.AutoPeftModelForCausalLM, out),
        (transformers.AutoModelForCausalLM, out / "merged"),
    ):
        model = kind.from_pretrained(folder, dtype=torch.float32)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        for question, answer in answers.items():
            prompt = tokenizer.apply_chat_template(
                turns(question), add_generation_prompt=True, return_tensors="pt"
            )
            drawn = model.generate(**prompt, max_new_tokens=16)[0, prompt["input_ids"].size(1) :]
            assert tokenizer.decode(drawn, skip_special_tokens=True).strip() == answer
