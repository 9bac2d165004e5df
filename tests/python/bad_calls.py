"""Calls every public op with spoilt arguments, and prints each call that crashed or did not return.

    python tests/python/bad_calls.py [--trials N] [--seed N] [NAME...]

A trial starts from a call that the case table makes, or else from one invented from the op's signature. It
replaces a few arguments by bad ones, makes the call, reads the result and differentiates it.
"""

import argparse
import ast
import contextlib
import inspect
import math
import mmap
import os
import random
import resource
import signal
import struct
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np

import tapegrad as tg
from cases import CASES
from cases.checks import LAYOUTS, expanded

SPACES = {"tg": tg, "F": tg.nn.functional, "linalg": tg.linalg, "special": tg.special, "Var": tg.Var}
SPACES |= {"fft": tg.fft, "masked": tg.masked, "windows": tg.signal.windows}
# These reach files or change the process, and compute nothing.
NOT_OPS = {"save", "load", "share_memory_", "seed"}
OPERATORS = ["__getitem__", "__setitem__", "__pow__", "__ipow__", "__matmul__", "__floordiv__", "__lshift__"]
CPU_SECONDS = 10  # a call takes microseconds, so one that uses this much is looping over a size
ROOM = 1 << 30  # anything larger cannot be allocated, on any machine

INTEGERS = [*range(-3, 8), 63, 64, 65, -65]
HUGE = [2**31 - 1, 2**31, 2**32, 2**32 + 1, 2**40, 2**61, 2**62, 2**63 - 2, 2**63 - 1]
HUGE += [-(2**31) - 1, -(2**62), -(2**63) + 1, -(2**63)]
FLOATS = [0.0, -0.0, 0.5, -1.0, 1.0, 2.5, 1e-300, 1e12, 1e19, -1e19, 1e300, math.inf, -math.inf, math.nan]
DTYPES = sorted({value for value in vars(tg).values() if isinstance(value, tg.dtype)}, key=str)
WORDS = "none sum mean same valid reflect replicate circular constant nearest linear bilinear bicubic area trunc floor"
STRINGS = [
    *WORDS.split(),
    "fro",
    "nuc",
    "prod",
    "amax",
    "ij",
    "ii->i",
    "...,...",
    "",
    "\0",
    "\ud800",
    "é" * 999,
]
STRANGERS = [None, ..., True, 2**64, 1j, b"a", {}, [], [[]], [None], (1, "a"), object(), slice(None), tg.Var]
STRANGERS += [np.zeros((2, 0)), np.array(["a"]), np.int8(-128), tg.Generator(), range(3), [1] * 70]


def public_ops():
    for prefix, space in SPACES.items():
        for name in dir(space):
            op = getattr(space, name)
            is_setting = name.startswith("set_") and space is tg
            is_op = callable(op) and not isinstance(op, type) and not is_setting and name not in NOT_OPS
            if is_op and (not name.startswith("_") or (space is tg.Var and name in OPERATORS)):
                yield f"{prefix}.{name}", op


class _Noting(ast.NodeTransformer):
    """Turns `a.f(...)` into `noted(a, 'f')(...)`, and `a[key]` likewise."""

    def noted(self, owner, name):
        return ast.Call(ast.Name("noted", ast.Load()), [owner, ast.Constant(name)], [])

    def visit_Call(self, node):
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute):
            node.func = self.noted(node.func.value, node.func.attr)
        return node

    def visit_Subscript(self, node):
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            return node
        key = ast.Subscript(ast.Name("keys", ast.Load()), node.slice, ast.Load())
        return ast.Call(self.noted(node.value, "__getitem__"), [key], [])


def good_calls():
    """The arguments of every call in the case table, by the last part of the op's name."""
    calls = defaultdict(list)

    def noted(owner, name):
        def call(*args, **kwargs):
            if isinstance(owner, tg.Var) or inspect.ismodule(owner):
                calls[name].append(([owner, *args] if isinstance(owner, tg.Var) else list(args), kwargs))
            return getattr(owner, name)(*args, **kwargs)

        return call

    for case in CASES:
        tree = ast.fix_missing_locations(_Noting().visit(ast.parse(case.program)))
        inputs = dict(zip(case.inputs, map(tg.tensor, case.draw(case.kinds[0])), strict=True))
        exec(
            compile(tree, "case", "exec"), SPACES | inputs | {"inf": math.inf, "noted": noted, "keys": np.s_}
        )
    calls["__setitem__"] = [
        ([x, key, x[key]], {}) for (x, key), _ in calls["__getitem__"] if isinstance(x, tg.Var)
    ]
    return calls


