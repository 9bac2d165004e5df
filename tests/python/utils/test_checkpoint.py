import contextlib
import gc

import pytest

import tapegrad as tg
from cases import CASES
from cases.checks import assert_close, tensors
from tapegrad import func, nn
from tapegrad.utils.checkpoint import checkpoint, checkpoint_sequential


def blocks(count, width=8):
    def block():
        return nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Dropout(0.3), nn.Linear(4 * width, width)
        )

    return nn.Sequential(*(block() for _ in range(count))).double()


def nested(model, x):
    half = len(model) // 2
    return model(x) if half == 0 else checkpoint(nested, model[half:], checkpoint(nested, model[:half], x))


RUNS = [
    lambda model, x: checkpoint(model, x, use_reentrant=False),
    lambda model, x: checkpoint(lambda given, scale: {"y": model(given["x"]) * scale}, {"x": x}, scale=1)[
        "y"
    ],
    lambda model, x: checkpoint_sequential(model, 3, x),
    nested,
]


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("needs_gradient", [True, False])
def test_derivatives_and_random_numbers_are_those_without_it(run, needs_gradient):
    model, x = blocks(4), tg.randn(5, 8, dtype=tg.float64, requires_grad=needs_gradient)
    leaves = [*model.parameters(), *([x] if needs_gradient else [])]

    def outcome(forward):
        tg.manual_seed(1)
        loss = forward(model, x).square().sum()
        first = tg.autograd.grad(loss, leaves, create_graph=True)
        model.zero_grad()
        (loss + sum(g.square().sum() for g in first)).backward()
        return [loss, *first, *(p.grad for p in model.parameters()), tg.rand(3)]

    assert_close(outcome(run), outcome(lambda model, x: model(x)), 1e-12)


def test_activations_are_freed_and_so_is_everything_afterwards():
    model, x = blocks(16), tg.randn(2000, 8, dtype=tg.float64)

    def memory(forward):
        model.zero_grad()
        gc.collect()
        before = tg._C._memory_in_use()
        tg._C._reset_peak_memory()
        loss = forward(model, x).sum()
        held = tg._C._memory_in_use() - before
        loss.backward()
        model.zero_grad()
        assert tg._C._memory_in_use() == before
        return held, tg._C._peak_memory() - before

    plain, flat, deep = map(
        memory, (lambda model, x: model(x), lambda model, x: checkpoint_sequential(model, 16, x), nested)
    )
    assert flat[1] < plain[1] / 4 and deep[0] < 1.5 * x.nbytes < flat[0]


def test_the_function_may_take_a_gradient_itself():
    x = tg.tensor(2.0, requires_grad=True)
    checkpoint(lambda y: tg.autograd.grad(y**3, y, create_graph=True)[0] * y, x).backward()
    assert x.grad == 36


def test_it_works_inside_transforms():
    x = tg.randn(3)
    assert tg.equal(func.hessian(lambda y: checkpoint(tg.sin, y).sum())(x), -x.sin().diag())
    leaf = x.clone().requires_grad_()
    assert tg.equal(
        tg.autograd.grad(checkpoint(tg.sin, leaf), leaf, tg.eye(3), is_grads_batched=True)[0], x.cos().diag()
    )


def test_a_second_run_that_would_differ_is_an_error():
    x, bias, functions = tg.ones(2, requires_grad=True), tg.ones(2), [tg.sin, lambda y: y.sin().sin()]
    y = checkpoint(lambda h: (h + bias).tanh(), x)
    bias += 1
    with pytest.raises(RuntimeError, match="which add_ later changed"):
        y.sum().backward()
    y = checkpoint(lambda h: (h + bias).tanh(), x)
    bias.data = bias + 1
    with pytest.raises(RuntimeError, match="replaced"):
        y.sum().backward()
    with pytest.raises(RuntimeError, match="checkpoint saved its input, which mul_"):
        checkpoint(lambda h: h.mul_(2).sin(), x * 1).sum().backward()
    with pytest.raises(RuntimeError, match="did something else"):
        checkpoint(lambda h: functions.pop()(h), x).sum().backward()
    assert tg.is_recording() and x.grad is None


def test_its_own_options_do_not_reach_the_function():
    runs, x = [], tg.ones(2, requires_grad=True)

    @contextlib.contextmanager
    def scope(name):
        runs.append(name)
        yield

    def function(x, **others):
        runs.append(others)
        return x * x

    options = {"determinism_check": "none", "debug": True, "early_stop": False}
    checkpoint(
        function, x, context_fn=lambda: (scope("first"), scope("second")), k=1, **options
    ).sum().backward()
    assert runs == ["first", {"k": 1}, "second", {"k": 1}] and x.grad.tolist() == [2, 2]


def test_the_second_run_sees_the_same_arguments():
    x, attention = tg.randn(3, 2, 4, requires_grad=True), nn.MultiheadAttention(4, 2)
    hidden, weight = x * 1, nn.Parameter(tg.ones(4))
    hidden.scale, scales = 3, {weight: 2}

    def function(a, b, w):
        return (attention(a, b, b)[0] * w * scales[w] * a.scale).sin().sum()

    found = tg.autograd.grad(checkpoint(function, hidden, hidden, weight), [hidden, weight])
    assert_close(found, tg.autograd.grad(function(hidden, hidden, weight), [hidden, weight]), 1e-6)


