import json
import shutil
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import tapegrad as tg
import tiny_models as tiny
from tapegrad import models

IDS = list(range(3, 290, 9))
FAMILIES = ["gpt2", "llama"]
STORED = Path(__file__).parent.parent / "stored"
LLAMA3 = {
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}


def logits(model):
    with tg.no_grad():
        return model(tg.tensor([IDS]))[0].numpy()


def assert_logits(folder, expected, **options):
    np.testing.assert_allclose(logits(models.from_pretrained(folder, **options)), expected, atol=5e-5)


def rewrite(folder, weights):
    safetensors.numpy.save_file(weights, folder / "model.safetensors")


def trained_adapters(folder, **options):
    model = models.add_lora(models.from_pretrained(folder, dtype="auto"), 3, **options)
    for parameter in filter(lambda parameter: parameter.requires_grad, model.parameters()):
        tg.nn.init.normal_(parameter, std=0.1)
    return model


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gpt2", {}),
        ("gpt2", {"tie_word_embeddings": False}),
        ("llama", {}),
        ("llama", {"tie_word_embeddings": False, "num_key_value_heads": 4}),
        ("llama", {"num_key_value_heads": 1, "head_dim": 10, "attention_bias": True}),
        (
            "llama",
            {
                "mlp_bias": True,
                "rope_theta": 1.0,
                "rope_parameters": {"rope_type": "default", "rope_theta": 500},
            },
        ),
    ],
    ids=str,
)
def test_logits(tmp_path, family, options):
    assert_logits(tmp_path, tiny.logits(tiny.write(tmp_path, family, **options), IDS))


def llama3_frequencies(frequencies):
    blend = np.clip((32 * frequencies / (2 * np.pi) - 1) / 3, 0, 1)
    return frequencies * (blend + (1 - blend) / 8)


@pytest.mark.parametrize(
    ("options", "slow"),
    [
        ({"rope_scaling": {"type": "linear", "factor": 4}}, lambda frequencies: frequencies / 4),
        ({"rope_scaling": {"rope_type": "llama3"} | LLAMA3}, llama3_frequencies),
        ({"rope_parameters": {"rope_type": "llama3"} | LLAMA3}, llama3_frequencies),
        (
            {"rope_scaling": {"type": "linear", "factor": 4}, "max_position_embeddings": 8},
            lambda turns: turns / 4,
        ),
        (
            {
                "rope_scaling": {"rope_type": "llama3"} | LLAMA3 | {"original_max_position_embeddings": 8},
                "original_max_position_embeddings": 32,
            },
            llama3_frequencies,
        ),
    ],
)
def test_scaled_rope(tmp_path, options, slow):
    assert_logits(tmp_path, tiny.logits(tiny.write(tmp_path, "llama", **options), IDS, slow))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("stored", "kept"), [(ml_dtypes.bfloat16, tg.bfloat16), (np.float16, tg.float16)])
