"""Attention, the Transformer modules, normalized weights and modules' hooks against PyTorch."""

import pytest
import torch

import tapegrad as tg
from cases.checks import assert_close

N, L, S, E, H = 3, 4, 5, 8, 2


def converted(library, value):
    return library.from_dlpack(value.clone()) if isinstance(value, torch.Tensor) else value


def follow(make, args, kwargs=None):
    """Trains the same module in both libraries, and compares every result and the final state."""
    ours, theirs = make(tg).double(), make(torch).double()
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert list(dict(ours.named_parameters())) == list(dict(theirs.named_parameters()))
    with torch.no_grad():
        for parameter in theirs.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    ours.load_state_dict({key: converted(tg, value) for key, value in theirs.state_dict().items()})
    results = []
    for library, module in ((tg, ours), (torch, theirs)):
        tensors = {id(x): converted(library, x).requires_grad_() for x in args}
        options = {name: converted(library, x) for name, x in (kwargs or {}).items()}
        optimizer, seen = library.optim.SGD(module.parameters(), lr=0.02, momentum=0.5), []
        for step in range(4):
            module.train(step < 3)
            outputs = module(*(tensors[id(x)] for x in args), **options)
            outputs = [y for y in (outputs if isinstance(outputs, tuple) else [outputs]) if y is not None]
            optimizer.zero_grad()
            sum(y.sin().sum() for y in outputs).backward()
            optimizer.step()
            seen += outputs
        results.append([*seen, *(x.grad for x in tensors.values()), *module.state_dict().values()])
    assert [tuple(x.shape) for x in results[0]] == [tuple(x.shape) for x in results[1]]
    assert_close(*results)


def sequence(length, width, layout):
    sizes = {"batch first": (N, length), "length first": (length, N), "unbatched": (length,)}[layout]
    return torch.randn(*sizes, width, dtype=torch.float64)


def hidden(*shape):
    mask = torch.rand(shape) < 0.4
    mask[..., 0] = False
    return mask


def causal(size):
    return torch.nn.Transformer.generate_square_subsequent_mask(size, dtype=torch.float64)


@pytest.mark.filterwarnings("ignore:Support for mismatched")
@pytest.mark.parametrize("layout", ["batch first", "length first", "unbatched"])
@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("masks", ["none", "bool", "float", "mixed", "padding"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bias": False, "add_zero_attn": True},
        {"kdim": 3, "vdim": 6, "add_bias_kv": True, "add_zero_attn": True},
    ],
)
def test_attention(layout, need_weights, masks, options):
    batch = () if layout == "unbatched" else (N,)
    per_head = (H * (N if batch else 1), L, S)
    given = {
        "none": {},
        "bool": {"attn_mask": hidden(*per_head), "key_padding_mask": hidden(*batch, S)},
        "float": {
            "attn_mask": torch.randn(L, S).double(),
            "key_padding_mask": torch.randn(*batch, S).double(),
        },
        "mixed": {"attn_mask": torch.randn(per_head).double(), "key_padding_mask": hidden(*batch, S)},
        "padding": {"key_padding_mask": hidden(*batch, S), "average_attn_weights": False},
    }[masks]
    widths = (E, options.get("kdim", E), options.get("vdim", E))
    follow(
        lambda library: library.nn.MultiheadAttention(E, H, batch_first=layout == "batch first", **options),
        [sequence(length, width, layout) for length, width in zip((L, S, S), widths, strict=True)],
        {**given, "need_weights": need_weights},
    )


@pytest.mark.parametrize("need_weights", [False, True])
def test_causal_self_attention(need_weights):
    x = sequence(L, E, "length first")
    options = {"attn_mask": causal(L), "is_causal": True, "need_weights": need_weights}
    follow(lambda library: library.nn.MultiheadAttention(E, H), [x, x, x], options)


