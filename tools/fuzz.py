"""Fuzzes one of tapegrad's readers, or `all` in turn, with atheris, which takes libFuzzer's flags.

    python tools/fuzz.py records -max_total_time=60
    tools/sanitized/run address python tools/fuzz.py einsum -max_total_time=60

An input that fails is written to build/fuzz/, and is run again by passing its path.
"""

import contextlib
import functools
import gc
import os
import re
import subprocess
import sys
import types
import warnings
from pathlib import Path

import atheris

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests" / "python"))  # for the tiny models that the seeds are made of
# A damaged config may name any model, and without this package none is looked for. Plots only take time.
sys.modules.update(huggingface_hub=None, matplotlib=None)

from fuzz_targets import TARGETS, trees  # noqa: E402


def instrument(code: str) -> set[str]:
    """Follows the coverage of the files whose paths match, and gives those paths.

    It goes function by function, since atheris's import hook cannot see through an editable install's loader.
    """
    paths = set()
    for item in gc.get_objects():
        if type(item) is types.FunctionType and re.search(code, item.__code__.co_filename):
            paths.add(item.__code__.co_filename)
            atheris.instrument_func(item)
    return paths


def fuzz(name: str, flags: list[str]) -> None:
    target, corpus = TARGETS[name], ROOT / "build" / "fuzz" / name
    corpus.mkdir(parents=True, exist_ok=True)
    inputs = [os.path.abspath(flag) for flag in flags if not flag.startswith("-")] or [str(corpus)]
    (scratch := corpus.with_name(f"{name}.files")).mkdir(exist_ok=True)
    os.chdir(scratch)  # where the targets write
    warnings.simplefilter("ignore")
    for number, seed in enumerate(target.seeds()):
        target.read(
            seed
        )  # a seed that is refused would test nothing; this also imports what is loaded lazily
        (corpus / f"seed-{number}").write_bytes(seed)

    def read(data: bytes) -> None:
        with contextlib.suppress(*target.refusals):
            target.read(data)

    mutator, words = {}, trees.words_in(instrument(target.code))
    if target.tree_keys is not None:
        mutator["custom_mutator"] = functools.partial(trees.mutated, target.tree_keys, words)
    own = ["-timeout=10", f"-max_len={target.longest}", f"-artifact_prefix={corpus}-"]
    atheris.Setup(
        [sys.argv[0], *own, *(flag for flag in flags if flag.startswith("-")), *inputs], read, **mutator
    )
    atheris.Fuzz()


def main() -> None:
    name, *flags = sys.argv[1:] or [""]
    if name in TARGETS:
        fuzz(name, flags)
    elif name == "all":
        failed = [each for each in TARGETS if subprocess.call([sys.executable, __file__, each, *flags])]
        sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)
    else:
        sys.exit(f"{__doc__}\nThe readers are: {', '.join(TARGETS)}")


if __name__ == "__main__":
    main()
