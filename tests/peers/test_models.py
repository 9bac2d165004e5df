"""Published models against transformers and peft. The two real ones are downloaded."""

import os
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch

import tapegrad as tg
import tiny_models as tiny
import tiny_tokenizers
from tapegrad import models
from tapegrad.cli import main

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import peft
    import transformers

PUBLISHED = ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M"]
PROMPT = "The café's menu lists 125 dishes, and the chef says"
# The licence of Python itself: a real text that every installation has.
PROSE = Path(os.__file__).with_name("LICENSE.txt")
IDS = list(range(3, 290, 9))
LLAMA3 = {
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}


def load(name):
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()


def logits(model, ids):
    if isinstance(model, models.Decoder):
        with tg.no_grad():
            return model(tg.tensor([ids])).numpy()
    with torch.no_grad():
        return model(torch.tensor([ids])).logits.numpy()


def assert_same_logits(ours, theirs, ids, tolerance):
    assert np.abs(logits(ours, ids) - logits(theirs, ids)).max() < tolerance


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_model(name, capsys):
    theirs, tokenizer = load(name), transformers.AutoTokenizer.from_pretrained(name)
    text = PROMPT + PROSE.read_text()[:900]
    ids = tokenizer(text).input_ids
    assert models.load_tokenizer(name).encode(text).tolist() == ids
    assert_same_logits(models.from_pretrained(name), theirs, ids, 1e-3)

    prompt = tokenizer(PROMPT, return_tensors="pt")
    expected = tokenizer.decode(theirs.generate(**prompt, max_new_tokens=30, do_sample=False)[0])
    capsys.readouterr()
    for dtype in ("auto", "float32"):
        assert (
            main(
                [
                    "generate",
                    name,
                    "--prompt",
                    PROMPT,
                    "--tokens",
                    "30",
                    "--temperature",
                    "0",
                    "--dtype",
                    dtype,
                ]
            )
            == 0
        )
        assert capsys.readouterr().out == expected + "\n"


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_tuned_published_model(name, tmp_path, capsys):
    (tmp_path / "text.txt").write_text(PROSE.read_text()[:1500] * 2)
    flags = ["--out", str(tmp_path / "a"), "--steps", "4", "--context", "32", "--lr", "0.003"]
    assert main(["finetune", name, str(tmp_path / "text.txt"), *flags]) == 0
    words = capsys.readouterr().out.split()
    assert float(words[words.index("after") - 1]) < float(words[words.index("before") - 1])
    ours, base = models.from_pretrained(tmp_path / "a", dtype="auto"), load(name)
    ids = transformers.AutoTokenizer.from_pretrained(tmp_path / "a/merged")(PROMPT).input_ids
    assert np.abs(logits(ours, ids) - logits(base, ids)).max() > 0.1
    assert_same_logits(ours, peft.PeftModel.from_pretrained(base, tmp_path / "a"), ids, 1e-3)
    assert_same_logits(ours, load(tmp_path / "a/merged"), ids, 1e-3)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gpt2", {"activation_function": "relu", "tie_word_embeddings": False, "layer_norm_epsilon": 0.1}),
        ("gpt2", {"activation_function": "gelu", "reorder_and_upcast_attn": True}),
        ("gpt2", {"activation_function": "gelu_fast"}),
        ("llama", {"head_dim": 10, "attention_bias": True, "mlp_bias": True, "tie_word_embeddings": False}),
        ("llama", {"hidden_act": "gelu_pytorch_tanh", "rope_scaling": {"type": "linear", "factor": 4.0}}),
        ("llama", {"rope_scaling": {"rope_type": "llama3"} | LLAMA3, "pretraining_tp": 2}),
        ("mistral", {"sliding_window": 5, "head_dim": 10}),
        ("mistral", {"sliding_window": None}),
        ("qwen2", {"sliding_window": 5, "max_window_layers": 0}),
        ("qwen2", {"sliding_window": 5, "use_sliding_window": True, "max_window_layers": 1}),
        ("qwen3", {"attention_bias": True, "tie_word_embeddings": False}),
        (
            "qwen3",
            {
                "sliding_window": 5,
                "use_sliding_window": True,
                "layer_types": ["sliding_attention", "full_attention"],
            },
        ),
    ],
    ids=str,
)
def test_each_option_and_the_files_that_transformers_writes(tmp_path, family, options):
    tiny.write(tmp_path / "ours", family, **options)
    theirs = load(tmp_path / "ours")
    theirs.save_pretrained(tmp_path / "shards", max_shard_size="100KB")
    theirs.config.save_pretrained(tmp_path / "pickled")
    torch.save(theirs.state_dict(), tmp_path / "pickled/pytorch_model.bin")
    for folder in ("ours", "shards", "pickled"):
        assert_same_logits(models.from_pretrained(tmp_path / folder), theirs, IDS, 5e-5)


