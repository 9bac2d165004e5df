"""Decoders whose matrices are quantized while they load."""

import numpy as np
import pytest
import safetensors.numpy

import tapegrad as tg
import tiny_models
from tapegrad import models, nn
from tapegrad.nn import functional as F

IDS = tg.arange(24).view(2, 12) * 7


def distance(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize("family", tiny_models.CONFIGS)
@pytest.mark.parametrize(("quantize", "bits", "tied"), [("int8", 8, True), ("int4", 4, False)])
def test_each_matrix_is_the_quantized_form_of_the_float_models(tmp_path, family, quantize, bits, tied):
    tiny_models.write(tmp_path, family, tie_word_embeddings=tied)
    whole, model = models.from_pretrained(tmp_path), models.from_pretrained(tmp_path, quantize=quantize)
    assert model.origin.checksum == whole.origin.checksum
    with tg.no_grad():
        for name, parameter in whole.named_parameters():
            path = name.removesuffix(".weight")
            if parameter.ndim == 1 or path == "positions":
                assert model.get_parameter(name).equal(parameter)
                continue
            layer = model.get_submodule(path)
            assert layer.packed.equal(F.quantize_weight(parameter, bits if "." in path else 8))
            parameter.copy_(layer.weight)
    assert distance(model(IDS), whole(IDS)) < 0.05
    assert distance(model.double()(IDS), whole.double()(IDS)) < 1e-9


@pytest.mark.parametrize("family", ["gpt2", "qwen2"])
def test_lora_trains_on_top_and_both_kinds_of_folder_give_its_results(tmp_path, family):
    (tmp_path / "base").mkdir()
    tiny_models.write(tmp_path / "base", family)
    model = models.add_lora(models.from_pretrained(tmp_path / "base", quantize="int4"), targets="all")
    recipe = models.Recipe(steps=20, batch=4, context=8, learning_rate=0.01, warmup_steps=1, recompute=True)
    losses = [progress.train_loss for progress in models.train(model, tg.arange(2000) % 9, recipe)]
    assert losses[-1] < losses[0] / 2
    models.save_adapter(model.eval(), tmp_path / "adapter")
    models.save_pretrained(model, tmp_path / "merged")
    assert models.from_pretrained(tmp_path / "adapter")(IDS).equal(model(IDS))
    for chosen in (None, "int8"):
        other = models.from_pretrained(tmp_path / "adapter", quantize=chosen)
        assert other.quantize == chosen and not other(IDS).equal(model(IDS))
        models.save_adapter(other, tmp_path / "again")
        assert models.from_pretrained(tmp_path / "again").quantize == chosen
        with safetensors.safe_open(tmp_path / "again/adapter_model.safetensors", "np") as file:
            assert file.metadata()["tapegrad-adapter"] == ("2" if chosen else "1")
    assert distance(models.from_pretrained(tmp_path / "merged").double()(IDS), model.double()(IDS)) < 1e-5


def test_a_run_is_quantized_and_saved_too(tmp_path):
    config = models.DecoderConfig(vocabulary_size=3, context=8, width=16, layers=1, heads=2)
    models.save_run(tmp_path / "run", models.Decoder(config), models.CharacterTokenizer("abc"))
    model, ids = models.from_pretrained(tmp_path / "run", quantize="int8"), tg.tensor([[0, 2, 1]])
    models.save_pretrained(model, tmp_path / "copy")
    assert isinstance(model.blocks[0].feed_forward.up, nn.QuantizedLinear)
    for folder in ("run", "copy"):
        assert distance(model(ids), models.from_pretrained(tmp_path / folder)(ids)) < 0.02


def test_the_state_loads_into_a_blank_decoder_which_generates_the_same(tmp_path):
    tiny_models.write(tmp_path, "llama")
    model = models.from_pretrained(tmp_path, quantize="int4")
    blank = models.Decoder(model.config, initialize=False, quantize="int4")
    blank.load_state_dict(model.state_dict())
    tokens = list(models.generate(blank, [5, 6], 6, temperature=0))
    assert model(tg.tensor([[5, 6, *tokens[:-1]]]))[0, 1:].argmax(1).tolist() == tokens


def test_refusals(tmp_path):
    weights = tiny_models.write(tmp_path, "llama")
    with pytest.raises(ValueError, match="quantize must be 'int8', 'int4', 'auto' or None, not 4"):
        models.from_pretrained(tmp_path, quantize=4)
    with pytest.raises(models.TrainingError, match="quantized matrices cannot be trained"):
        models.train(models.from_pretrained(tmp_path, quantize="int8"), tg.arange(2000) % 9, models.Recipe())
    weights["model.layers.1.mlp.up_proj.weight"][3, 3] = np.nan
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(models.ModelError, match=r"model\.safetensors.*NaN"):
        models.from_pretrained(tmp_path, quantize="int8")
