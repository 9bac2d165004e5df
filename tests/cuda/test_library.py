"""The library's Python on the GPU: modules, optimizers, autocast, checkpoints, distributions and transforms."""

import copy
import itertools

import pytest

import tapegrad as tg
from devices import assert_same, same_on_both
from tapegrad import distributions, func, nn, optim
from tapegrad.nn import functional as F
from tapegrad.nn.utils import rnn
from tapegrad.utils.checkpoint import checkpoint


def test_a_module_moves_in_place_with_its_gradients():
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Linear(2, 2), nn.LazyLinear(3))
    weight = model[2].weight = model[0].weight
    weight.grad = tg.ones(2, 2)
    model[0].register_buffer("shared", model[1].running_mean)
    assert model.to("cuda", tg.float64) is model and model[2].weight is weight
    assert model[0].shared is model[1].running_mean and model[1].num_batches_tracked.dtype is tg.int64
    assert weight.grad.is_cuda and weight.grad.dtype is tg.float64
    nn.DataParallel(model)(tg.randn(4, 2, dtype=tg.float64))
    assert all(x.is_cuda for x in model.to(tg.float32).state_dict().values())
    assert all(x.is_cpu for x in model.cpu().state_dict().values()) and weight.grad.is_cpu
    assert nn.Linear(2, 2, device="meta").to_empty(device="cuda").weight.is_cuda


@pytest.mark.parametrize("name", ["trunc_normal_", "orthogonal_", "eye_", "sparse_"])
def test_starting_values_come_from_the_gpus_generator(name):
    state, x = tg.get_rng_state(), tg.full((3, 3), float("nan"), device="cuda")
    getattr(nn.init, name)(x, *[0.5] * (name == "sparse_"))
    assert x.cpu().isfinite().all() and tg.get_rng_state().equal(state)


def test_packing_keeps_the_sizes_on_the_host():
    def there_and_back(x):
        packed = rnn.pack_padded_sequence(x, tg.tensor([1, 3], device=x.device), enforce_sorted=False)
        padded, lengths = rnn.pad_packed_sequence(packed.cpu().to(x.device))
        assert packed.batch_sizes.is_cpu and lengths.is_cpu and lengths.tolist() == [1, 3]
        return packed.data, packed.unsorted_indices, padded

    same_on_both(there_and_back, tg.randn(3, 2, 2, requires_grad=True))


def test_ctc_goes_through_the_host():
    scores, targets = tg.randn(5, 2, 3, requires_grad=True), tg.tensor([[1, 2], [2, 0]])
    same_on_both(F.ctc_loss, scores, targets, tg.tensor([5, 4]), [2, 1])


def test_transforms_make_their_seeds_beside_their_inputs():
    x = tg.randn(3, dtype=tg.float64)
    for transform in (
        func.jacrev(tg.sin),
        func.jacfwd(tg.sin),
        lambda x: tg.autograd.functional.jacobian(tg.sin, x),
    ):
        same_on_both(transform, x)
    assert tg.autograd.gradgradcheck(tg.sin, x.cuda().requires_grad_())


def trained(kind, devices, resumes=False):
    parameters = [nn.Parameter(tg.linspace(1, 2 + i, 3).to(device)) for i, device in enumerate(devices)]
    optimizer = kind(parameters, lr=0.1)

    def closure():
        optimizer.zero_grad()
        loss = sum((p * p).sum().cpu() for p in parameters)
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 5)
        return loss

    for _ in range(2):
        optimizer.step(closure)
        if resumes:
            optimizer.load_state_dict(tg._tree.moved(optimizer.state_dict(), tg.device("cpu")))
    return optimizer, parameters


@pytest.mark.parametrize("kind", [optim.AdamW, optim.NAdam, optim.ASGD, optim.Rprop])
def test_an_optimizer_takes_several_devices_and_moves_loaded_state(kind):
    optimizer, parameters = trained(kind, ["cuda", "cpu", "cuda"], resumes=True)
    assert_same([p.cuda() for p in parameters], trained(kind, ["cpu"] * 3)[1])
    for parameter in parameters:
        for value in optimizer.state[parameter].values():
            assert value.device == (parameter.device if value.ndim else tg.device("cpu"))


def test_lbfgs_and_averaging():
    assert_same(trained(optim.LBFGS, ["cuda"], resumes=True)[1], trained(optim.LBFGS, ["cpu"])[1], 1e-3)
    model = nn.Linear(1, 1, bias=False, device="cuda")
    averages = [optim.swa_utils.AveragedModel(model, device) for device in (None, "cpu")]
    for value, average in itertools.product((1, 3), averages):
        nn.init.constant_(model.weight, value)
        average.update_parameters(model)
    assert [(a.module.weight.item(), a.module.weight.is_cuda) for a in averages] == [(2, True), (2, False)]


def test_autocast_applies_to_its_own_device():
    x, y = tg.ones(2, 2), tg.ones(2, 2, device="cuda")
    with tg.autocast("cuda"):
        low = y @ y
        assert ((x @ x).dtype, low.dtype, x.half().sum().dtype) == (tg.float32, tg.float16, tg.float16)
        assert {low.sum().dtype, (low**2).dtype, low.softmax(0).dtype, F.layer_norm(low, (2,)).dtype} == {
            tg.float32
        }
        with tg.autocast("cpu"), tg.autocast("cuda", enabled=False):
            assert ((x @ x).dtype, (y @ y).dtype) == (tg.bfloat16, tg.float32)
        assert tg.is_autocast_enabled("cuda") and not tg.is_autocast_enabled("cpu")
    product = tg.replay(lambda y: y @ y)
    for dtype in (tg.float32, tg.bfloat16, tg.float32):
        with tg.autocast("cuda", dtype):
            assert product(y).dtype is dtype


