"""Python threads that share the library. `make test-sanitize` runs these under ThreadSanitizer too."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tapegrad as tg
from tapegrad import func, nn
from tapegrad.nn import functional as F
from tapegrad.utils.checkpoint import checkpoint


def at_once(*jobs):
    barrier = threading.Barrier(len(jobs))
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(lambda job: (barrier.wait(), job())[1], jobs))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(50, 48), nn.Linear(128, 10)
        self.lstm = nn.LSTM(48, 64, batch_first=True, bidirectional=True)

    def forward(self, tokens):
        return self.head(self.lstm(self.embedding(tokens))[0].mean(1))


def cnn(dropout):
    model = nn.Sequential(
        *(nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 24, 3), nn.GELU(), nn.AdaptiveAvgPool2d(3), nn.Dropout(dropout)),
        *(nn.Flatten(), nn.Linear(216, 10)),
    )
    return model, tg.randn(24, 3, 20, 20)


def lstm(dropout):
    return nn.Sequential(Recurrent(), nn.Dropout(dropout)), tg.randint(50, (24, 12))


def transformer(dropout):
    block = nn.TransformerEncoderLayer(64, 4, 128, dropout, batch_first=True)
    return nn.Sequential(nn.Embedding(50, 64), block, nn.Flatten(), nn.Linear(2048, 10)), tg.randint(
        50, (24, 32)
    )


def training(make, dropout=0.0, wrap=lambda step: step):
    """A job that takes three steps, and gives the bytes of everything that they changed."""
    tg.manual_seed(0)
    (model, x), labels = make(dropout), tg.randint(10, (24,))
    optimizer = tg.optim.AdamW(model.parameters())

    @wrap
    def step():
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), labels)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        return loss.detach()

    return lambda: [
        value.numpy().tobytes() for value in (step(), step(), step(), *model.state_dict().values())
    ]


@pytest.mark.parametrize("make", [cnn, lstm, transformer])
def test_training_gives_the_same_bits_on_any_number_of_threads(threads, make):
    results = []
    for count in (1, 2, 5):
        threads(count)
        results.append(training(make, dropout=0.1)())
    assert results[0] == results[1] == results[2] and results[0][0] != results[0][2]


@pytest.mark.parametrize("wrap", [lambda step: step, tg.replay], ids=["eager", "replayed"])
def test_models_that_train_at_once_end_as_they_do_alone(threads, wrap):
    threads(2)
    makers = [cnn, lstm, transformer]
    alone = [training(make, wrap=wrap)() for make in makers]
    assert at_once(*(training(make, wrap=wrap) for make in makers)) == alone


def test_every_way_into_a_shared_gradient_adds_up():
    """Slices and lookups add in place, views renew their edges, and hooks come and go meanwhile."""
    w = tg.ones(300, 100, requires_grad=True)
    shared, rows = w.T, tg.arange(300)

    def hooked():
        handle = w.register_hook(lambda gradient: gradient + 0)
        w.sum().backward()
        handle.remove()

    ways = [
        lambda: (w[:150].sum() + w[150:].sum()).backward(),
        lambda: F.embedding(rows, w).sum().backward(),
        lambda: (shared @ tg.ones(300)).sum().backward(),
        lambda: checkpoint(lambda: (w * w / 2).sum(), use_reentrant=False).backward(),
        hooked,
    ]
    at_once(*(lambda way=way: [way() for _ in range(20)] for way in ways))
    assert w.grad.unique().tolist() == [100]


def test_threads_can_walk_one_graph():
    x = tg.zeros(40_000, requires_grad=True)
    middle = (x * 2).exp()
    middle.retain_grad()
    loss = (middle * middle).sum()
    at_once(*[lambda: [loss.backward(retain_graph=True) for _ in range(10)]] * 4)
    assert (x.grad.unique().tolist(), middle.grad.unique().tolist()) == ([160], [80])


def test_a_graph_that_threads_race_to_free_serves_one_of_them():
    x = tg.zeros(40_000, requires_grad=True)

    def walk():
        try:
            loss.backward()
        except RuntimeError as error:
            return "retain_graph" in str(error)
        return "served"

    for _ in range(10):
        loss = x.exp().sum()
        assert sorted(at_once(walk, walk, walk), key=str) == [True, True, "served"]
    assert x.grad.unique().tolist() == [10]


def test_a_gradient_can_be_read_and_dropped_while_another_thread_adds_to_it():
    w = tg.ones(40_000, requires_grad=True)

    def drop():
        for _ in range(200):
            assert getattr(w.grad, "shape", w.shape) == w.shape
            w.grad = None
            time.sleep(0)

    at_once(lambda: [(w * w).sum().backward() for _ in range(50)], drop)
    w.grad = None
    (w * w).sum().backward()
    assert w.grad.unique().tolist() == [2]


def test_each_thread_has_its_own_transforms():
    w, x = tg.randn(200, 200) / 20, tg.randn(4, 200)

    def f(row):
        return (w @ row).tanh().sum()

    def lowered():
        with tg.autocast("cpu"):
            return x @ w

    jobs = [
        lambda: func.vmap(func.grad(f))(x),
        lambda: func.jvp(f, (x[0],), (x[1],))[1],
        lambda: x @ w,
        lowered,
    ]
    expected = [job().tolist() for job in jobs]
    results = at_once(*(lambda job=job: [job().tolist() for _ in range(20)] for job in jobs))
    assert results == [[value] * 20 for value in expected]


def test_threads_that_share_the_generator_never_draw_the_same_numbers():
    draws = at_once(*[lambda: [tg.rand(40_000, dtype=tg.float64)[0].item() for _ in range(20)]] * 3)
    assert len({value for values in draws for value in values}) == 60


def test_ctrl_c_stops_a_backward_pass(threads, ctrl_c):
    threads(1)
    x, first = tg.ones(1, requires_grad=True), tg.zeros((), requires_grad=True)
    # Views cost nothing on the way forward, and a sum over the whole width on the way back.
    loss = sum(x.expand(1 << 22)[:: 1 << 21].sum() for _ in range(2000)) + first

    def interrupt():
        while first.grad is None:
            time.sleep(0.001)
        ctrl_c()

    thread = threading.Thread(target=interrupt)
    with pytest.raises(KeyboardInterrupt):
        thread.start()
        loss.backward()
    thread.join()
    assert x.grad is None and tg.is_recording()
    (x * 3).sum().backward()
    assert x.grad.unique().tolist() == [3]
