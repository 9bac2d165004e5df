import collections
import copy
import pickle

import numpy as np
import pytest
import tokenizers

import tapegrad as tg
import tiny_models as tiny
from tapegrad import models


@pytest.fixture(params=["gpt2", "llama"])
def model(request, tmp_path):
    tiny.write(tmp_path, request.param)
    return models.from_pretrained(tmp_path)


def constant_model(probabilities):
    """Its logits are the logarithms of these, whatever it reads."""
    config = models.DecoderConfig(
        vocabulary_size=len(probabilities), width=2, layers=1, heads=1, tied_head=False
    )
    model = models.Decoder(config, initialize=False).requires_grad_(False)
    model.norm.bias[0] = 1
    model.head.weight[:, 0] = tg.tensor(probabilities).log()
    return model


def test_a_cache_gives_the_logits_of_the_whole_sequence(model):
    ids, cache = tg.randint(tiny.VOCABULARY, (2, tiny.CONTEXT)), models.KVCache()
    with tg.no_grad():
        parts = [model(part, cache) for part in ids.split([5, 1, 1, 20, 1, 12], 1)]
        np.testing.assert_allclose(tg.cat(parts, 1).numpy(), model(ids).numpy(), atol=2e-5)
        with pytest.raises(ValueError, match="at most 0"):
            model(ids[:, :1], cache)


def test_a_cache_works_under_autocast(model):
    ids, cache = tg.randint(tiny.VOCABULARY, (1, 8)), models.KVCache()
    with tg.no_grad(), tg.autocast("cpu", dtype=tg.bfloat16):
        parts = [model(part, cache) for part in ids.split([5, 1, 2], 1)]
        np.testing.assert_allclose(tg.cat(parts, 1).float().numpy(), model(ids).float().numpy(), atol=0.1)


def test_a_cache_grows_and_survives_a_refused_call():
    model = models.Decoder(
        models.DecoderConfig(vocabulary_size=9, context=600, width=8, layers=1, block="llama")
    )
    ids, cache = tg.randint(9, (1, 600)), models.KVCache()
    with pytest.raises(RuntimeError, match="no_grad"):
        model(ids, cache)
    with tg.no_grad():
        model(ids[:, :3], cache)
        with pytest.raises(ValueError, match="a batch of 1"):
            model(ids[:, :2].T, cache)
        model(ids[:, 3:599], cache)
        np.testing.assert_allclose(model(ids[:, 599:], cache).numpy(), model(ids)[:, 599:].numpy(), atol=1e-6)


@pytest.mark.parametrize("twin", [copy.copy, copy.deepcopy, lambda cache: pickle.loads(pickle.dumps(cache))])
def test_a_copy_of_a_cache_goes_its_own_way(twin):
    model = models.Decoder(models.DecoderConfig(vocabulary_size=9, context=600, width=8, layers=1))
    ids, cache = tg.randint(9, (1, 600)), twin(models.KVCache())
    with tg.no_grad():
        model(ids[:, :3], cache)
        other = twin(cache)
        model(ids[:, 3:200], other)
        model(8 - ids[:, 3:200], cache)
        np.testing.assert_allclose(model(ids[:, 200:], other).numpy(), model(ids)[:, 200:].numpy(), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"repetition_penalty": 2}, [1, 2, 0, 0]),  # log 0.4 doubles to log 0.16
        ({"no_repeat_ngram_size": 2}, [0, 1, 0, 2]),
        ({"no_repeat_ngram_size": 1}, [1, 2, 3]),
        ({"suppress_tokens": [0, 99]}, [1, 1]),
    ],
    ids=str,
)
def test_greedy_tokens_under_penalties(options, expected):
    model = constant_model([0.4, 0.3, 0.2, 0.1])
    assert list(models.generate(model, [0], len(expected), temperature=0, **options)) == expected


def test_greedy_tokens_are_those_of_a_sliding_window(model):
    ids = list(range(1, 31))
    drawn = list(models.generate(model, ids, 25, temperature=0))
    for _ in range(25):
        ids.append(int(model(tg.tensor([ids[-tiny.CONTEXT :]]))[0, -1].argmax()))
    assert drawn == ids[30:]
    assert (
        list(models.generate(model, ids[:30], 25, temperature=0, end_tokens={drawn[9]}))
        == drawn[: drawn.index(drawn[9])]
    )


