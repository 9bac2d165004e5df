import collections
import itertools

import numpy as np
import pytest

import tapegrad as tg
from checkpoints import assert_same
from tapegrad.utils import data
from tapegrad.utils.data import DataLoader, Subset, TensorDataset, _shuffling

X, Y = tg.arange(30.0).reshape(3, 10).T, tg.arange(10)
PAIRS = TensorDataset(X, Y)


class Count(data.IterableDataset):
    def __init__(self, count):
        self.count = count

    def __iter__(self):
        return iter(range(self.count))

    def __len__(self):
        return self.count


def listed(loader):
    return [batch.tolist() for batch in loader]


def test_it_loads_on_first_use(python):
    program = "import sys, tapegrad as tg; print('tapegrad.utils.data' in sys.modules, tg.utils.data.Subset.__name__)"
    assert python(program) == "False Subset"


@pytest.mark.parametrize("dataset", [range(5), tg.arange(5), np.arange(5), Count(5)], ids=type)
def test_batches_and_lengths(dataset):
    for options, expected in [
        ({"batch_size": 2}, [[0, 1], [2, 3], [4]]),
        ({"batch_size": np.int64(2), "drop_last": True}, [[0, 1], [2, 3]]),
        ({"batch_size": 9, "drop_last": True}, []),
    ]:
        loader = DataLoader(dataset, **options)
        assert listed(loader) == listed(loader) == expected
        assert len(loader) == len(iter(loader)) == len(expected)
    assert list(map(int, DataLoader(dataset, batch_size=None))) == [0, 1, 2, 3, 4]


IN_MEMORY = [
    PAIRS,
    X,
    X.numpy(),
    np.arange(10, dtype=np.uint16),
    Subset(PAIRS, [9, 1, -2, 4]),
    Subset(PAIRS, np.array([9, 1, 2, 4], np.int32)),
    Subset(Subset(PAIRS, range(2, 9)), tg.tensor([3, 1, 0, 6])),
    data.StackDataset(pair=PAIRS, label=Y),
    data.StackDataset(X, Y),
]


@pytest.mark.parametrize("dataset", IN_MEMORY, ids=type)
@pytest.mark.parametrize("kind", [list, np.array, tg.tensor, lambda indices: list(tg.tensor(indices))])
def test_a_gathered_batch_is_the_collated_one(dataset, kind, monkeypatch):
    expected = data.default_collate([dataset[index] for index in (3, -1, 0, 0)])
    monkeypatch.setattr(data._fetching, "_samples", None)  # so asking for the samples one by one fails
    (batch,) = DataLoader(dataset, batch_sampler=[kind([3, -1, 0, 0])])
    assert_same(batch, expected)


def test_a_batch_is_a_contiguous_copy_through_which_gradients_flow():
    source = X.detach().requires_grad_()
    (batch,) = next(iter(DataLoader(TensorDataset(source), 4)))
    assert batch.is_contiguous()
    batch.mul_(2).sum().backward()
    assert source.grad[:, 0].tolist() == [2] * 4 + [0] * 6
    assert X[1, 0] == 1


def test_a_subclass_is_asked_for_its_own_samples():
    class Negated(TensorDataset):
        def __getitem__(self, index):
            return -super().__getitem__(index)[0]

    class Doubled(Subset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)

    class Batched(TensorDataset):
        def __getitems__(self, indices):
            return [len(indices)] * len(indices)

    assert listed(DataLoader(Negated(Y[:3]), 3)) == [[0, -1, -2]]
    assert listed(DataLoader(Subset(Negated(Y), [4, 5]), 3)) == [[-4, -5]]
    assert listed(DataLoader(Subset(Doubled(Y, [4, 5]), [1]), 3)) == [[10]]
    assert listed(DataLoader(Subset(Batched(Y), [4, 5, 6]), 2)) == [[2, 2], [1]]
    assert list(DataLoader(TensorDataset(Y), 6, collate_fn=len)) == [6, 4]


def test_indices_need_not_be_numbers():
    assert listed(DataLoader({"a": 1, "b": 2}, 2, sampler="ba")) == [[2, 1]]
    assert listed(DataLoader(Y, 2, sampler=[[1, 2], [3, 4]])) == [[[1, 2], [3, 4]]]
    assert listed(DataLoader(Y, None, sampler=data.BatchSampler(range(3), 2, False))) == [[0, 1], [2]]


def test_a_shuffle_follows_the_seed_and_changes_each_epoch():
    def epochs(**options):
        loader = DataLoader(range(50), 50, shuffle=True, **options)
        return listed(loader) + listed(loader)

    first = epochs()
    assert first[0] != first[1]
    assert sorted(first[0]) == sorted(first[1]) == list(range(50))
    tg.manual_seed(0)
    assert epochs() == first
    state = tg.get_rng_state()
    assert epochs(generator=tg.Generator().manual_seed(3)) == epochs(generator=tg.Generator().manual_seed(3))
    assert tg.get_rng_state().equal(state)


def test_samplers_are_lazy():
    huge = range(10**15)
    for sampler in (
        itertools.count(),
        data.SequentialSampler(huge),
        data.RandomSampler(huge),
        data.RandomSampler(huge, replacement=True),
        data.SubsetRandomSampler(huge),
        data.WeightedRandomSampler([1, 2], 10**15),
        data.DistributedSampler(huge, 2, 1),
    ):
        assert next(iter(DataLoader(huge, 3, sampler=sampler))).shape == (3,)


