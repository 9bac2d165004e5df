"""The layers and tools that PyTorch's own databases of samples leave out, or cannot compare since they are random."""

import importlib

import numpy as np
import pytest
import torch

import tapegrad as tg


def both(program):
    """Runs program(library, draw) in each, where draw(*shape) gives the same float64 values."""
    results = []
    for library in (tg, torch):
        rng = np.random.default_rng(0)
        tensors = program(library, lambda *shape: library.tensor(rng.random(shape)))  # noqa: B023
        results.append([x.detach().numpy() for x in tensors])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-6, 1e-9, strict=True)


def filled(module, draw):
    module.double().load_state_dict({name: draw(*x.shape) - 0.5 for name, x in module.state_dict().items()})
    return module


@pytest.mark.parametrize("size", [(9, 11), (80, 130), (70, 5), (1, 90)], ids=str)
@pytest.mark.parametrize(
    ("mode", "antialias"),
    [("bilinear", True), ("bicubic", True), ("lanczos", True), ("bilinear", False), ("bicubic", False)],
)
def test_bytes_are_resized_to_the_same_bytes(mode, antialias, size):
    def program(library, draw):
        x = (draw(2, 70, 90, 3) * 256).byte().permute(0, 3, 1, 2)
        resize = library.nn.functional.interpolate
        return [resize(y, size, mode=mode, antialias=antialias) for y in (x, x.contiguous(), x.double())]

    both(program)


@pytest.mark.parametrize("rank", [2, 3])
def test_fractional_max_pool(rank):
    def program(library, draw):
        pool = getattr(library.nn, f"FractionalMaxPool{rank}d")
        layer = pool((2, 3, 1)[:rank], None, 0.4, True, draw(2, 3, rank))
        return layer(draw(2, 3, 11, 13, 9)[(..., 0) if rank == 2 else ...])

    both(program)


def test_adaptive_softmax():
    def program(library, draw):
        layer, x = (
            filled(library.nn.AdaptiveLogSoftmaxWithLoss(16, 9, [2, 5], head_bias=True), draw),
            draw(9, 16),
        )
        output, loss = layer(x, library.arange(9))
        return (
            output,
            layer.log_prob(x),
            layer.predict(x),
            *library.autograd.grad(loss, [*layer.parameters()]),
        )

    both(program)


def test_pruning():
    def program(library, draw):
        prune = importlib.import_module(f"{library.__name__}.nn.utils.prune")
        first, second = filled(library.nn.Conv1d(4, 6, 3), draw), filled(library.nn.Linear(5, 4), draw)
        prune.ln_structured(first, "weight", 0.3, 2, 0)
        prune.l1_unstructured(first, "weight", 5)
        prune.ln_structured(first, "weight", 1, 1, -3, draw(6, 4, 3))
        prune.custom_from_mask(second, "weight", draw(4, 5) > 0.2)
        places = [(first, "weight"), (second, "weight"), (second, "bias")]
        prune.global_unstructured(places, prune.L1Unstructured, amount=0.4)
        return *first.state_dict().values(), *second.state_dict().values(), first.weight

    both(program)


@pytest.mark.parametrize(
    "options", [{}, {"lr": 0.7, "eps": (0.3, 0.9), "d": 1.1, "weight_decay": 0.1, "maximize": True}]
)
def test_adafactor(options):
    def program(library, draw):
        parameters = [library.nn.Parameter(draw(*shape)) for shape in [(), (3,), (3, 4), (2, 3, 2)]]
        optimizer = library.optim.Adafactor(parameters, **options)
        for _ in range(5):
            for parameter in parameters:
                parameter.grad = draw(*parameter.shape) - 0.5
            optimizer.step()
        return *parameters, optimizer.state[parameters[2]]["row_var"]

    both(program)