def test_16_bit_files_give_float32_logits_whether_widened_or_not(tmp_path, family, stored, kept):
    expected = tiny.logits(tiny.write(tmp_path, family, stored), IDS)
    assert_logits(tmp_path, expected)
    assert_logits(tmp_path, expected, dtype="auto")
    for dtype, held in {"auto": kept, tg.float32: tg.float32}.items():
        assert {
            p.dtype for p in models.from_pretrained(tmp_path, dtype=dtype).parameters() if p.ndim == 2
        } == {held}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_ways_to_store_the_same_weights(tmp_path, family):
    weights = tiny.write(tmp_path, family)
    expected = tiny.logits(weights, IDS)
    tokens = next(name for name in weights if "wte" in name or "embed" in name)
    derived = {
        "h.0.attn.bias": np.ones((1, 1, 4, 4), bool),
        "layers.0.self_attn.rotary_emb.inv_freq": np.ones(8),
    }
    for variant in (
        {name.partition(".")[2]: x for name, x in weights.items()} | derived,
        weights | {"lm_head.weight": weights[tokens].copy()},
        {"lm_head.weight" if name == tokens else name: x for name, x in weights.items()},
    ):
        rewrite(tmp_path, variant)
        assert_logits(tmp_path, expected)
    untied = weights | {"lm_head.weight": -weights[tokens]}
    rewrite(tmp_path, untied)
    assert_logits(tmp_path, -expected)

    (tmp_path / "model.safetensors").unlink()
    shards = {name: f"model-0000{number % 3}-of-00003.safetensors" for number, name in enumerate(weights)}
    for shard in set(shards.values()):
        safetensors.numpy.save_file({n: weights[n] for n in weights if shards[n] == shard}, tmp_path / shard)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    assert_logits(tmp_path, expected)
    (tmp_path / shard).unlink()
    with pytest.raises(models.ModelError, match=f"{shard}: No such file"):
        models.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gemma"}, "model_type = 'gemma' is not implemented; tapegrad has gpt2, llama"),
        ({"model_type": "bert", "architectures": ["BertModel"]}, "BertModel, with model_type = 'bert'"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "'LlamaForSequenceClassification' is not"),
        ({"hidden_act": "mish"}, "hidden_act = 'mish'"),
        ({"rope_scaling": {"rope_type": "yarn", "factor": 2}}, "rope_scaling: rope_type = 'yarn'"),
        ({"rope_parameters": {"rope_type": "dynamic"}}, "rope_parameters: rope_type = 'dynamic'"),
        ({"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor = 0.5"),
        ({"rope_parameters": {"mscale": 2}}, "mscale = 2"),
        ({"rope_scaling": {"rope_type": "linear"}}, "it lacks 'factor'"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"layer_types": ["full_attention", "sliding_attention"]}, "layer_types = 'sliding_attention'"),
        ({"per_layer_config": {"1": {"rms_norm_eps": 1}}}, "per_layer_config"),
        ({"sliding_window": 8}, "sliding_window = 8"),
        ({"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx = True"),
        ({"num_key_value_heads": 3}, "4 heads cannot share 3"),
        ({"hidden_size": "64"}, "must be a positive integer, not '64'"),
        ({"num_hidden_layers": 10**9}, "its files hold"),
        ({"num_hidden_layers": 3}, "lacks the tensor model.layers.2"),
        ({"num_hidden_layers": 1}, "holds the tensor model.layers.1"),
        (
            {"intermediate_size": 81},
            r"size mismatch for .*mlp.*: \(64, 80\) stored, \(64, 81\) by the config",
        ),
        ({"tie_word_embeddings": False}, "lacks the tensor lm_head.weight"),
    ],
)
def test_what_is_not_implemented_or_does_not_fit_is_refused_by_name(tmp_path, changes, message):
    tiny.write(tmp_path, "llama")
    tiny.edit_json(tmp_path / "config.json", **changes)
    with pytest.raises(models.ModelError, match=message):
        models.from_pretrained(tmp_path)


def test_a_model_larger_than_the_memory_is_refused(tmp_path, monkeypatch):
    tiny.write(tmp_path, "gpt2")
    monkeypatch.setattr("tapegrad.available_memory", lambda: 10_000)
    with pytest.raises(MemoryError, match="GB of memory"):
        models.from_pretrained(tmp_path)


