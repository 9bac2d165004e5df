"""Whole training steps, and everything that a loop changes between them."""

import copy
import types

import pytest

import tapegrad as tg
from tapegrad import func, nn, optim
from tapegrad.nn import functional as F
from tapegrad.utils.checkpoint import checkpoint


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(5, 8), nn.BatchNorm1d(8), nn.GELU(), nn.Dropout(0.25))
        self.head = nn.Linear(8, 3)
        self.temperature = 1.0

    def forward(self, x):
        return self.head(self.body(x)) / self.temperature


def classifier(make_optimizer=lambda parameters: optim.AdamW(parameters, lr=0.01)):
    run = types.SimpleNamespace(model=Net())
    run.optimizer = make_optimizer(run.model.parameters())

    def step(x, y):
        run.optimizer.zero_grad()
        loss = F.cross_entropy(run.model(x.to(run.model.head.weight.dtype)), y)
        loss.backward()
        norm = nn.utils.clip_grad_norm_(run.optimizer.param_groups[0]["params"], 0.5, error_if_nonfinite=True)
        run.optimizer.step()
        return {"loss": loss.detach(), "norm": norm}

    return run, step


def snapshot(run):
    states = [value for state in run.optimizer.state.values() for value in state.values()]
    tensors = [*run.model.state_dict().values(), *(p.grad for p in run.model.parameters()), *states]
    return [tensor.tolist() if tg.is_tensor(tensor) else tensor for tensor in [*tensors, tg.get_rng_state()]]


def assert_same_training(build, between=lambda run, call: None, calls=8):
    """Returns the replayed step's statistics."""
    histories = []
    for wrap in (lambda step: step, tg.replay):
        tg.manual_seed(1)
        run, step = build()
        step, results, states = wrap(step), [], []
        for call in range(calls):
            between(run, call)
            results.append(step(tg.randn(6, 5), tg.randint(3, (6,))))
            states.append(snapshot(run))
        histories.append((tg._tree.mapped(tg.Var.tolist, results), states))
    assert histories[0] == histories[1]
    return step.statistics()


@pytest.mark.parametrize(
    "name",
    ["SGD", "Adam", "AdamW", "Adagrad", "RMSprop", "Adadelta", "Adamax", "NAdam", "RAdam", "ASGD", "Rprop"],
)
def test_every_optimizer_replays_under_a_schedule(name):
    def between(run, call):
        if call == 0:
            run.schedule = optim.lr_scheduler.ExponentialLR(run.optimizer, 0.8)
        else:
            run.schedule.step()

    statistics = assert_same_training(lambda: classifier(lambda p: getattr(optim, name)(p, lr=0.01)), between)
    assert statistics.recordings <= 2


def test_a_tensor_as_the_learning_rate():
    def between(run, call):
        run.optimizer.param_groups[0]["lr"].mul_(0.5)

    build = lambda: classifier(lambda p: optim.SGD(p, lr=tg.tensor(0.1), momentum=0.9))  # noqa: E731
    assert assert_same_training(build, between).recordings == 2


def reload_optimizer(run):
    run.kept = run.optimizer.state_dict()  # the old state stays alive
    saved = copy.deepcopy(run.kept)
    saved["state"][0]["exp_avg"].fill_(1)
    run.optimizer.load_state_dict(saved)


def replace_weight(run):
    run.kept, run.model.head.weight = run.model.head.weight, nn.Parameter(tg.randn(3, 8))


def shrink_data(run):
    run.model.head.bias.data = run.model.head.bias.data / 2


