"""Random indices, made a chunk at a time on the CPU, whatever the default device is."""

import itertools
from collections.abc import Callable, Iterator

from ... import _C
from ..._C import Generator, Var

CHUNK = 4096
_LARGEST_STORED_ORDER = 1 << 24
_ROUNDS = 8


def device_of(generator: Generator | None) -> _C.device:
    return (generator or _C.default_generator).device


def draw_seed(generator: Generator | None) -> int:
    return int(_C.randint((1 << 63) - 1, (), generator=generator, device=device_of(generator)))


def forked(generator: Generator | None) -> Generator:
    """A stream of its own, so that what a sampler yields does not depend on how far ahead it is read."""
    return Generator().manual_seed(draw_seed(generator))


def numbers(vector: Var) -> Iterator[int]:
    starts = range(0, len(vector), CHUNK)
    return itertools.chain.from_iterable(vector[start : start + CHUNK].tolist() for start in starts)


def drawn(count: int, draw: Callable[[int], Var], chunk: int = CHUNK) -> Iterator[int]:
    for start in range(0, count, chunk):
        yield from numbers(draw(min(chunk, count - start)))


def _computed_order(count: int, generator: Generator) -> Iterator[int]:
    """A Feistel network permutes the numbers of 2 x `bits` bits, of which a quarter or more are below `count`."""
    bits = ((count - 1).bit_length() + 1) // 2
    if bits > 31:
        raise ValueError(f"cannot shuffle {count} samples; draw them with replacement=True")
    half, keys = 1 << bits, _C.randint(1 << 31, (_ROUNDS, 2), generator=generator, device="cpu").tolist()
    for start in range(0, half * half, CHUNK):
        positions = _C.arange(start, min(start + CHUNK, half * half), device="cpu")
        left, right = positions // half, positions % half
        for first, second in keys:
            # Each factor has 31 bits, so nothing overflows; the middle of a product mixes all of them.
            mixed = (right ^ first) * (second | 1) // (1 << 16) % (1 << 31)
            left, right = right, left ^ (mixed * (mixed ^ first) // (1 << 24) % half)
        values = left * half + right
        yield from values[values < count].tolist()


def shuffled(count: int, generator: Generator) -> Iterator[int]:
    """Each number below `count` once. A long order is computed as it is read, and takes no memory."""
    if count > _LARGEST_STORED_ORDER:
        return _computed_order(count, generator)
    return numbers(_C.randperm(count, generator=generator, device="cpu"))