@pytest.mark.parametrize("count", [4097, 50_000])
def test_a_computed_order_is_a_permutation_without_a_pattern(monkeypatch, count):
    monkeypatch.setattr(_shuffling, "_LARGEST_STORED_ORDER", 0)
    order = np.array(list(data.RandomSampler(range(count))))
    assert np.array_equal(np.sort(order), np.arange(count))
    for other in (np.arange(count), np.roll(order, 1)):
        assert abs(np.corrcoef(order, other)[0, 1]) < 4 / count**0.5
        assert abs(np.corrcoef(order % 2, other % 2)[0, 1]) < 4 / count**0.5


def test_random_samplers_draw_what_they_should():
    assert sorted(data.RandomSampler(range(3), num_samples=6)) == [0, 0, 1, 1, 2, 2]
    assert set(data.RandomSampler(range(3), True, 100)) == {0, 1, 2}
    assert sorted(data.SubsetRandomSampler([7, 3, 5])) == [3, 5, 7]
    assert sorted(data.WeightedRandomSampler([1, 0, 5], 2, replacement=False)) == [0, 2]
    counts = collections.Counter(data.WeightedRandomSampler([1, 0, 3], 10_000))
    assert (counts.total(), counts[1], counts[2]) == (10_000, 0, pytest.approx(7500, abs=200))


def test_ranks_share_one_order():
    def shares(size, epoch=0, **options):
        samplers = [data.DistributedSampler(range(size), 3, rank, **options) for rank in range(3)]
        for sampler in samplers:
            sampler.set_epoch(epoch)
            assert len(sampler) == len(list(sampler))
        return [list(sampler) for sampler in samplers]

    assert shares(4, shuffle=False) == [[0, 3], [1, 0], [2, 1]]
    assert shares(4, shuffle=False, drop_last=True) == [[0], [1], [2]]
    assert (shares(1), shares(0)) == ([[0]] * 3, [[]] * 3)
    assert sorted(itertools.chain(*shares(30))) == list(range(30))
    assert shares(30) != shares(30, epoch=1)


def test_datasets_are_cut_and_joined():
    parts = data.random_split(range(11), [0.5, 0.3, 0.2])
    assert [len(part) for part in parts] == [6, 3, 2]
    assert sorted(parts[0] + parts[1] + parts[2]) == list(range(11))
    assert [len(part) for part in data.random_split(range(5), [5, 0])] == [5, 0]
    assert data.ConcatDataset([[1], [], [2, 3]])[-2] == 2
    assert (list(Count(2) + Count(1)), len(Count(2) + Count(1))) == ([0, 1, 0], 3)
    with pytest.warns(UserWarning, match="empty"):
        data.random_split(range(2), [0.9, 0.1])


def test_collating_keeps_the_structure():
    point = collections.namedtuple("Point", "x name")
    samples = [{"a": (n, n / 2, n > 0), "b": point(np.float32(n), "é"), "c": [np.full(2, n)]} for n in (0, 1)]
    expected = {
        "a": [tg.tensor([0, 1]), tg.tensor([0, 0.5], dtype=tg.float64), tg.tensor([False, True])],
        "b": point(tg.tensor([0.0, 1.0]), ("é", "é")),
        "c": [tg.tensor([[0, 0], [1, 1]])],
    }
    assert_same(data.default_collate(samples), expected)
    assert_same(data.default_convert({"a": (np.ones(1, "f"), 1, "b")}), {"a": [tg.ones(1), 1, "b"]})


def test_an_epoch_goes_on_after_an_error_and_is_not_ended_by_one():
    class Faulty(data.Dataset):
        def __getitem__(self, index):
            return next(iter([index] * index))

    batches = iter(DataLoader(Faulty(), sampler=range(2)))
    with pytest.raises(RuntimeError, match="StopIteration"):
        next(batches)
    assert listed(batches) == [[1]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: DataLoader(Y, 0), ValueError, "batch_size must be a positive integer"),
        (lambda: DataLoader(Y, num_workers=-1), ValueError, "num_workers"),
        (lambda: DataLoader(Y, prefetch_factor=2), ValueError, "need num_workers"),
        (lambda: DataLoader(Y, shuffle=True, sampler=[0]), ValueError, "mutually exclusive"),
        (lambda: DataLoader(Y, 2, batch_sampler=[[0]]), ValueError, "mutually exclusive"),
        (lambda: DataLoader(Y, None, drop_last=True), ValueError, "drop_last"),
        (lambda: DataLoader(Count(1), shuffle=True), ValueError, "IterableDataset"),
        (lambda: DataLoader(iter([1])), TypeError, "IterableDataset"),
        (lambda: DataLoader([], shuffle=True), ValueError, "empty"),
        (lambda: setattr(DataLoader(Y), "batch_size", 2), ValueError, "new loader"),
        (lambda: list(DataLoader(PAIRS, sampler=[10])), IndexError, "10"),
        (lambda: TensorDataset(X, Y[1:]), AssertionError, r"\[10, 9\]"),
        (lambda: data.ConcatDataset([Count(1)]), AssertionError, "ChainDataset"),
        (lambda: data.random_split(Y, [5, 6]), ValueError, "10 samples"),
        (lambda: data.random_split(Y, [1.5, -0.5]), ValueError, "negative"),
        (lambda: data.DistributedSampler(Y, 2, 2), ValueError, "rank 2"),
        (lambda: data.WeightedRandomSampler([[1]], 1), ValueError, "shape"),
        (lambda: data.default_collate([Y, Y[1:]]), RuntimeError, r"\(9,\), \(10,\).*collate_fn"),
        (lambda: data.default_collate([np.ones(1), np.ones(2)]), RuntimeError, "equal size"),
        (lambda: data.default_collate([[1], [1, 2]]), RuntimeError, "equal size"),
        (lambda: data.default_collate([None]), TypeError, "NoneType"),
        (lambda: data.default_collate([np.array(["a"])]), TypeError, "array of <U1"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