def signatures(op):
    """For each overload, the (name, annotation, is it required, is it positional) of its parameters."""
    if hasattr(op, "_signatures"):
        texts = op._signatures
    else:
        texts = [str(inspect.signature(op)).replace("<", "'").replace(">,", "',").partition(" -> ")[0]]
    found = []
    for text in texts:
        spec = ast.parse(f"def f{text}: ...").body[0].args
        positional = [*spec.posonlyargs, *spec.args]
        rows = [(p, i < len(positional) - len(spec.defaults), True) for i, p in enumerate(positional)]
        rows += [(spec.vararg, True, True)] if spec.vararg else []
        rows += [
            (p, default is None, False) for p, default in zip(spec.kwonlyargs, spec.kw_defaults, strict=True)
        ]
        found.append(
            [(p.arg, ast.unparse(p.annotation) if p.annotation else "Var", *row) for p, *row in rows]
        )
    return found


class Spoiler(random.Random):
    def integer(self):
        return self.choice(HUGE if self.random() < 0.4 else INTEGERS)

    def filled(self, shape, dtype):
        if 0 in shape:
            return tg.zeros(shape, dtype=dtype)
        return (tg.rand(shape) * self.choice([1, 2, 3, 9])).to(dtype)

    def tensor(self):
        shape = [self.choice([0, 1, 2, 2, 3, 3, 4]) for _ in range(self.randrange(5))]
        return self.filled(shape, self.choice([tg.float32, tg.int64, self.choice(DTYPES)]))

    def invented(self, annotation):
        kinds = {
            "Sequence[Var": lambda: [self.tensor() for _ in range(self.randrange(4))],
            "Var": self.tensor,
            "Operand": lambda: self.choice([self.tensor, self.integer, lambda: self.choice(FLOATS)])(),
            "Ints": lambda: self.choice([self.integer(), [self.integer() for _ in range(self.randrange(4))]]),
            "int": self.integer,
            "float": lambda: self.choice(FLOATS),
            "bool": lambda: self.random() < 0.5,
            "str": lambda: self.choice(STRINGS),
            "dtype": lambda: self.choice(DTYPES),
        }
        fitting = [make for kind, make in kinds.items() if kind in annotation] or list(kinds.values())
        return self.choice(fitting)()

    def reshaped(self, shape):
        shape, way = list(shape), self.randrange(6)
        if way == 0 or not shape:
            shape.insert(self.randint(0, len(shape)), self.randrange(3))
        elif way == 1:
            del shape[self.randrange(len(shape))]
        elif way == 2:
            shape += [1] * self.choice([7, 30, 64 - len(shape)])
        elif way == 3:  # no elements, yet a size that no loop may walk
            shape[self.randrange(len(shape))] = self.choice([2**31, 2**40, 2**57])
            shape[self.randrange(len(shape))] = 0
        else:
            dim = self.randrange(len(shape))
            shape[dim] = self.choice([0, 0, 1, shape[dim] + 1, max(shape[dim] - 1, 0), 17])
        return shape

    def spoilt_tensor(self, x):
        way = self.randrange(7)
        if way < 3:
            return self.filled(self.reshaped(x.shape), x.dtype)
        if way == 3:
            return x.to(self.choice(DTYPES))
        if way == 4 or x.numel() == 0:
            return self.choice([*LAYOUTS, expanded])(x)
        value = (
            tg.tensor(self.choice(FLOATS), dtype=tg.float64)
            if x.is_floating_point()
            else tg.tensor(self.integer())
        )
        return tg.where(tg.rand(x.shape) < 0.6, value.to(x.dtype), x)

    def spoilt(self, value):
        if self.random() < 0.06:
            return self.choice([self.choice(STRANGERS), self.invented("")])
        match value:
            case tg.Var():
                return self.spoilt_tensor(value)
            case list() | tuple() if value:
                items, at = list(value), self.randrange(len(value))
                items[at : at + 1] = self.choice([[], [items[at]] * 2, *[[self.spoilt(items[at])]] * 4])
                return tuple(items) if isinstance(value, tuple) else items
            case slice():
                return slice(*(self.choice([None, self.integer()]) for _ in range(3)))
            case bool() | int() | float() | str() | tg.dtype():
                return self.invented(type(value).__name__)
        return self.invented("")

    def resized(self, arguments):
        """Changes one size wherever it occurs, so that the operands still fit each other."""
        sizes = sorted({size for x in tensors_in(arguments) for size in x.shape}) or [1]
        changes = {self.choice(sizes): self.choice([0, 0, 1, 17])}
        if 0 in changes.values() and self.random() < 0.5:
            changes.setdefault(self.choice(sizes), self.choice([2**40, 2**57]))
        return mapped(
            lambda x: self.filled([changes.get(size, size) for size in x.shape], x.dtype), arguments
        )

    def call(self, overloads, examples):
        parameters = self.choice(overloads)
        if examples and self.random() < 0.85:
            args, kwargs = mapped(lambda x: x.detach().clone(), self.choice(examples))
        else:
            required = [row for row in parameters if row[2]]
            args = [self.invented(kind) for _, kind, _, is_positional in required if is_positional]
            kwargs = {
                name: self.invented(kind) for name, kind, _, is_positional in required if not is_positional
            }
        if self.random() < 0.25:
            args, kwargs = self.resized((args, kwargs))
        if self.random() < 0.5:
            dtype = self.choice([tg.float32, self.choice(DTYPES)])
            args, kwargs = mapped(lambda x: x.to(dtype) if x.is_floating_point() else x, (args, kwargs))
        for _ in range(self.choice([0, 1, 1, 1, 2, 3])):
            places = [(args, i) for i in range(len(args))] + [(kwargs, name) for name in kwargs]
            omitted = [row for row in parameters[len(args) :] if row[0] not in kwargs]
            if omitted and (not places or self.random() < 0.35):
                name, kind, *_ = self.choice(omitted)
                kwargs[name] = self.invented(kind)
            elif places:
                holder, key = self.choice(places)
                holder[key] = self.spoilt(holder[key])
        return args, kwargs


