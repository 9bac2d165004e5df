import copy
import functools
import math
import pickle

import pytest

import tapegrad as tg
from tapegrad import nn


def test_attention_is_its_formula():
    layer, x = nn.MultiheadAttention(6, 2, batch_first=True), tg.randn(3, 4, 6)
    q, k, v = ((x @ weight.T).view(3, 4, 2, 3).transpose(1, 2) for weight in layer.in_proj_weight.chunk(3))
    future = tg.ones(4, 4, dtype=tg.bool).triu(1)
    weights = (q @ k.mT / math.sqrt(3)).masked_fill(future, -math.inf).softmax(-1)
    expected = layer.out_proj((weights @ v).transpose(1, 2).flatten(2))
    for options in ({"attn_mask": future}, {"is_causal": True}):
        output, averaged = layer(x, x, x, **options)
        assert tg.allclose(output, expected, atol=1e-6) and tg.allclose(averaged, weights.mean(1), atol=1e-6)
        assert tg.allclose(layer(x, x.clone(), x, need_weights=False, **options)[0], expected, atol=1e-6)


@pytest.mark.parametrize("need_weights", [False, True])
def test_a_sequence_that_is_all_padding_gives_no_nan(need_weights):
    layer, x = nn.MultiheadAttention(4, 2), tg.randn(3, 2, 4, requires_grad=True)
    output, _ = layer(x, x, x, tg.tensor([[False] * 3, [True] * 3]), need_weights)
    output.sum().backward()
    assert not output[:, 1].any() and x.grad.isfinite().all()


@pytest.mark.parametrize("need_weights", [False, True])
def test_a_learned_mask_gets_its_gradient_under_the_causal_hint(need_weights):
    layer, x = nn.MultiheadAttention(4, 2).double(), tg.randn(3, 4).double()
    causal = nn.Transformer.generate_square_subsequent_mask(3)

    def attend(bias):
        return layer(x, x, x, None, need_weights, bias + causal, is_causal=bias.requires_grad)[0]

    bias = tg.zeros(3, 3, dtype=tg.float64, requires_grad=True)
    assert tg.allclose(
        tg.autograd.grad(attend(bias).sum(), bias)[0],
        tg.func.jacfwd(lambda b: layer(x, x, x, attn_mask=b + causal)[0].sum())(bias),
    )


@pytest.mark.parametrize("need_weights", [False, True])
def test_dropout_acts_only_in_training(need_weights):
    layer, x = nn.MultiheadAttention(4, 2, 0.5), tg.randn(9, 4)
    for training in (True, False):
        first, second = (layer.train(training)(x, x, x, need_weights=need_weights)[0] for _ in range(2))
        assert tg.equal(first, second) != training


def test_wrong_shapes_are_named():
    layer, x = nn.MultiheadAttention(4, 2), tg.randn(3, 2, 4)
    for arguments, message in [
        ({"key": x[:, :1], "value": x[:, :1]}, r"\(S, N, 4\).*\(3, 1, 4\)"),
        ({"query": x[..., :2]}, r"\(3, 2, 2\)"),
        ({"attn_mask": tg.zeros(2, 3, 3)}, r"attn_mask has shape \(2, 3, 3\), not \(3, 3\) or \(4, 3, 3\)"),
        ({"key_padding_mask": tg.zeros(3, 2)}, r"not \(2, 3\)"),
        ({"attn_mask": tg.zeros(3, 3, dtype=tg.int64)}, "bool or floating"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            layer(**{"query": x, "key": x, "value": x, **arguments})
    with pytest.raises(AssertionError, match="divisible"):
        nn.MultiheadAttention(5, 2)
    with pytest.raises(RuntimeError, match="swish"):
        nn.TransformerEncoderLayer(4, 2, activation="swish")


def test_a_transformer_has_every_derivative():
    model = nn.Transformer(4, 2, 1, 1, 3, 0, "gelu", dtype=tg.float64)
    source, target = (tg.randn(length, 4, dtype=tg.float64, requires_grad=True) for length in (3, 2))

    def run(source, target):
        return model(
            source, target, tgt_is_causal=True, memory_key_padding_mask=tg.tensor([False, False, True])
        )

    assert tg.autograd.gradcheck(run, [source, target], check_forward_ad=True)
    assert tg.autograd.gradgradcheck(run, [source, target])
    assert tg.allclose(tg.vmap(run, (0, None))(source.expand(2, 3, 4), target)[1], run(source, target))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_stack_copies_its_layer_and_can_be_copied(duplicate):
    encoder, x = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 3), 2).eval(), tg.randn(3, 2, 4)
    first, second = (layer.linear1.weight for layer in encoder.layers)
    assert tg.equal(first, second) and first.data_ptr() != second.data_ptr()
    assert tg.equal(duplicate(encoder)(x), encoder(x))


