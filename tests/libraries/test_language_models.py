"""transformers, and the libraries that are built on it."""

import ast
import re
from pathlib import Path

import pytest
import torch
import transformers
from torch.testing import assert_close


def tiny_llama():
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=16, eos_token_id=None, **sizes))


def test_a_trained_model_counts_and_comes_back_from_its_folder():
    rows = [(torch.arange(10) + start) % 16 for start in range(16)]
    arguments = transformers.TrainingArguments(
        "run", max_steps=40, learning_rate=1e-2, report_to=[], disable_tqdm=True
    )
    trainer = transformers.Trainer(
        tiny_llama(), arguments, train_dataset=[{"input_ids": x, "labels": x} for x in rows]
    )
    trainer.train()
    trainer.save_model("counter")
    model = transformers.AutoModelForCausalLM.from_pretrained("counter")
    for beams in (1, 2):
        assert model.generate(torch.tensor([[12, 13]]), max_new_tokens=5, num_beams=beams).tolist() == [
            [12, 13, 14, 15, 0, 1, 2]
        ]


def test_lora_trains_only_its_adapters_and_merges():
    import peft

    base, ids = tiny_llama(), torch.arange(12).view(2, 6)
    before = base(ids, labels=ids).loss
    model = peft.get_peft_model(base, peft.LoraConfig(r=4, target_modules=["q_proj", "v_proj", "down_proj"]))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(15):
        optimizer.zero_grad()
        model(ids, labels=ids).loss.backward()
        optimizer.step()
    tuned = model(ids, labels=ids)
    assert tuned.loss < before - 0.2
    with model.disable_adapter():
        assert_close(model(ids, labels=ids).loss, before)
    assert_close(model.merge_and_unload()(ids).logits, tuned.logits)


@pytest.mark.slow
def test_the_readmes_pipeline(capsys):
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    exec(re.search(r"^python -c '(import transformers.*)'$", readme, re.MULTILINE)[1], {})
    (found,) = ast.literal_eval(capsys.readouterr().out)
    assert found["label"] == "POSITIVE" and found["score"] > 0.99


@pytest.mark.slow
def test_sentences_find_their_paraphrases():
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    first = model.encode(["A cat sleeps on the sofa.", "Shares fell sharply today.", "How do I bake bread?"])
    second = model.encode(["The stock market dropped.", "A recipe for a loaf", "The kitten naps on a couch."])
    assert model.similarity(first, second).argmax(1).tolist() == [2, 0, 1]
