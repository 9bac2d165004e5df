"""What Mistral, Qwen2 and Qwen3 add to the decoder, and sequences that share a row."""

import numpy as np
import pytest

import tapegrad as tg
import tiny_models as tiny
from tapegrad import models

IDS = list(range(3, 290, 9))
SLIDING = {"sliding_window": 5, "use_sliding_window": True}


@pytest.mark.parametrize(
    ("family", "options", "windows"),
    [
        ("mistral", {"sliding_window": 5}, (5, 5)),
        ("mistral", {"sliding_window": 1}, (1, 1)),
        ("mistral", {"sliding_window": None}, (None, None)),
        ("qwen2", {"sliding_window": 5, "max_window_layers": 0}, (None, None)),
        ("qwen2", SLIDING | {"max_window_layers": 1}, (None, 5)),
        ("qwen3", {}, (None, None)),
        ("qwen3", SLIDING | {"layer_types": ["sliding_attention", "full_attention"]}, (5, None)),
    ],
    ids=str,
)
def test_logits_whole_from_a_cache_and_saved_again(tmp_path, monkeypatch, family, options, windows):
    monkeypatch.setattr("tapegrad.models._decoder._MASKED_QUERIES", 7)
    expected = tiny.logits(tiny.write(tmp_path / "a", family, **options), IDS, windows=windows)
    models.save_pretrained(models.from_pretrained(tmp_path / "a"), tmp_path / "b")
    model, ids, cache = models.from_pretrained(tmp_path / "b"), tg.tensor([IDS]), models.KVCache()
    with tg.no_grad():
        pieces = [model(part, cache) for part in ids.split([3, 1, 1, 1, 4, 1, 17, 4], 1)]
        for logits in (model(ids), tg.cat(pieces, 1)):
            np.testing.assert_allclose(logits[0].numpy(), expected, atol=1e-4)


@pytest.mark.parametrize("family", tiny.CONFIGS)
@pytest.mark.parametrize("recompute", [False, True])
def test_sequences_in_one_row_do_not_see_each_other(tmp_path, family, recompute):
    tiny.write(tmp_path, family)
    model, ids, lengths = (
        models.from_pretrained(tmp_path, dtype=tg.float64),
        tg.tensor([IDS * 2]),
        [30, 1, 33],
    )
    apart = tg.cat([model.features(part) for part in ids.split(lengths, 1)], 1)
    packed = model.features(ids, lengths=lengths, recompute=recompute)
    tg.testing.assert_close(packed, apart)
    gradients = []
    for features in (packed, apart):
        model.zero_grad()
        features.sin().sum().backward()
        gradients.append([parameter.grad.clone() for parameter in model.parameters()])
    tg.testing.assert_close(*gradients)
    with pytest.raises(ValueError, match="must be positive, fill the rows"):
        model.features(ids, lengths=[30, 30])


@pytest.mark.parametrize("window", [None, 5])
def test_the_last_position_alone(tmp_path, window):
    tiny.write(tmp_path, "mistral", sliding_window=window)
    model, ids, cache = (
        models.from_pretrained(tmp_path, dtype=tg.float64),
        tg.tensor([IDS, IDS[::-1]]),
        models.KVCache(),
    )
    whole = model.features(ids)
    tg.testing.assert_close(model.features(ids, only_last=True), whole[:, -1:])
    with tg.no_grad():
        tg.testing.assert_close(model.features(ids[:, :9], cache, only_last=True), whole[:, 8:9])
        tg.testing.assert_close(model.features(ids[:, 9:], cache), whole[:, 9:])


def test_generate_reads_only_what_its_cache_lacks(tmp_path):
    tiny.write(tmp_path, "mistral", sliding_window=5)
    model, cache, read = models.from_pretrained(tmp_path), models.KVCache(), []
    model.tokens.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].size(1)))
    first = list(models.generate(model, IDS[:10], 4, temperature=0, cache=cache))
    for prompt, unread in [([*IDS[:10], *first, 7, 8], 3), ([*IDS[:6], 1, 2], 2), (IDS[:3], 1), (IDS, 29)]:
        expected = list(models.generate(model, prompt, 12, temperature=0))
        read.clear()
        assert list(models.generate(model, prompt, 12, temperature=0, cache=cache)) == expected
        assert read[0] == unread


def test_a_run_keeps_the_new_fields(tmp_path):
    config = models.DecoderConfig(
        vocabulary_size=3,
        width=8,
        layers=2,
        query_key_norm=True,
        sliding_window=2,
        full_attention_layers=(1,),
    )
    models.save_run(tmp_path, models.Decoder(config), models.CharacterTokenizer("abc"))
    assert models.load_run(tmp_path)[0].config == config
