import collections
import dataclasses
import errno
import gzip
import io
import os
import random
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import tapegrad as tg
from checkpoints import assert_is_everything, assert_same, everything

STORED = Path(__file__).parent.parent / "stored"


def saved(value):
    file = io.BytesIO()
    tg.save(value, file)
    return file.getvalue()


def again(value):
    return tg.load(io.BytesIO(saved(value)))


@pytest.mark.parametrize("mmap", [False, True])
def test_everything_comes_back(tmp_path, mmap):
    tg.save(everything(tg), tmp_path / "a.pt")
    assert (tmp_path / "a.pt").read_bytes() == saved(everything(tg))
    for _ in range(2):  # the first writes to its tensors
        assert_is_everything(tg.load(tmp_path / "a.pt", mmap=mmap))


def test_format_1_still_loads():
    assert_is_everything(tg.load(STORED / "checkpoint-1.safetensors"))


@pytest.mark.parametrize(
    "value",
    [
        None,
        "a\udc80",
        tg.ones(()),
        tg.ones([1] * 64 if np.__version__ >= "2" else [1] * 32, dtype=tg.complex128),
        {"__metadata__": tg.ones(1), "a.b": tg.ones(2), "a": {"b": tg.ones(3)}, "\udc80": tg.ones(4)},
        {1: tg.ones(1), "1": tg.zeros(1), "1#1": tg.ones(2), "": tg.ones(3)},
        np.arange(4, dtype=">i4")[::-1],
        np.arange(6).astype(ml_dtypes.bfloat16).reshape(2, 3).T,
        np.ones((2, 3), np.longdouble).T,
        np.ones(2, np.dtype([("a", "u1"), ("b", "<i8")], align=True)),
        np.ones(3, [("a", "u1"), ("b", "<f8")])["b"],
        np.array([(1, [2, 3])], [("a", "u1"), ("b", "<f4", (2,))]),
        np.broadcast_to(np.arange(3), (2, 3)),
        np.empty((2, 0), "U3"),
        [np.str_(""), np.datetime64("2020-01-01"), np.uint64(2**64 - 1), ml_dtypes.bfloat16(1.5)],
        bytearray(5000),
    ],
    ids=lambda value: type(value).__name__,
)
def test_unusual_values_come_back(value):
    assert_same(again(value), value)


def test_a_subclass_comes_back_as_its_base_and_a_named_tuple_keeps_its_fields():
    class Settings(dict):
        pass

    class Name(str):
        pass

    assert_same(again(Settings(a=Name("b"))), {"a": "b"})
    found = again(tg.tensor([1.0, 3.0]).max(0))
    assert (found.values.item(), found.indices.item()) == (3, 1)
    assert again(collections.namedtuple("Point", "x y")(1, 2)) == (1, 2)


def test_a_tensor_keeps_its_identity_and_attributes_but_not_its_graph():
    weight = tg.nn.Parameter(tg.ones(2))
    weight.role = "bias"
    (weight * 2).sum().backward()
    first, second, result = again([weight, weight, weight * 3])
    assert first is second
    assert (first.role, first.grad) == ("bias", None)
    assert result.is_leaf
    (result * first).sum().backward()
    assert (first.grad.tolist(), result.grad.tolist()) == ([3, 3], [1, 1])


def test_random_states_resume():
    old, new, own = np.random.RandomState(1), np.random.default_rng(1), tg.Generator().manual_seed(1)
    python = random.Random(1)

    def draw(own):
        return (
            python.random(),
            old.rand(),
            new.random(),
            tg.rand(()).item(),
            tg.rand((), generator=own).item(),
        )

    states = again([python.getstate(), old.get_state(), new.bit_generator.state, tg.get_rng_state(), own])
    expected = draw(own)
    python.setstate(states[0])
    old.set_state(states[1])
    new.bit_generator.state = states[2]
    tg.set_rng_state(states[3])
    assert draw(states[4]) == expected


VIEWS = [
    lambda x: x,
    lambda x: x.permute(2, 0, 1),
    lambda x: x[1],
    lambda x: x[:, 1:, ::2],
    lambda x: x[::-1, :, ::-3],
    lambda x: x[1, 2, 3],
    lambda x: x[0, :, :1].expand(2, 3, 5),
    lambda x: x.flatten()[3:].unfold(0, 5, 2),
    lambda x: x.diagonal(0, 1, 2),
    lambda x: x.flatten().view(tg.uint8)[3:41],
    lambda x: x.flatten().view(tg.uint8)[1:],
    lambda x: x.flatten()[1:9].view(tg.int16),
    lambda x: tg.view_as_complex(x.flatten()[1:9].view(4, 2)),
    lambda x: x.view(tg.int64)[1],
    lambda x: x.numpy()[:, ::-1],
    lambda x: tg.from_numpy(x.numpy()[1]),
    lambda x: x[:0],
]