@pytest.mark.filterwarnings("ignore:enable_nested_tensor", "ignore:Support for mismatched")
@pytest.mark.parametrize("layout", ["batch first", "length first", "unbatched"])
@pytest.mark.parametrize(
    "options", [{}, {"norm_first": True, "activation": "gelu", "bias": False, "layer_norm_eps": 0.1}]
)
def test_transformer(layout, options):
    batch = () if layout == "unbatched" else (N,)
    masks = {
        "src_mask": hidden(S, S),
        "tgt_mask": causal(L),
        "memory_mask": hidden(L, S),
        "src_key_padding_mask": hidden(*batch, S),
        "tgt_key_padding_mask": hidden(*batch, L),
        "memory_key_padding_mask": hidden(*batch, S),
    }
    follow(
        lambda library: library.nn.Transformer(
            E, H, 2, 2, 6, 0, batch_first=layout == "batch first", **options
        ),
        [sequence(S, E, layout), sequence(L, E, layout)],
        masks if options else {"tgt_mask": causal(L), "tgt_is_causal": True},
    )


def test_stacks_of_layers_with_a_module_as_activation():
    def encoder(library):
        layer = library.nn.TransformerEncoderLayer(E, H, 6, 0, library.nn.SiLU(), batch_first=True)
        return library.nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)

    def decoder(library):
        return library.nn.TransformerDecoder(library.nn.TransformerDecoderLayer(E, H, 6, 0, library.tanh), 2)

    follow(encoder, [sequence(L, E, "batch first")], {"mask": causal(L), "is_causal": True})
    follow(decoder, [sequence(L, E, "length first"), sequence(S, E, "length first")])


def test_starting_values_have_the_same_spread():
    ours, theirs = (
        library.nn.Sequential(
            library.nn.MultiheadAttention(512, 2, kdim=64, add_bias_kv=True),
            library.nn.TransformerEncoderLayer(512, 2, 512),
            library.nn.Transformer(512, 2, 1, 1, 512, batch_first=True),
        ).state_dict()
        for library in (tg, torch)
    )
    spreads = [{key: x.square().mean().sqrt().item() for key, x in state.items()} for state in (ours, theirs)]
    assert spreads[0] == pytest.approx(spreads[1], rel=0.2)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("is_older", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("weight_norm", {}),
        ("weight_norm", {"dim": 1}),
        ("weight_norm", {"dim": None}),
        ("weight_norm", {"name": "bias"}),
        ("spectral_norm", {}),
        ("spectral_norm", {"dim": 1, "n_power_iterations": 2}),
    ],
)
def test_normalized_weights(is_older, name, options):
    def make(library):
        utils = library.nn.utils if is_older else library.nn.utils.parametrizations
        return getattr(utils, name)(library.nn.Linear(E, 5), **options)

    follow(make, [sequence(L, E, "unbatched")])


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_normalized_weights_of_other_layers():
    x = sequence(L, E, "batch first")
    follow(lambda library: library.nn.utils.spectral_norm(library.nn.ConvTranspose1d(L, 2, 3)), [x])
    follow(lambda library: library.nn.utils.weight_norm(library.nn.Conv1d(L, 2, 3)), [x])
    follow(
        lambda library: library.nn.utils.parametrizations.weight_norm(library.nn.GRU(E, 3), "weight_hh_l0"),
        [x],
    )
    follow(lambda library: library.nn.utils.weight_norm(library.nn.RNN(E, 3), "weight_ih_l0"), [x])


def test_backward_hooks_see_the_same_gradients():
    seen = {tg: [], torch: []}

    def make(library):
        def after(module, grad_input, grad_output):
            seen[library].append([*grad_input, *grad_output])
            return None if grad_input[0] is None else (grad_input[0].clamp(min=0),)

        nn = library.nn
        body = nn.Sequential(nn.Linear(E, 3), nn.Tanh(), nn.Linear(3, 2))
        for module in (body, *body):
            module.register_full_backward_hook(after)
        body[1].register_full_backward_pre_hook(lambda module, grad_output: (2 * grad_output[0],))
        return body

    follow(make, [sequence(L, E, "unbatched")])
    assert len(seen[tg]) == 16
    assert_close(*([x for call in calls for x in call] for calls in seen.values()))


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [("eye_", (3, 5), {}), ("dirac_", (4, 3, 2, 3), {}), ("dirac_", (6, 2, 3), {"groups": 2})],
)
def test_fixed_starting_values(name, shape, options):
    assert_close(
        *([getattr(library.nn.init, name)(library.ones(shape), **options)] for library in (tg, torch))
    )