def mapped(function, value):
    match value:
        case tg.Var():
            return function(value)
        case dict():
            return {key: mapped(function, item) for key, item in value.items()}
        case list() | tuple():
            return (list if isinstance(value, list) else tuple)(mapped(function, item) for item in value)
    return value


def tensors_in(value):
    found = []
    mapped(found.append, value)
    return found


def attempt(op, args, kwargs, differentiates):
    if differentiates:
        args = mapped(lambda x: x.requires_grad_().view_as(x) if x.is_floating_point() else x, args)
    for result in tensors_in(op(*args, **kwargs)):
        if result.numel() < 100_000:
            result.clone()
            if result.requires_grad:
                result.backward(tg.ones_like(result), retain_graph=True)


def described(x):
    return f"<{x.dtype} {tuple(x.shape)} by {x.stride()}: {x.flatten()[:6].tolist()}>"


def limit_memory():
    """A sanitizer reserves too many addresses for this, and has a limit of its own."""
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    if pages * mmap.PAGESIZE < 1 << 40:
        resource.setrlimit(resource.RLIMIT_AS, (pages * mmap.PAGESIZE + ROOM,) * 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=60, help="for each op")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("names", nargs="*", help="such as F.conv2d or Var.view; all by default")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    tg.set_num_threads(1)
    examples = good_calls()
    ops = [(name, op, signatures(op)) for name, op in public_ops() if name in (options.names or [name])]

    def drawn(number):
        name, op, overloads = ops[number // options.trials]
        spoiler = Spoiler(f"{options.seed} {name} {number % options.trials}")
        tg.manual_seed(spoiler.getrandbits(32))
        last = name.partition(".")[2]
        args, kwargs = spoiler.call(overloads, examples[last] or examples[last.removesuffix("_")])
        return op, args, kwargs, not last.endswith("_") or spoiler.random() < 0.3

    # A child makes the calls, and notes how far it is. If it dies, another goes on with the next op.
    progress, total, start = mmap.mmap(-1, 16), len(ops) * options.trials, 0
    limit_memory()
    while start < total:
        if os.fork() == 0:
            results = struct.unpack("qq", progress)[1]
            for number in range(start, total):
                struct.pack_into("qq", progress, 0, number, results)
                signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
                with contextlib.suppress(Exception):
                    attempt(*drawn(number))
                    results += 1
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        if status == 0:
            break
        number = struct.unpack("qq", progress)[0]
        outcome = "did not return" if status == -signal.SIGPROF else f"ended the process with {status}"
        print(ops[number // options.trials][0], mapped(described, drawn(number)[1:3]), outcome, flush=True)
        start = (number // options.trials + 1) * options.trials
    print(f"{len(ops)} ops, {total} calls, {struct.unpack('qq', progress)[1]} results")


if __name__ == "__main__":
    main()