@given(st.lists(st.sampled_from(VIEWS), min_size=1, max_size=4))
def test_any_views_share_what_they_shared(makers):
    base = tg.arange(24.0).reshape(2, 3, 4)
    views = [make(base) for make in makers]
    found = again(views)
    assert_same(found, views)
    for index in range(len(views)):
        for group in (views, found):
            np.asarray(group[index])[...] = index + 50
        assert_same(found, views)


def test_backward_notices_a_write_through_a_loaded_twin():
    base = tg.ones(4)
    whole, part = again([base, base[1:]])
    result = (tg.ones(4, requires_grad=True) * whole).sum()
    part.add_(1)
    with pytest.raises(RuntimeError, match="in place"):
        result.backward()


def test_a_file_holds_only_the_memory_that_is_seen_and_that_once():
    big = tg.zeros(500, 500)
    for value in (big[0], big[:, 0], [big[0], big[-1]], big[0].expand(10**6, 500)):
        assert len(saved(value)) < 5000
    assert len(saved([big, big.detach(), big.T, big[1:], big.numpy()])) < big.nbytes + 1000


@pytest.mark.parametrize(
    "take",
    [
        lambda x: [x[:, :2], x[:, 2]],
        lambda x: [x[:, :2], x[:, 1:3], x[::-1, 0]],
        lambda x: x[:, 0].unfold(0, 3, 1),
        lambda x: x[:, :1].expand(20, 9),
        lambda x: [x.numpy()[:, 0], x.view(tg.int16)[:, 1:6]],
    ],
)
def test_what_lies_between_the_saved_elements_stays_out(take):
    table = tg.rand(20, 4)
    table[:, 3] = 1e-7
    assert np.float32(1e-7).tobytes() not in saved(take(table))
    assert_same(again(take(table)), take(table))


class Ring(list):
    __slots__ = ("cursor",)


class Table(collections.OrderedDict):
    pass


@pytest.mark.parametrize("kind", [Ring, Table, collections.Counter, type("Word", (str,), {})])
def test_a_subclass_does_not_lose_its_attributes_in_silence(kind):
    value = kind()
    assert again(value) == value
    value.cursor = 3
    with pytest.raises(TypeError, match=rf"at \[0\], this {kind.__name__} would lose its attribute 'cursor'"):
        saved([value])


def test_attributes_that_repeat_a_dicts_items_are_no_loss():
    value = Table(rate=0.5)
    value.rate, value._metadata = value["rate"], {}
    assert again(value) == {"rate": 0.5}


def test_a_state_dict_opens_in_safetensors_under_its_own_keys(tmp_path):
    state = tg.nn.Sequential(tg.nn.Linear(2, 3), tg.nn.LayerNorm(3)).state_dict()
    halves, table = tg.arange(8).chunk(2), tg.rand(4, 4)
    state.update(
        wide=tg.rand(3, 1).expand(2, 3, 4),
        left=table[:, :2],
        right=table[:, 2],
        odd=tg.ones(3).bool(),
        turned=tg.rand(2, 3).T,
        gaps=tg.rand(6)[::2],
        a=halves[0],
        b=halves[1],
    )
    tg.save(state, tmp_path / "a")
    arrays = safetensors.numpy.load_file(tmp_path / "a")
    assert {key: array.tolist() for key, array in arrays.items()} == {k: v.tolist() for k, v in state.items()}


def test_a_file_does_not_depend_on_the_process(python):
    program = "import io, tapegrad as tg; f = io.BytesIO(); tg.save([set('abcdef'), tg.ones(1)], f); print(f.getvalue())"
    assert python(program) == str(saved([set("abcdef"), tg.ones(1)]))


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def cycle():
    value = {}
    value["self"] = value
    return value


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (tg.nn.Linear(1, 1), TypeError, r"whole Linear.*state_dict\(\)"),
        ({"a": [0, tg.optim.SGD([tg.ones(1)], 0.1)]}, TypeError, r"at \['a'\]\[1\], a whole SGD.*state_dict"),
        ({"f": len}, TypeError, r"at \['f'\], a builtin_function"),
        (dataclasses.make_dataclass("Config", [])(), TypeError, "asdict"),
        (collections.defaultdict(lambda: 0), TypeError, r"dict\(\)"),
        (np.ma.masked_array([1], [True]), TypeError, r"\.mask"),
        (np.zeros(1, [("a", object)]), TypeError, "astype"),
        ({tuple(range(2000)): 1}, TypeError, "1000 parts"),
        (cycle(), ValueError, r"at \['self'\], it contains itself"),
        (nested(5000), ValueError, "200 deep"),
    ],
    ids=range(10),
)
def test_what_cannot_be_saved_is_named_and_touches_nothing(tmp_path, value, error, message):
    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(error, match=message):
        tg.save(value, tmp_path / "a")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_the_deepest_value_and_a_much_shared_one_come_back():
    assert again(nested(200)) == nested(200)
    value = [1]
    for _ in range(100):
        value = [value, value]
    found = again(value)
    assert found[0] is found[1]


