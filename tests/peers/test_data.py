import collections
import inspect

import numpy as np
import pytest
import torch

import tapegrad as tg

LIBRARIES = (tg, torch)
Point = collections.namedtuple("Point", "x y")


def plain(value):
    if isinstance(value, tg.Var | torch.Tensor):
        return str(value.dtype).split(".")[1], value.tolist()
    if isinstance(value, dict):
        return type(value), {key: plain(item) for key, item in value.items()}
    return (type(value), [plain(item) for item in value]) if isinstance(value, list | tuple) else value


@pytest.mark.parametrize("name", tg.utils.data.__all__)
def test_the_arguments_are_pytorchs(name):
    ours, theirs = (list(inspect.signature(getattr(lib.utils.data, name)).parameters) for lib in LIBRARIES)
    assert ours == theirs or name == "Sampler"


@pytest.mark.parametrize("batch_size", [None, 2])
@pytest.mark.parametrize(
    "sample",
    [
        lambda n: n,
        lambda n: (n / 2, n > 0, str(n), b"a"),
        lambda n: [np.float32(n), np.float64(n), np.int16(n), np.bool_(n), np.str_("a")],
        lambda n: collections.OrderedDict(a=np.full((2, 1), n, np.uint8), b={"c": [n, "d"]}),
        lambda n: Point(np.array(n), range(n, n + 2)),
        lambda n: [1, 2.5, True][n],
    ],
)
def test_batches_are_pytorchs(sample, batch_size):
    dataset = [sample(n) for n in range(3)]
    ours, theirs = (plain(list(lib.utils.data.DataLoader(dataset, batch_size))) for lib in LIBRARIES)
    assert ours == theirs


@pytest.mark.parametrize("drop_last", [False, True])
def test_streams_interleave_as_in_pytorch(drop_last):
    def batches(data):
        class Stream(data.IterableDataset):
            def __iter__(self):
                return iter(range([3, 8][data.get_worker_info().id]))

        return plain(list(data.DataLoader(Stream(), 2, num_workers=2, drop_last=drop_last)))

    assert batches(tg.utils.data) == batches(torch.utils.data)


@pytest.mark.parametrize("size", [1, 5, 12, 103])
@pytest.mark.parametrize("drop_last", [False, True])
def test_ranks_get_pytorchs_shares(size, drop_last):
    ours, theirs = (
        [
            list(lib.utils.data.DistributedSampler(range(size), 4, rank, False, 0, drop_last))
            for rank in range(4)
        ]
        for lib in LIBRARIES
    )
    assert ours == theirs


@pytest.mark.parametrize("lengths", [[0.7, 0.2, 0.1], [1 / 3] * 3, [100, 3], [1]])
def test_splits_have_pytorchs_lengths(lengths):
    ours, theirs = (list(map(len, lib.utils.data.random_split(range(103), lengths))) for lib in LIBRARIES)
    assert ours == theirs
