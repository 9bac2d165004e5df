from pathlib import Path

import ml_dtypes
import pytest
import safetensors.numpy

import tapegrad as tg
import tiny_models as tiny
from command_runs import metrics
from tapegrad import models

STORED_RUN = Path(__file__).parent.parent / "stored" / "run-1"
FINETUNE = ["finetune", "base", "text.txt"]


def held_out_losses(folder):
    return [row["val_loss"] for row in metrics(folder) if "val_loss" in row]


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@pytest.mark.parametrize(
    ("flags", "folders"), [(["--targets", "all"], ["a", "a/merged"]), (["--full"], ["a"])]
)
def test_finetune_then_generate(run, family, flags, folders):
    tiny.write("base", family, ml_dtypes.bfloat16)
    base = Path("base/model.safetensors").read_bytes()
    code, out, _ = run(*FINETUNE, "--out", "a", "--steps", 90, "--lr", 0.01, *flags)
    losses = held_out_losses("a")
    assert (
        code == 0 and len(losses) == 9 and losses[-1] < 1 < 5 < losses[0] and f"{losses[0]:.3f} before" in out
    )
    assert Path("base/model.safetensors").read_bytes() == base and Path("a/config.json").exists() == (
        "--full" in flags
    )
    for folder in folders:
        out = run("generate", folder, "--prompt", "the quick brown", "--tokens", 40, "--temperature", 0)[1]
        assert out.startswith("the quick brown fox jumps over the lazy dög\nthe")


@pytest.mark.parametrize("flags", [[], ["--full"]])
def test_accumulation_and_checkpointing_change_only_the_rounding(run, monkeypatch, flags):
    monkeypatch.setattr("tapegrad.models.training._batches._LOGITS_AT_ONCE", 7 * tiny.VOCABULARY)
    tiny.write("base", "llama")
    for folder, others in {
        "a": ["--batch", 4],
        "b": ["--batch", 2, "--accumulate", 2, "--checkpointing"],
    }.items():
        assert (
            run(
                *FINETUNE,
                "--out",
                folder,
                "--steps",
                4,
                "--lr",
                0.003,
                "--precision",
                "highest",
                *flags,
                *others,
            )[0]
            == 0
        )
    assert held_out_losses("a") == pytest.approx(held_out_losses("b"), rel=1e-5)
    assert held_out_losses("a")[-1] < held_out_losses("a")[0] - 0.05


def test_the_flags_shape_the_adapter(run):
    tiny.write("base", "llama")
    flags = ["--rank", 3, "--alpha", 5, "--targets", "k_proj, up_proj", "--no-merge"]
    assert run(*FINETUNE, "--out", "a", "--steps", 1, *flags)[0] == 0 and not Path("a/merged").exists()
    factors = safetensors.numpy.load_file("a/adapter_model.safetensors")
    assert len(factors) == 8 and factors[
        "base_model.model.model.layers.1.self_attn.k_proj.lora_B.weight"
    ].shape == (32, 3)
    assert '"lora_alpha": 5.0' in Path("a/adapter_config.json").read_text()
    code, _, err = run("finetune", "a", "text.txt", "--out", "b", "--rank", 2)
    assert code == 1 and "a is an adapter" in err


def test_a_run_of_train_can_be_tuned(run):
    Path("back.txt").write_text("dcba" * 50)
    flags = ["--targets", "all", "--rank", 2, "--lr", 0.03, "--batch", 8, "--steps", 80]
    assert run("finetune", STORED_RUN, "back.txt", "--out", "a", *flags)[0] == 0
    for folder in ("a", "a/merged"):
        assert run("generate", folder, "--prompt", "dc", "--tokens", 5, "--temperature", 0)[1] == "dcbadcb\n"


def test_a_short_text_gets_short_windows(run):
    tiny.write("base", "gpt2")
    Path("short.txt").write_text("#" * 129)
    assert (
        "130 tokens, in windows of 12" in run("finetune", "base", "short.txt", "--out", "a", "--steps", 1)[2]
    )


def test_generation_ends_at_the_end_token_and_follows_its_seed(run):
    tiny.write("base", "gpt2")
    generate = ["generate", "base", "--prompt", "the", "--tokens", 12]
    first, again, other = (
        run(*generate, "--seed", seed, "--top-p", 0.9, "--top-k", 50)[1] for seed in (1, 1, 2)
    )
    assert first == again != other
    greedy = run(*generate, "--temperature", 0)[1]
    ids = models.load_tokenizer("base").encode("the")
    tiny.edit_json(
        "base/config.json", eos_token_id=int(models.from_pretrained("base")(ids[None])[0, -1].argmax())
    )
    assert run(*generate, "--temperature", 0)[1] == "the\n" != greedy
    assert run(*generate, "--temperature", 0, "--ignore-end")[1] == greedy


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            "base text.txt --out a --targets q_proj",
            "no matrix 'q_proj'; choose among c_attn, c_proj, c_fc, all",
        ),
        ("base text.txt --out a --full --rank 4", "--rank is for adapters"),
        ("base text.txt --out a --rank 65", "more than the model's width of 64"),
        ("base text.txt --out a --context 41", "a context of 41 is more than the model's 40"),
        ("base text.txt --out base --overwrite", "holds the model itself"),
        ("other text.txt --out base --overwrite", "already holds config.json, which no run wrote"),
        ("base short.txt --out a", "too short"),
        ("base missing.txt --out a", "cannot read missing.txt"),
        ("./missing text.txt --out a", "cannot read missing/config.json"),
        (f"{STORED_RUN} text.txt --out a", "'t' (U+0074) is not in the model's vocabulary"),
    ],
)
def test_a_mistake_gets_one_line(run, words, message):
    tiny.write("base", "gpt2")
    Path("short.txt").write_text("short")
    code, out, err = run("finetune", *words.split())
    assert code != 0 and not out and message in err and len(err.splitlines()) == 1 and not Path("a").exists()


def test_16_bit_weights_are_not_trained_directly(tmp_path):
    tiny.write(tmp_path, "gpt2")
    with pytest.raises(models.TrainingError, match="bfloat16 weights would round"):
        models.train(
            models.from_pretrained(tmp_path, dtype=tg.bfloat16), tg.arange(200), models.Recipe(context=4)
        )


@pytest.mark.parametrize("flags", [[], ["--full", "--checkpointing"]])
@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_bfloat16_follows_float32(run, family, flags):
    tiny.write("base", family, ml_dtypes.bfloat16)
    for dtype in ("float32", "bfloat16"):
        assert run(*FINETUNE, "--out", dtype, "--steps", 8, "--lr", 0.004, "--dtype", dtype, *flags)[0] == 0
    exact, rounded = held_out_losses("float32"), held_out_losses("bfloat16")
    assert rounded != exact and rounded == pytest.approx(exact, abs=0.03) and rounded[-1] < rounded[0] - 0.1
