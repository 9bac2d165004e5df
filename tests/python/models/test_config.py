"""Each choice in a decoder's block is a field of its config."""

import itertools

import pytest

import tapegrad as tg
from tapegrad import models, nn


@pytest.mark.parametrize(
    ("block", "norm", "positions", "gated"),
    list(itertools.product(("gpt", "llama"), ("layer", "rms"), ("learned", "rope"), (False, True))),
)
def test_a_field_overrules_the_block(tmp_path, block, norm, positions, gated):
    config = models.DecoderConfig(
        vocabulary_size=3,
        context=4,
        width=8,
        layers=1,
        heads=2,
        block=block,
        norm=norm,
        positions=positions,
        gated=gated,
    )
    model, ids = models.Decoder(config), tg.tensor([[0, 2, 1]])
    assert type(model.norm) is {"layer": nn.LayerNorm, "rms": nn.RMSNorm}[norm]
    assert (model.positions is None, model.blocks[0].feed_forward.gate is not None) == (
        positions == "rope",
        gated,
    )
    assert sum(weight.numel() for weight in model.parameters() if weight.ndim == 2) == config.matrix_elements
    models.save_run(tmp_path, model, models.CharacterTokenizer("abc"))
    loaded, _ = models.load_run(tmp_path)
    assert loaded.config == config
    tg.testing.assert_close(models.add_lora(loaded, targets="all")(ids), model(ids))


@pytest.mark.parametrize("field", ["norm", "positions", "activation"])
def test_a_choice_that_we_lack_is_refused(field):
    with pytest.raises(ValueError, match=f"{field} must be one of .*, not 'other'"):
        models.DecoderConfig(vocabulary_size=3, **{field: "other"})