def test_a_long_context_is_read_again_only_now_and_then():
    model = models.Decoder(models.DecoderConfig(vocabulary_size=9, context=400, width=8, layers=1))
    lengths = []
    model.tokens.register_forward_pre_hook(lambda _, inputs: lengths.append(inputs[0].size(1)))
    assert len(list(models.generate(model, [1] * 500, 104))) == 104
    assert lengths == [400, 300, *[1] * 100, 300, 1]


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [1, 5, 0, 3, 1]),
        ({"temperature": 0.5}, [1, 25, 0, 9, 1]),
        ({"temperature": 1e-320}, [0, 1, 0, 0, 0]),
        ({"min_p": 0.3}, [0, 5, 0, 3, 0]),
        ({"top_k": 2}, [0, 5, 0, 3, 0]),
        ({"top_p": 0.51}, [0, 5, 0, 3, 0]),
        ({"top_p": 0.49}, [0, 1, 0, 0, 0]),
        ({"top_k": 2, "top_p": 0.6}, [0, 1, 0, 0, 0]),
    ],
    ids=str,
)
def test_tokens_come_as_often_as_the_options_say(options, weights):
    model = constant_model([0.1, 0.5, 1e-30, 0.3, 0.1])
    counts = collections.Counter(
        token for _ in range(20) for token in models.generate(model, [0], 50, **options)
    )
    assert set(counts) == set(np.flatnonzero(weights))
    assert [counts[token] / 1000 for token in range(5)] == pytest.approx(
        np.divide(weights, sum(weights)), abs=0.05
    )


def test_a_wide_nucleus():
    weights = np.linspace(2, 1, 1000)
    size = np.searchsorted(weights.cumsum(), 0.1 * weights.sum()) + 1
    model = constant_model(weights.tolist())
    assert size > 64 and set(models.generate(model, [0], 700, top_p=0.1)) == set(range(size))


def test_logits_that_are_not_finite_are_an_error():
    with pytest.raises(models.ModelError, match="a logit of nan"):
        next(models.generate(constant_model([0.5, -1.0]), [0], 1, temperature=0))


def sentencepiece_like(folder):
    """It marks the start of whatever it is given, adds a start token, and has an unknown token."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    special = ["</s>", "<s>", "<unk>"]
    tokenizer.train_from_iterator(
        [*tiny.TEXT.split(), "\n"],
        tokenizers.trainers.BpeTrainer(special_tokens=special, show_progress=False),
    )
    tokenizer.decoder = tokenizers.decoders.Metaspace()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


def test_streamed_text_has_whole_characters_and_keeps_its_spaces(tmp_path):
    tiny.write(tmp_path, "gpt2")
    tokenizer = models.load_tokenizer(tmp_path)
    pieces = list(tokenizer.decode_stream(tokenizer.encode("fox 世🦊").tolist()))
    assert "".join(pieces) == "fox 世🦊" and pieces[-2:] == ["世", "🦊"]
    assert list(tokenizer.decode_stream(tokenizer.encode("世").tolist()[:2])) == ["\ufffd"]
    assert tokenizer.encode_prompt("") == [0]

    sentencepiece_like(tmp_path)
    tokenizer = models.load_tokenizer(tmp_path)
    ids = tokenizer.encode_prompt("the lazy fox")
    assert ids[0] == 1 and list(tokenizer.decode_stream(ids[2:], ids[:2])) == [" lazy", " fox"]
    for prompt, name in {"the 世": r"'世' \(U\+4E16\)", "\udcff": r"U\+DCFF"}.items():
        with pytest.raises(models.TextError, match=f"{name}.* not in the model's vocabulary"):
            tokenizer.encode_prompt(prompt)


@pytest.mark.parametrize("make", [lambda _: tiny.byte_tokenizer(), sentencepiece_like])
def test_a_long_document_gets_the_tokens_that_it_would_get_whole(tmp_path, make):
    tiny.write(tmp_path, "gpt2")
    whole, text = make(tmp_path), tiny.TEXT * 20
    pieces = models.load_tokenizer(tmp_path).encode_documents([[text[:20001], text[20001:]], ["the fox"]])
    assert np.concatenate(list(pieces)).tolist() == [
        *whole.encode(text).ids,
        0,
        *whole.encode("the fox").ids,
        0,
    ]


def test_a_tokenizer_from_vocab_and_merges_and_the_end_tokens_of_the_generation_config(tmp_path):
    tiny.write(tmp_path, "gpt2")
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(models.ModelError, match=r"no tokenizer\.json"):
        models.load_tokenizer(tmp_path)
    whole, text = tiny.byte_tokenizer(), f"the lazy dög{tiny.END}"
    whole.model.save(str(tmp_path))
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [5, 7]}')
    tokenizer = models.load_tokenizer(tmp_path)
    assert tokenizer.encode(text).tolist() == whole.encode(text).ids and tokenizer.end_tokens == {5, 7}


@pytest.mark.parametrize("number", [-1, 3])
def test_an_id_outside_the_alphabet_is_not_decoded(number):
    tokenizer = models.CharacterTokenizer("abc")
    for decode in (tokenizer.decode, tokenizer.decode_stream):
        with pytest.raises(IndexError, match=f"the id {number} is outside a vocabulary of 3"):
            list(decode([number]))


@pytest.mark.parametrize("name", ["warmup_steps", "final_rate_share", "weight_decay"])
def test_a_recipe_refuses_negative_amounts(name):
    with pytest.raises(ValueError, match=f"{name} must not be negative"):
        models.Recipe(**{name: -1})