@pytest.mark.parametrize("has_nameless_files", [True, False])
def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch, has_nameless_files):
    if not has_nameless_files:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    tg.save("old", tmp_path / "a")

    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*/a'"):
        tg.save("new", tmp_path / "a")
    assert [tg.load(path) for path in tmp_path.iterdir()] == ["old"]


def test_a_system_without_links_can_be_saved_to(tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    tg.save(tg.arange(300_000), tmp_path / "a")
    assert [tg.load(path).equal(tg.arange(300_000)) for path in tmp_path.iterdir()] == [True]


def test_a_killed_write_leaves_the_old_file(tmp_path):
    tg.save("old", tmp_path / "a")
    program = (
        "import os, tapegrad as tg; os.fsync = lambda _: os.kill(os.getpid(), 9); tg.save(tg.ones(9), 'a')"
    )
    assert (
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=False).returncode
        == -signal.SIGKILL
    )
    assert tg.load(tmp_path / "a") == "old"


def test_a_stray_partial_file_is_cleared_and_one_in_use_is_not(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (tmp_path / ".epoch-3.pt.0123456789ab.partial").write_bytes(b"left by a kill")
    (tmp_path / ".notes.partial").write_bytes(b"not ours")
    with tg.serialization.write_atomically(tmp_path / "slow") as file:
        file.write(bytes(100_000))
        tg.save(1, tmp_path / "a")
    assert sorted(os.listdir(tmp_path)) == [".notes.partial", "a", "slow"]


def test_permissions_and_links_are_kept(tmp_path):
    (tmp_path / "plain").touch()
    tg.save(1, tmp_path / "a")
    assert (tmp_path / "a").stat().st_mode == (tmp_path / "plain").stat().st_mode
    (tmp_path / "a").chmod(0o640)
    (tmp_path / "link").symlink_to("a")
    tg.save(2, tmp_path / "link")
    assert (tg.load(tmp_path / "a"), stat.S_IMODE((tmp_path / "a").stat().st_mode)) == (2, 0o640)
    tg.save(3, tmp_path / ("语" * 85))


def test_bad_destinations_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing/a'"):
        tg.save(1, tmp_path / "missing" / "a")
    for folder in (tmp_path, f"{tmp_path}/new/"):
        with pytest.raises(IsADirectoryError):
            tg.save(1, folder)
    with pytest.raises(TypeError, match="'wb'"):
        tg.save(1, io.StringIO())
    with pytest.raises(TypeError, match="not dict"):
        tg.save("a.pt", {})


def test_a_mapped_file_can_be_replaced_by_its_own_tensors(tmp_path):
    tg.save(tg.arange(5000), tmp_path / "a")
    mapped = tg.load(tmp_path / "a", mmap=True)
    tg.save(mapped[1:], tmp_path / "a")
    assert mapped.tolist() == [0, *tg.load(tmp_path / "a").tolist()] == list(range(5000))


def test_mapped_tensors_outlive_any_write_to_their_file(python, tmp_path):
    program = f"""
import os, pathlib, tapegrad as tg
path, expected = pathlib.Path({str(tmp_path / "a")!r}), [-1, *range(1, 50_000)]
for write in (
    lambda x: tg.save(x, open(path, "wb", buffering=0)),
    lambda x: path.write_bytes(b""),
    lambda x: os.truncate(path, 0),
    lambda x: open(path, "r+b", buffering=0).write(bytes(400_000)),
):
    tg.save(tg.arange(50_000), path)
    mapped, other = tg.load(path, mmap=True), tg.load(path, mmap=True).numpy()
    mapped[0] = -1
    if write(mapped) is None and path.stat().st_size:
        assert tg.load(path).tolist() == expected
    assert mapped.tolist() == expected and other.tolist() == list(range(50_000))
print(os.listdir(path.parent))
"""
    assert python(program) == "['a']"


def test_a_stream_holds_several_values(tmp_path):
    with gzip.open(tmp_path / "a", "wb") as file:
        file.write(b"abc")
        tg.save(tg.ones(3), file)
        tg.save("second", file)
    with gzip.open(tmp_path / "a") as file:
        file.read(3)
        assert (tg.load(file).tolist(), tg.load(file)) == ([1, 1, 1], "second")
        with pytest.raises(EOFError):
            tg.load(file)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=tg.save, args=(tg.arange(50_000), tmp_path / "pipe"))
    writer.start()
    assert tg.load(tmp_path / "pipe").equal(tg.arange(50_000))
    writer.join()


def test_map_location_keeps_tensors_on_the_cpu_or_says_why_it_cannot_move_them():
    data = saved(tg.ones(1))
    for location in ("cpu", tg.device("cpu"), {"cuda:0": "cuda:1"}, lambda storage, _: storage):
        assert tg.load(io.BytesIO(data), location, weights_only=False).item() == 1
    for location in ("cuda:99", {"cpu": "cuda:99"}, lambda storage, _: storage.cuda(99)):
        with pytest.raises(RuntimeError, match="cuda: "):
            tg.load(io.BytesIO(data), location)
