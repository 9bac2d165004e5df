"""Fuzzes the checkpoint readers or the einsum parser with atheris, which takes libFuzzer's flags.

    python tools/fuzz.py load -max_total_time=60
    tools/sanitized/run address python tools/fuzz.py einsum -max_total_time=60

An input that fails is written to build/fuzz/, and is run again by passing its path.
"""

import gc
import io
import itertools
import sys
import types
import warnings
import zipfile
from pathlib import Path

import atheris
import numpy as np

import tapegrad as tg
from tapegrad._serialization import _pytorch, _reader  # noqa: F401  load would import them later, without coverage
from tapegrad._serialization._checks import LoadError

ROOT = Path(__file__).parent.parent
STORED = ROOT / "tests" / "python" / "stored"
PICKLE = b"pickle:"

with zipfile.ZipFile(STORED / "pytorch-zip.pt") as stored:
    MEMBERS = {name: stored.read(name) for name in stored.namelist()}


def instrument_readers() -> None:
    """Function by function, since atheris's import hook cannot see through an editable install's loader."""
    for item in gc.get_objects():
        if type(item) is types.FunctionType and "_serialization" in item.__code__.co_filename:
            atheris.instrument_func(item)


def zipped(pickle: bytes) -> bytes:
    """A checkpoint around this pickle. Damage to a whole zip seldom gets past its checksums."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, contents in MEMBERS.items():
            archive.writestr(name, pickle if name.endswith("data.pkl") else contents)
    return file.getvalue()


def read_tensors(value: object) -> None:
    """A view that reaches outside its memory shows only when it is read."""
    pending, seen = [value], set()
    for item in pending:
        if isinstance(item, tg.Var) and item.numel() < 1 << 20:
            item.clone()
        elif isinstance(item, dict | list | tuple) and id(item) not in seen:
            seen.add(id(item))
            pending += item.values() if isinstance(item, dict) else item


def load(data: bytes) -> None:
    """A file loads, or raises LoadError."""
    try:
        value = tg.load(io.BytesIO(zipped(data[len(PICKLE) :]) if data.startswith(PICKLE) else data))
    except LoadError:
        return
    read_tensors(value)


def load_seeds() -> list[bytes]:
    files = [path.read_bytes() for path in STORED.iterdir() if path.suffix in (".pt", ".safetensors")]
    return [*files, *(PICKLE + data for name, data in MEMBERS.items() if name.endswith("data.pkl"))]


@atheris.instrument_func
def einsum(data: bytes) -> None:
    """An equation raises RuntimeError, or gives what NumPy does. The first byte is the rank of an ellipsis."""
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
    try:
        ours = tg.einsum(equation, *map(tg.tensor, arrays))
    except RuntimeError:
        return
    try:
        theirs = np.einsum(equation, *arrays)
    except ValueError:  # such as for an ellipsis that is summed, which PyTorch allows
        return
    np.testing.assert_allclose(ours.numpy(), theirs, rtol=1e-9, strict=True, err_msg=equation)


def einsum_seeds() -> list[bytes]:
    return [bytes(seed) for seed in itertools.product([1], [0, 4], [5], [1], [5, 0], [6], [3], [0, 4], [6])]


def main() -> None:
    # atheris sees no coverage inside C++, so equations are kept short enough to be valid by chance.
    targets = {"load": (load, load_seeds, 20_000), "einsum": (einsum, einsum_seeds, 16)}
    if len(sys.argv) < 2 or sys.argv[1] not in targets:
        sys.exit(__doc__)
    name, *flags = sys.argv[1:]
    target, seeds, longest = targets[name]
    corpus = ROOT / "build" / "fuzz" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    inputs = [] if any(not flag.startswith("-") for flag in flags) else [str(corpus)]
    warnings.simplefilter("ignore")
    instrument_readers()
    atheris.Setup(
        [sys.argv[0], "-timeout=10", f"-max_len={longest}", f"-artifact_prefix={corpus}-", *flags, *inputs],
        target,
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