CHANGES = {
    "eval": lambda run: run.model.eval(),
    "one layer's eval": lambda run: run.model.body[3].eval(),
    "freeze": lambda run: run.model.head.weight.requires_grad_(False),
    "load the model": lambda run: run.model.load_state_dict(Net().state_dict()),
    "assign the model": lambda run: run.model.load_state_dict(Net().state_dict(), assign=True),
    "load the optimizer": reload_optimizer,
    "another optimizer": lambda run: setattr(run, "optimizer", optim.SGD(run.model.parameters(), lr=0.1)),
    "replace a parameter": replace_weight,
    "replace a layer": lambda run: run.model.body.__setitem__(2, nn.Tanh()),
    "append a layer": lambda run: run.model.body.append(nn.ReLU()),
    "a layer's setting": lambda run: setattr(run.model.body[3], "p", 0.5),
    "a user's attribute": lambda run: setattr(run.model, "temperature", 2.0),
    "patch forward": lambda run: setattr(run.model.body[2], "forward", tg.sin),
    "data": shrink_data,
    "dtype": lambda run: run.model.double(),
    "seed": lambda run: tg.manual_seed(5),
    "amsgrad": lambda run: run.optimizer.param_groups[0].update(amsgrad=True),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_between_steps_takes_effect(change):
    assert assert_same_training(classifier, lambda run, call: call == 4 and change(run)).replays >= 4


def test_training_and_evaluation_each_keep_their_recording():
    statistics = assert_same_training(classifier, lambda run, call: run.model.train(call % 3 != 2), calls=12)
    assert statistics.recordings == 3


def custom(body, make_model=Net):
    def build():
        run = types.SimpleNamespace(model=make_model())
        run.optimizer = optim.Adam(run.model.parameters(), lr=0.01)

        def step(x, y):
            run.optimizer.zero_grad()
            loss = body(run.model, x, y)
            loss.backward()
            run.optimizer.step()
            return loss.detach()

        return run, step

    return build


def with_gradient_penalty(model, x, y):
    out = model(x.requires_grad_())
    (slope,) = tg.autograd.grad(out.square().sum(), x, create_graph=True)
    return F.cross_entropy(out, y) + slope.square().mean()


def with_nested_checkpoints(model, x, y):
    def block(h):
        return checkpoint(model.body[2:], model.body[0](h))

    return F.cross_entropy(model.head(checkpoint(block, x)), y)


def with_transforms(model, x, y):
    def loss_of_one(weight, row, label):
        return F.cross_entropy(F.dropout(model.body[0](row), 0.5) @ weight.T, label)

    each = tg.vmap(func.grad(loss_of_one), (None, 0, 0), randomness="different")(model.head.weight, x, y)
    _, slope = func.jvp(lambda v: model.body[0](v).tanh(), (x,), (x.cos(),))
    curvature = func.hessian(lambda v: model.body[0](v).sin().sum())(x[0])
    return each.square().sum() + slope.sum() + curvature.trace()


def with_dual_numbers(model, x, y):
    with tg.autograd.forward_ad.dual_level():
        dual = tg.autograd.forward_ad.make_dual(x, tg.ones_like(x))
        return tg.autograd.forward_ad.unpack_dual(model.body[0](dual).tanh()).tangent.sum()


def with_autocast(model, x, y):
    with tg.autocast("cpu", tg.bfloat16):
        return F.cross_entropy(checkpoint(model.head, model.body(x)), y)


def with_distributions(model, x, y):
    out = model(x)
    policy = tg.distributions.Categorical(logits=out)
    noise = tg.distributions.Normal(out, out.exp()).rsample()
    return (
        policy.log_prob(policy.sample()).sum()
        + noise.sum()
        + tg.distributions.Gamma(out.exp(), 1).rsample().sum()
    )


def with_micro_batches(model, x, y):
    F.cross_entropy(model(x[:3]), y[:3]).backward()
    return F.cross_entropy(model(x[3:]), y[3:])


@pytest.mark.parametrize(
    "body",
    [
        with_gradient_penalty,
        with_nested_checkpoints,
        with_transforms,
        with_dual_numbers,
        with_autocast,
        with_distributions,
        with_micro_batches,
    ],
)
def test_other_ways_to_differentiate(body):
    assert assert_same_training(custom(body)).recordings == 2


MODELS = {
    "convolution": (
        lambda: nn.Sequential(
            nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4, momentum=None), nn.MaxPool2d(2)
        ),
        lambda model, x, y: model(x.view(1, 1, 6, 5)).square().mean(),
    ),
    "lstm": (
        lambda: nn.LSTM(5, 4, 2, dropout=0.2, bidirectional=True),
        lambda model, x, y: model(x)[0].sum(),
    ),
    "gru": (lambda: nn.GRU(5, 4), lambda model, x, y: model(x)[1].sum()),
    "transformer": (lambda: nn.TransformerEncoderLayer(5, 1, 8), lambda model, x, y: model(x).sin().sum()),
    "embedding": (lambda: nn.Embedding(3, 5, padding_idx=0), lambda model, x, y: (model(y) * x).sum()),
    "bfloat16": (
        lambda: nn.Linear(5, 3).bfloat16(),
        lambda model, x, y: F.cross_entropy(model(x.bfloat16()), y),
    ),
}