def test_a_scaler_skips_the_steps_that_overflow():
    layer, x = nn.Linear(2, 1, device="cuda"), tg.ones(1, 2, device="cuda")
    optimizer, scaler = optim.SGD(layer.parameters(), 1), tg.amp.GradScaler(init_scale=2.0**17)
    start, seen = layer.bias.item(), []
    for _ in range(3):
        optimizer.zero_grad()
        with tg.autocast("cuda"):
            loss = layer(x).sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        seen.append((scaler.get_scale(), round(start - layer.bias.item())))
    assert seen == [(2**16, 0), (2**15, 0), (2**15, 1)]


def test_a_checkpoint_repeats_the_gpus_draws_and_autocast():
    layer, x = nn.Linear(8, 8, device="cuda"), tg.randn(40, 8, device="cuda", requires_grad=True)
    outcomes = []
    for run in (lambda f, x: f(x), checkpoint):
        tg.manual_seed(1)
        with tg.autocast("cuda"):
            y = run(lambda x: F.dropout(layer(x)).exp(), x)
        outcomes.append([*tg.autograd.grad(y.sum(), (x, layer.weight)), tg.rand(2, device="cuda")])
    assert_same(*outcomes, 0)


@pytest.mark.parametrize("shape", [(), (5,), (3, 50, 7)])
def test_a_checkpoint_notices_another_second_run(shape):
    x, factors = tg.ones(shape, device="cuda", requires_grad=True), itertools.count(1)
    with pytest.raises(RuntimeError, match="computed other values"):
        checkpoint(lambda x: (x * next(factors)).exp(), x).sum().backward(), tg.cuda.synchronize()
    checkpoint(lambda x: (x * next(factors)).exp(), x, determinism_check="none").sum().backward()
    assert x.grad.cpu().isfinite().all()


def test_a_training_step_does_not_wait(counts):
    model = nn.Sequential(nn.Linear(3, 3), nn.Dropout(), nn.Tanh()).cuda()
    optimizer, x = optim.Adam(model.parameters()), tg.ones(4, 3, device="cuda")
    for _ in range(2):  # the first loads the kernels
        counts.reset()
        policy = distributions.Normal(checkpoint(model, x), 1.0)
        policy.log_prob(policy.sample()).mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    assert (counts.waits, counts.downloads) == (0, 0) and counts.launches > 0


def test_a_run_repeats_bit_for_bit():
    start = nn.Sequential(nn.Embedding(5, 8), nn.Dropout(), nn.Linear(8, 5)).cuda()
    ends = []
    for _ in range(2):
        tg.manual_seed(2)
        model = copy.deepcopy(start)
        optimizer = optim.AdamW(model.parameters())
        for ids in tg.randint(5, (3, 200), device="cuda"):
            F.cross_entropy(model(ids), ids).backward()
            optimizer.step()
        ends.append(list(model.parameters()))
    assert_same(*ends, 0)


DISTRIBUTIONS = {
    **dict.fromkeys(
        ["Normal", "Cauchy", "Gumbel", "Laplace", "LogNormal", "Beta", "Gamma", "Uniform"], lambda p: (p, 2.0)
    ),
    **dict.fromkeys(["Bernoulli", "Categorical", "Dirichlet", "Exponential", "Geometric"], lambda p: (p,)),
    **dict.fromkeys(["HalfNormal", "OneHotCategorical", "Poisson", "StudentT"], lambda p: (p,)),
    **dict.fromkeys(["Binomial", "Multinomial"], lambda p: (3, p)),
    **dict.fromkeys(["RelaxedBernoulli", "RelaxedOneHotCategorical"], lambda p: (tg.tensor(0.5), p)),
    "MultivariateNormal": lambda p: (p, p.diag()),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_a_distribution_stays_on_its_parameters_device(name):
    p = tg.tensor([0.25, 0.75], dtype=tg.float64)
    on_gpu, on_cpu = (getattr(distributions, name)(*DISTRIBUTIONS[name](x)) for x in (p.cuda(), p))
    sample = on_gpu.sample((3,))
    assert sample.is_cuda
    assert_same(on_gpu.log_prob(sample), on_cpu.log_prob(sample.cpu()), 1e-9)
    assert not on_gpu.has_enumerate_support or on_gpu.enumerate_support().is_cuda


def test_a_bad_parameter_is_reported_at_the_next_wait():
    with pytest.raises(ValueError, match=r"Normal: .*scale"):
        distributions.Normal(0, -tg.ones(2, device="cuda")).sample().tolist()


def test_a_checkpoint_notices_one_element_that_moves():
    places, x = iter([3, 700]), tg.ones(1001, dtype=tg.bfloat16, device="cuda", requires_grad=True)
    with pytest.raises(RuntimeError, match="other values"):
        checkpoint(lambda h: h * (tg.arange(1001, device="cuda") == next(places)), x).sum().backward()
        tg.cuda.synchronize()


@pytest.mark.parametrize(("dtype", "width"), [(tg.float32, 32), (tg.bfloat16, 32), (tg.float64, 5)])
def test_saturated_attention_gives_queries_and_keys_no_gradient(dtype, width):
    q, k, v = ((3e4 * tg.randn(1, 1, 20, width)).to("cuda", dtype).requires_grad_() for _ in range(3))
    tg.nn.functional.scaled_dot_product_attention(q, k, v).backward(tg.randn_like(q))
    assert not q.grad.any() and not k.grad.any()