def test_damaged_weights(tmp_path):
    weights, path = tiny.write(tmp_path, "gpt2"), tmp_path / "model.safetensors"
    whole = path.read_bytes()
    for damage, message in [
        (lambda: path.write_bytes(whole[:-5]), "model.safetensors"),
        (lambda: path.write_bytes(b"version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"),
        (lambda: rewrite(tmp_path, {name: x.astype(np.int8) for name, x in weights.items()}), "quantized"),
        (
            lambda: safetensors.numpy.save_file(weights, path, {"tapegrad-model": "2"}),
            "format version 2; upgrade",
        ),
        (path.unlink, "has no model.safetensors"),
    ]:
        damage()
        with pytest.raises(models.ModelError, match=message):
            models.from_pretrained(tmp_path)


def test_without_the_hub_extra_a_folder_loads_and_the_rest_says_what_to_install(tmp_path, monkeypatch):
    expected = tiny.logits(tiny.write(tmp_path, "gpt2"), IDS)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert_logits(tmp_path, expected)
    for call in (lambda: models.from_pretrained("someone/model"), lambda: models.load_tokenizer(tmp_path)):
        with pytest.raises(ImportError, match=r"pip install huggingface_hub"):
            call()


def test_a_name_on_the_hub_fetches_weights_only_for_a_config_that_is_implemented(tmp_path, monkeypatch):
    expected, asked = tiny.logits(tiny.write(tmp_path, "gpt2"), IDS), []

    def download(name, allow_patterns, **_):
        if name != "someone/model":
            raise OSError("404 Client Error.\nRepository Not Found")
        asked.extend(allow_patterns)
        return str(tmp_path)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert_logits("someone/model", expected)
    with pytest.raises(models.ModelError, match=r"no such folder.*404 Client Error. Repository"):
        models.from_pretrained("someone/other")
    asked.clear()
    tiny.edit_json(tmp_path / "config.json", model_type="t5")
    with pytest.raises(models.ModelError, match="t5"):
        models.from_pretrained("someone/model")
    assert "config.json" in asked and "model.safetensors" not in asked


@pytest.mark.parametrize(
    ("family", "targets"),
    [
        ("gpt2", None),
        ("gpt2", "all"),
        ("gpt2", ["mlp.c_proj"]),
        ("llama", None),
        ("llama", "all"),
        ("llama", "k_proj"),
    ],
)
def test_an_adapter_and_its_merged_model_have_the_same_logits(tmp_path, family, targets):
    weights = tiny.write(tmp_path / "base", family, ml_dtypes.bfloat16, torch_dtype="bfloat16")
    fresh = models.add_lora(models.from_pretrained(tmp_path / "base"), targets=targets)
    np.testing.assert_allclose(logits(fresh), tiny.logits(weights, IDS), atol=5e-5)

    model = trained_adapters(tmp_path / "base", alpha=4.5, targets=targets)
    models.save_adapter(model, tmp_path / "adapter")
    models.save_pretrained(model, tmp_path / "merged")
    factors = safetensors.numpy.load_file(tmp_path / "adapter/adapter_model.safetensors")
    for name in filter(lambda name: "lora_A" in name, factors):
        change = 4.5 / 3 * factors[name.replace("lora_A", "lora_B")] @ factors[name]
        matrix = name.removeprefix("base_model.model.").replace("lora_A.", "")
        weights[matrix] = weights[matrix].astype(np.float32) + (change.T if family == "gpt2" else change)
    expected = tiny.logits(weights, IDS)
    assert np.abs(expected - logits(fresh)).max() > 0.1
    np.testing.assert_allclose(logits(model), expected, atol=5e-5)
    assert_logits(tmp_path / "adapter", expected)
    assert_logits(tmp_path / "merged", expected)
    merged = safetensors.numpy.load_file(tmp_path / "merged/model.safetensors")
    assert merged.keys() == weights.keys()
    assert json.loads((tmp_path / "merged/config.json").read_text())["torch_dtype"] == "float32"
    for folder in ("adapter", "merged"):
        assert models.load_tokenizer(tmp_path / folder).end_tokens == {0}


def test_adapters_that_cannot_be_used(tmp_path):
    tiny.write(tmp_path / "base", "llama")
    model = trained_adapters(tmp_path / "base")
    with pytest.raises(ValueError, match="already has adapters"):
        models.add_lora(model)
    with pytest.raises(ValueError, match="no matrix 'c_attn'; choose among q_proj, k_proj"):
        trained_adapters(tmp_path / "base", targets=["c_attn"])
    for changes, message in [
        ({"use_dora": True}, "use_dora = True"),
        ({"peft_type": "IA3"}, "peft_type = 'IA3'"),
        ({"a_later_option": {"gain": 2}}, "a_later_option"),
        ({"lora_alpha": "8"}, "lora_alpha must be a positive number, not '8'"),
        ({"r": 4}, "size mismatch"),
        ({"base_model_name_or_path": str(tmp_path / "moved")}, "change base_model_name_or_path"),
    ]:
        models.save_adapter(model, tmp_path / "adapter")
        tiny.edit_json(tmp_path / "adapter/adapter_config.json", **changes)
        with pytest.raises(models.ModelError, match=message):
            models.from_pretrained(tmp_path / "adapter")


def test_a_run_keeps_every_option_of_its_decoder(tmp_path):
    options = {"key_value_heads": 1, "tied_head": False, "rope_scaling": models.RopeScaling(factor=2.0)}
    model = models.Decoder(
        models.DecoderConfig(vocabulary_size=3, width=8, layers=1, block="llama", **options)
    )
    models.save_run(tmp_path, model, models.CharacterTokenizer("abc"))
    ids = tg.tensor([[0, 2, 1]])
    for loaded in (models.load_run(tmp_path)[0], models.from_pretrained(tmp_path)):
        assert loaded.config == model.config and loaded(ids).equal(model(ids))


def test_a_run_with_a_wrong_size_is_refused_before_its_memory_is_taken(tmp_path):
    folder = shutil.copytree(STORED / "run-1", tmp_path / "run")
    sizes = json.loads((folder / "config.json").read_text())["model"]
    tiny.edit_json(folder / "config.json", model=sizes | {"width": 2048})
    for load in (models.load_run, models.from_pretrained):
        with pytest.raises(models.ModelError, match="its config describes"):
            load(folder)


def test_a_stored_merged_model_still_opens():
    logits = models.from_pretrained(STORED / "model-1")(tg.tensor([[1, 4, 2]]))[0, -1]
    # As transformers computes them from that folder.
    assert logits.tolist() == pytest.approx([-0.062235, -0.575556, -0.383649, 1.438914, -0.119708], abs=1e-5)


def test_a_stored_adapter_still_opens(tmp_path):
    folder = shutil.copytree(STORED / "adapter-1", tmp_path / "adapter")
    tiny.edit_json(folder / "adapter_config.json", base_model_name_or_path=str(STORED / "run-1"))
    assert list(models.generate(models.from_pretrained(folder), [3, 2], 4, temperature=0)) == [1, 0, 3, 2]


def test_a_stored_adapter_still_quantizes_its_base(tmp_path):
    folder = shutil.copytree(STORED / "adapter-2", tmp_path / "adapter")
    tiny.edit_json(folder / "adapter_config.json", base_model_name_or_path=str(STORED / "run-1"))
    model = models.from_pretrained(folder)
    assert model.quantize == "int8"
    assert list(models.generate(model, [3, 2], 4, temperature=0)) == [1, 0, 3, 2]


def test_a_stored_adapter_still_knows_its_base_by_its_checksum(tmp_path):
    folder = shutil.copytree(STORED / "adapter-1-checksums", tmp_path / "adapter")
    tiny.edit_json(folder / "adapter_config.json", base_model_name_or_path=str(STORED / "run-1"))
    model = models.from_pretrained(folder)
    assert list(models.generate(model, [3, 2], 4, temperature=0)) == [1, 0, 3, 2]
    models.save_pretrained(model, tmp_path / "merged")
    tiny.edit_json(folder / "adapter_config.json", base_model_name_or_path=str(tmp_path / "merged"))
    with pytest.raises(models.ModelError, match="other weights"):
        models.from_pretrained(folder)
