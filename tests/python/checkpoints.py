"""A checkpoint with one of everything, which tapegrad and PyTorch can both make, and a strict comparison."""

import argparse
import collections
import datetime
import math
import pathlib
import types

import numpy as np

import tapegrad as tg


def everything(lib):
    """The files in stored/ hold this, so it must not change."""
    base = lib.arange(12.0).reshape(3, 4)
    shared = [1, 2]
    return {
        "model": collections.OrderedDict(weight=base, tied=base.detach(), row=base[1], turned=base.t()),
        "dtypes": [
            lib.arange(3).to(getattr(lib, name))
            for name in (
                "bool",
                "uint8",
                "int8",
                "int16",
                "int32",
                "int64",
                "float16",
                "bfloat16",
                "complex64",
            )
        ],
        "complex": lib.tensor([[1 + 2j, -3j]], dtype=lib.complex128).conj(),
        "columns first": lib.arange(6.0, dtype=lib.float64).reshape(2, 3).t(),
        "expanded": lib.arange(2).expand(3, 2),
        "empty": lib.zeros(0, 3),
        "scalar": lib.tensor(2.5, requires_grad=True),
        "parameter": lib.nn.Parameter(lib.ones(2)),
        "frozen": lib.nn.Parameter(lib.ones(1), requires_grad=False),
        "optimizer": {"state": {0: {"step": 3}}, "param_groups": [{"betas": (0.9, 0.99), "fused": None}]},
        "keys": {1: "int", "1": "str", (1, "a"): "tuple", None: "none", 2.5: "float", b"k": "bytes"},
        "numbers": [True, -0.0, math.inf, -math.inf, math.nan, 1e-320, 2**200, -(2**63), 1 - 2j],
        "text": ["", "naïve 语 🙂", '\0"\\\n'],
        "bytes": [b"", b"\0\xff", bytearray(b"ab"), bytes(range(256)) * 5],
        "sets": [{1, "a"}, frozenset({(1, 2)}), set()],
        "shared": [shared, shared],
        "counter": collections.Counter("aab"),
        "defaultdict": collections.defaultdict(list, a=[1]),
        "deque": collections.deque([1, 2], maxlen=5),
        "args": argparse.Namespace(lr=0.1, out=pathlib.Path("runs/a")),
        "namespace": types.SimpleNamespace(where=pathlib.PureWindowsPath("C:/a")),
        "spans": [range(1, 9, 2), slice(None, 3)],
        "times": [datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3, 4), datetime.timedelta(1, 2)],
        "types": [lib.bfloat16, lib.device("cuda:1"), lib.Size([2, 3]), np.dtype("int16")],
        "numpy scalars": [np.float32(0.1), np.float64(0.2), np.int64(3), np.bool_(True), np.str_("a")],
        "arrays": [
            np.arange(6, dtype=np.uint32).reshape(2, 3).T,
            np.array(1.5),
            np.zeros((0, 2)),
            np.array(["a", "bc"]),
            np.array(["2020-01-02"], "M8[D]"),
            np.array([{"a": 1}, None], object),
        ],
    }


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, tg.Var):
        assert (found.dtype, found.requires_grad) == (expected.dtype, expected.requires_grad)
        assert_same(vars(found), vars(expected))
        assert_same(found.numpy(force=True), expected.numpy(force=True))
    elif isinstance(expected, np.ndarray):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert repr(found.tolist()) == repr(expected.tolist())
    elif isinstance(expected, dict):
        assert_same(list(found.items()), list(expected.items()))
        assert getattr(found, "default_factory", None) is getattr(expected, "default_factory", None)
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, set | frozenset):
        assert found == expected
    else:
        assert repr(found) == repr(expected)


def assert_is_everything(found):
    assert_same(found, everything(tg))
    assert found["shared"][0] is found["shared"][1]
    model = found["model"]
    model["row"].fill_(-1)
    assert (
        model["weight"][1].tolist() == model["tied"][1].tolist() == model["turned"][:, 1].tolist() == [-1] * 4
    )
    assert found["columns first"].stride() == (1, 3)
    assert found["expanded"].stride() == (0, 1)