@pytest.mark.parametrize(
    "call",
    [
        "t.batch_norm(r(4, 3), r(3), r(3), r(3), r(3), False, 0.1, 0.2, False)",
        "t.instance_norm(r(2, 3, 4), r(3), r(3), None, None, True, 0.1, 0.2, False)",
        "t.convolution(r(1, 2, 5), r(2, 3, 2), r(3), [2], [1], [3], True, [1], 1)",
        "t.convolution(r(1, 2, 5, 5), r(4, 1, 2, 2), None, [2, 1], [1, 0], [1, 2], False, [0, 0], 2)",
        "t.embedding(r(3, 2), t.tensor([2, 0]))",
        "t.grid_sampler(r(1, 2, 3, 3), t.affine_grid_generator(r(1, 2, 3), [1, 2, 4, 4], True), 2, 1, False)",
        "t.cat(t.adaptive_max_pool1d(r(2, 5), 2))",
        "t.norm_except_dim(r(2, 3, 4), 3, 1)",
        "t.cat(t.lstm_cell(r(2, 3), (r(2, 1), r(2, 1)), r(4, 3), r(4, 1), r(4), r(4)))",
        "t.gru_cell(r(2, 3), r(2, 1), r(3, 3), r(3, 1))",
        "t.rnn_tanh_cell(r(2, 3), r(2, 1), r(1, 3), r(1, 1)) + t.rnn_relu_cell(r(2, 3), r(2, 1), r(1, 3), r(1, 1))",
        "t.cat(t.gru(r(2, 2, 3), r(1, 2, 1), [r(3, 3), r(3, 1), r(3), r(3)], True, 1, 0.0, False, False, True))",
        "t.lstm(r(3, 1, 2), [r(2, 1, 1)] * 2, [r(4, 2), r(4, 1), r(4, 2), r(4, 1)], False, 1, 0.0, True, True, False)[0]",
        "t.lstm(r(3, 1, 1), [r(1, 1, 1), r(1, 1, 2)], [r(8, 1), r(8, 1), r(1, 2)], False, 1, 0.0, True, False, False)[2]",
        "t.rnn_tanh(r(3, 1), t.tensor([2, 1]), r(2, 2, 1), [r(1, 1) for _ in 'abcd'], False, 2, 0.5, False, False)[1]",
        "t.rnn_relu(r(3, 2, 1), r(1, 2, 1), [r(1, 1), r(1, 1)], False, 1, 0.0, False, False, False)[0]",
        "t.embedding_bag(r(4, 2), t.tensor([3, 0, 1, 1]), t.tensor([0, 2, 2]), False, 1)[0]",
        "t.cat([x.flatten() for x in t.embedding_bag(r(4, 2), t.tensor([3, 0, 1, 2]), t.tensor([0, 2, 2]), False, 2)])",
        "t.binary_cross_entropy_with_logits(r(3), r(3), r(3).detach(), r(3).detach(), 2)",
        "t.cosine_embedding_loss(r(2, 3), r(2, 3), t.tensor([1, -1]), -0.5, 0)",
        "t.ctc_loss(r(4, 1, 3).log_softmax(2), t.tensor([[1, 2]]), [4], [2])",
        "t.hinge_embedding_loss(r(2), t.tensor([1, -1]), 2.0) + t.margin_ranking_loss(r(2), r(2), t.ones(2), 3.0, 2)",
        "t.kl_div(r(2, 3), r(2, 3), 1, log_target=True) + t.poisson_nll_loss(r(3), r(3), True, False, 1e-8, 2)",
        "t.triplet_margin_loss(r(2, 3), r(2, 3), r(2, 3), 3.0, 1, swap=True, reduction=0)",
        "t.cat(t._foreach_mul([r(2), r(1)], scalar=3) + t._foreach_lerp([r(2)], weight=0.3, tensors1=[r(2)]))",
        "t.cat(t.native_dropout(r(3), 1.0, True))",
        "t.nn.functional.grouped_mm(r(2, 4, 4).float(), r(4, 8).float(), offs=t.tensor([4, 8]).int())",
    ],
)
def test_a_call(call):
    both(lambda library, draw: [eval(call, {"t": library, "r": draw})])