@pytest.mark.parametrize("family", tiny.CONFIGS)
@pytest.mark.parametrize("flags", [["--targets", "all"], ["--full"]])
def test_every_matrix_of_a_tuned_model(tmp_path, family, flags):
    tiny.write(tmp_path / "base", family)
    (tmp_path / "text.txt").write_text(tiny.TEXT, "utf-8")
    paths = [str(tmp_path / "base"), str(tmp_path / "text.txt"), "--out", str(tmp_path / "a")]
    assert main(["finetune", *paths, "--steps", "3", "--lr", "0.01", *flags]) == 0
    theirs = (
        load(tmp_path / "a")
        if "--full" in flags
        else peft.AutoPeftModelForCausalLM.from_pretrained(tmp_path / "a")
    )
    assert_same_logits(models.from_pretrained(tmp_path / "a"), theirs, IDS, 5e-5)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gpt2", {"fan_in_fan_out": True, "use_rslora": True}),
        ("llama", {"target_modules": ["k_proj", "down_proj"], "layers_to_transform": [1]}),
    ],
)
def test_an_adapter_from_peft_has_its_logits_and_gradients(tmp_path, family, options):
    tiny.write(tmp_path / "base", family)
    theirs = peft.get_peft_model(
        load(tmp_path / "base"), peft.LoraConfig(r=3, init_lora_weights=False, **options)
    ).eval()
    theirs.save_pretrained(tmp_path / "adapter")
    ours = models.from_pretrained(tmp_path / "adapter")
    assert_same_logits(ours, theirs, IDS, 1e-4)
    ours(tg.tensor([IDS])).logsumexp(2).mean().backward()
    theirs(torch.tensor([IDS])).logits.logsumexp(2).mean().backward()
    gradients = ([p.grad.numpy() for p in model.parameters() if p.requires_grad] for model in (ours, theirs))
    for own, expected in zip(*gradients, strict=True):
        np.testing.assert_allclose(own, expected, atol=1e-5)


@pytest.mark.parametrize("family", ["qwen2", "qwen3"])
@pytest.mark.parametrize("is_whole", [True, False])
def test_the_words_of_qwen(tmp_path, family, is_whole):
    tiny.write(tmp_path, family)
    if not is_whole:
        (tmp_path / "tokenizer.json").unlink()
        tiny.byte_tokenizer().model.save(str(tmp_path))
    text = "the lazy do\u0308g'S 123\n\n  fox.the"
    expected = transformers.AutoTokenizer.from_pretrained(tmp_path)(text).input_ids
    assert models.load_tokenizer(tmp_path).encode(text).tolist() == expected


@pytest.mark.parametrize("name", tiny_tokenizers.CASES)
def test_each_form_of_a_tokenizer_gives_the_ids_of_transformers(tmp_path, name):
    text, ids = tiny_tokenizers.write_case(tmp_path, name)
    assert transformers.AutoTokenizer.from_pretrained(tmp_path)(text).input_ids == ids