@pytest.mark.parametrize(("make_model", "body"), MODELS.values(), ids=MODELS)
def test_layers(make_model, body):
    assert assert_same_training(custom(body, make_model), calls=4).recordings == 2


def test_gradients_add_up_across_calls_until_they_are_cleared():
    def build():
        run, _ = classifier()
        return run, lambda x, y: F.cross_entropy(run.model(x), y).backward() or x

    def between(run, call):
        if call % 3 == 2:
            run.optimizer.step()
            run.optimizer.zero_grad(set_to_none=call < 6)

    assert assert_same_training(build, between, calls=12).recordings == 2


def test_updates_written_by_hand():
    def build():
        run, _ = classifier()
        velocities = {}

        def step(x, y):
            F.cross_entropy(run.model(x), y).backward()
            for i, p in enumerate(run.model.parameters()):
                if i not in velocities:
                    velocities[i] = tg.zeros_like(p)
                velocities[i].mul_(0.9).add_(p.grad)
                if i % 2:
                    p.data = p.data - 0.1 * velocities[i]
                    p.grad = None
                else:
                    p.data -= 0.1 * velocities[i]
                    p.grad.zero_()
            return ()

        return run, step

    assert assert_same_training(build).recordings == 2


def test_a_users_optimizer_sees_a_new_learning_rate():
    class Plain(optim.Optimizer):
        @tg.no_grad()
        def step(self):
            for group in self.param_groups:
                for p in group["params"]:
                    p.sub_(group["lr"] * p.grad)

    def between(run, call):
        run.optimizer.param_groups[0]["lr"] = 0.1 if call < 4 else 0.01

    assert assert_same_training(lambda: classifier(lambda p: Plain(p, {"lr": 0.1})), between).replays >= 4


def test_a_step_that_sets_its_own_mode_and_learning_rate():
    def build():
        run, inner = classifier()

        def step(x, y):
            run.model.train()
            run.optimizer.param_groups[0]["lr"] = 0.02
            return inner(x, y)

        return run, step

    def between(run, call):
        if call == 3:
            run.model.eval()
        if call == 6:
            run.optimizer.param_groups[0]["lr"] = 5.0

    assert assert_same_training(build, between, calls=10).replays >= 3


def test_an_error_in_a_replay_leaves_what_an_eager_call_would():
    states = []
    for wrap in (lambda step: step, tg.replay):
        tg.manual_seed(1)
        run, step = classifier()
        step, x, y = wrap(step), tg.randn(6, 5), tg.randint(3, (6,))
        for _ in range(3):
            step(x, y)
        with pytest.raises(IndexError, match="cross_entropy: target"):
            step(x, y + 3)
        after_forward = snapshot(run)
        step(x, y)
        last = snapshot(run)
        with pytest.raises(RuntimeError, match="the gradients' norm is"):
            step(x * tg.inf, y)
        states.append(
            (after_forward, last, run.model.head.weight.tolist(), run.model.head.bias.grad.isnan().tolist())
        )
    assert states[0] == states[1]
    assert step.statistics().recordings == 2