@pytest.mark.parametrize("size", [2, 5000])
@pytest.mark.parametrize("make", [float, lambda i: tg.tensor(float(i))])
def test_a_variable_that_has_moved_on_is_an_error(size, make):
    h = tg.ones(size, requires_grad=True)
    for i in (1, 2):
        scale = make(i)
        h = checkpoint(lambda y: (y * scale).sin(), h)  # noqa: B023
    with pytest.raises(RuntimeError, match="other values"):
        h.sum().backward()


def test_state_that_the_function_changes_and_uses_is_an_error_unless_accepted():
    x, average = tg.ones(2, requires_grad=True), tg.zeros(2)

    def function(y):
        return (y + average.lerp_(y.detach(), 0.5)).sin().sum()

    with pytest.raises(RuntimeError, match="other values"):
        checkpoint(function, x).backward()
    checkpoint(function, x, determinism_check="none").backward()
    with pytest.raises(ValueError, match="'default' or 'none'"):
        checkpoint(function, x, determinism_check="all")


def test_running_statistics_do_not_count_as_other_values():
    x, norm = tg.randn(4, 3, requires_grad=True), nn.BatchNorm1d(3)
    expected = tg.autograd.grad(norm(norm(x).sin())[0].sum(), x)
    assert_close(tg.autograd.grad(checkpoint(norm, checkpoint(norm, x).sin())[0].sum(), x), expected, 1e-6)


def test_the_function_may_close_a_tape_that_was_open_around_it():
    x, tape = tg.ones(2, requires_grad=True), tg.Tape()
    with contextlib.ExitStack() as stack:
        stack.enter_context(tape)
        checkpoint(stack.close)
    assert (x * 2).requires_grad and len(tape) == 0


class Averaging(nn.Module):
    """Keeps statistics in each of the ways that programs do."""

    def __init__(self):
        super().__init__()
        self.norm, self.calls, self.scratch = nn.BatchNorm1d(3, momentum=None), 0, tg.zeros(3)
        for name in ("assigned", "rebound", "sliced"):
            self.register_buffer(name, tg.zeros(3))

    def forward(self, x):
        mean = x.detach().mean(0)
        self.calls += 1
        self.assigned = self.assigned + mean
        self.rebound.data = self.rebound + mean
        self.sliced[1:] += mean[1:]
        return self.norm(x) * self.scratch.copy_(mean)


@pytest.mark.parametrize(
    "run", [checkpoint, lambda module, x: checkpoint(lambda y: checkpoint(module, y).clone(), x)]
)
def test_state_is_updated_once(run):
    x, outcomes = tg.randn(4, 3, requires_grad=True), []
    for call in (run, Averaging.__call__):
        module = Averaging()
        gradient = tg.autograd.grad(call(module, x).exp().sum(), x)[0]
        outcomes.append([gradient, tg.tensor(module.calls), *module.buffers()])
    assert all(map(tg.equal, *outcomes))


@pytest.mark.parametrize("dtype", [tg.bfloat16, tg.float64])
@pytest.mark.parametrize("other", [1, 4098, 70_000])
def test_one_element_that_moves_is_noticed(dtype, other):
    x, places = tg.ones(70_001, dtype=dtype, requires_grad=True), iter([0, other])
    y = checkpoint(lambda h: h * (tg.arange(len(h)) == next(places)).to(dtype), x)
    with pytest.raises(RuntimeError, match="other values"):
        y.sum().backward()


def test_the_second_run_leaves_the_generators_alone():
    own, states = tg.Generator(), []

    def function(x):
        states.append(tg.get_rng_state())
        return x * tg.rand(2) * tg.rand(2, generator=own)

    y = checkpoint(function, tg.ones(2, requires_grad=True))
    before = [tg.get_rng_state(), own.get_state()]
    y.sum().backward()
    assert all(map(tg.equal, [states[1], own.get_state(), tg.get_rng_state()], before + before[:1]))


def test_a_seed_inside_the_function_is_set_once():
    y = checkpoint(lambda x: x * tg.rand(2, generator=tg.manual_seed(5)), tg.ones(2, requires_grad=True))
    before = tg.manual_seed(6).get_state()
    y.sum().backward()
    assert tg.equal(tg.get_rng_state(), before)


@pytest.mark.parametrize("case", [case for case in CASES if case.varying and case.kinds[0] != "i"], ids=repr)
def test_every_row_saves_the_same_bits_again(case):
    """An op that left part of a saved value unwritten would look like a function that has changed."""

    def total(*inputs):
        results = case.run(tg, *(x.clone() for x in inputs))
        return sum(x.abs().sum() for x in results if isinstance(x, tg.Var) and x.requires_grad)

    gradients = []
    for run in (checkpoint, lambda function, *inputs: function(*inputs)):
        tg.manual_seed(1)
        inputs = tensors(tg, case, case.draw(case.kinds[0]))
        leaves = [inputs[i].requires_grad_() for i in case.varying]
        loss = run(total, *inputs)
        tracked = isinstance(loss, tg.Var) and loss.requires_grad
        gradients.append(tg.autograd.grad(loss, leaves, materialize_grads=True) if tracked else [])
    assert all(tg.allclose(a, b, 0, 0, equal_nan=True) for a, b in zip(*gradients, strict=True))
