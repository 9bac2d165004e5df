"""einsum's equations."""

import itertools

import numpy as np

import tapegrad as tg

from .target import Target


def compare(data: bytes) -> None:
    """An equation that is accepted gives what NumPy does. The first byte is the rank of an ellipsis."""
    if not data:
        return
    symbols = ["...", ",", ",", "->", *"abcabcZ .->"]
    equation = "".join(symbols[byte % len(symbols)] if byte < 240 else chr(byte) for byte in data[1:])
    ranks = [
        sum(map(str.isalpha, term)) + data[0] % 3 * ("..." in term)
        for term in equation.split("->")[0].split(",")
    ]
    if max(ranks) > 8:
        return
    arrays = [np.arange(2.0**rank).reshape([2] * rank) / 2**rank + shift for shift, rank in enumerate(ranks)]
    ours = tg.einsum(equation, *map(tg.tensor, arrays))
    try:
        theirs = np.einsum(equation, *arrays)
    except ValueError:  # such as for an ellipsis that is summed, which PyTorch allows
        return
    np.testing.assert_allclose(ours.numpy(), theirs, rtol=1e-9, strict=True, err_msg=equation)


def seeds() -> list[bytes]:
    return [bytes(seed) for seed in itertools.product([1], [0, 4], [5], [1], [5, 0], [6], [3], [0, 5], [6])]


# atheris sees no coverage inside C++, so equations are kept short enough to be valid by chance.
TARGETS = {"einsum": Target(compare, (RuntimeError,), seeds, "fuzz_targets/einsum", longest=16)}