@pytest.mark.parametrize("need_weights", [False, True])
def test_attention_under_autocast(need_weights):
    layer, x = nn.MultiheadAttention(8, 2, add_bias_kv=True), tg.randn(5, 2, 8)
    options = {"need_weights": need_weights, "attn_mask": tg.randn(5, 5)}
    with tg.autocast("cpu"):
        output, _ = layer(x, x, x, **options)
    assert output.dtype == tg.bfloat16 and tg.allclose(
        output.float(), layer(x, x, x, **options)[0], atol=0.05
    )


def derivatives(attend, inputs, directions, seed):
    """The result's tangent, the gradients, and their tangents and gradients in turn."""

    def gradients(*inputs):
        return tg.func.vjp(attend, *inputs)[1](seed)

    return (
        tg.func.jvp(attend, inputs, directions)[1],
        *gradients(*inputs),
        *tg.func.jvp(gradients, inputs, directions)[1],
        *tg.func.vjp(gradients, *inputs)[1](directions),
    )


@pytest.mark.parametrize("filler", [math.nan, math.inf])
@pytest.mark.parametrize("spoilt", range(7))
@pytest.mark.parametrize("way", ["bool", "added", "with weights"])
def test_a_nan_stays_in_its_own_document_in_every_mode(way, spoilt, filler):
    document = tg.tensor([0, 0, 0, 1, 1])
    sees = document[:, None] == document
    mask = tg.zeros(5, 5).masked_fill(~sees, -math.inf) if way == "added" else sees
    eye = tg.eye(4, dtype=tg.float64)
    separate = {"use_separate_proj_weight": True, **{f"{name}_proj_weight": eye for name in "qkv"}}

    def attend(q, k, v):
        if way != "with weights":
            return nn.functional.scaled_dot_product_attention(q, k, v, mask)
        settings = (4, 2, None, None, None, None, False, 0.0, eye, None)
        return nn.functional.multi_head_attention_forward(q, k, v, *settings, attn_mask=~sees, **separate)[0]

    operands = list(tg.randn(7, 5, 4, dtype=tg.float64))
    clean = derivatives(attend, tuple(operands[:3]), tuple(operands[3:6]), operands[6])
    operands[spoilt][4] = filler
    found = derivatives(attend, tuple(operands[:3]), tuple(operands[3:6]), operands[6])
    assert all(tg.allclose(x[:3], y[:3]) for x, y in zip(found, clean, strict=True))
    assert not all(x[3:].isfinite().all() for x in found)


def test_forward_mode_hides_a_nan_from_earlier_queries():
    q, k, v = tg.randn(3, 2, 5, 4)
    v[:, 3, 0] = k[:, 4] = math.nan

    def tangent(length):
        inputs = (q[:, :length], k[:, :length], v[:, :length])
        attend = functools.partial(nn.functional.scaled_dot_product_attention, is_causal=True)
        return tg.func.jvp(attend, inputs, inputs)[1]

    assert tg.allclose(tangent(5)[:, :3], tangent(3), atol=1e-6)
    assert tangent(5)[:, 3].isnan().tolist() == [[True, False, False, False]] * 2
