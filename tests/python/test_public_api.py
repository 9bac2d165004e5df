"""No name that the first docs show goes or changes unannounced. tools/pin_api.py has the rules."""

import ast
import functools
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import tapegrad as tg

TOOLS = Path(__file__).parent.parent.parent / "tools"
EXTRAS = ["huggingface_hub", "matplotlib", "mpi4py", "tokenizers"]


@pytest.fixture(scope="module")
def pin_api():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(TOOLS)
        tool = importlib.import_module("pin_api")
        patch.setattr(tool, "facts", functools.cache(tool.facts))
        yield tool


def test_the_api_is_the_one_that_was_promised():
    """In a process that lacks the extras, and in which no other test has patched a class."""
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({EXTRAS})); sys.path.insert(0, {str(TOOLS)!r});"
        "import pin_api; pin_api.main()"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def test_a_broken_promise_is_found_unless_the_changelog_names_it(pin_api):
    lost = [
        "function tapegrad.gone(input)",
        "method tapegrad.Var.sum(axes)",
        "class tapegrad.nn.Linear < tapegrad.nn.Conv1d",
        "argument tapegrad train --steps = 1",
        "name torch.cuda.gone",
    ]
    kept = ["method tapegrad.nn.Linear.train(mode)", "class tapegrad.nn.Linear(in_features, out_features)"]
    assert pin_api.broken([*lost, *kept, "name torch.cuda.is_available"], pin_api.facts()) == lost
    changelog = """
### Changed names
`tapegrad.gone`, `tapegrad.Var.su`, `tapegrad train --steps` and `tapegrad train`
### Added
`torch.cuda.gone`
"""
    assert pin_api.unannounced(lost, changelog) == [*lost[1:3], lost[4]]


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("(a, b=1)", "(a, b=1, c=None, *, d=0)", True),
        ("(a, *, b=1)", "(a=0, b=1)", True),
        ("(a, /)", "(b)", True),
        ("(*, a=1, b=2)", "(*, b=2, a=1, **rest)", True),
        ("(*args)", "(*sizes, out=None)", True),
        ("(a, b=1)", "(a, b=2)", False),
        ("(a, b=1)", "(a, b)", False),
        ("(a, b=1)", "(a, c=1)", False),
        ("(a, b=1)", "(a, *, b=1)", False),
        ("(a, b=1)", "(a, c=0, b=1)", False),
        ("(a)", "(a, /)", False),
        ("(a)", "(a, *, b)", False),
        ("(*args)", "(a=0, *args)", False),
        ("(*args, **kwargs)", "(*args)", False),
    ],
)
def test_which_changes_of_a_signature_are_allowed(pin_api, old, new, is_kept):
    assert pin_api.accepts(new, old) == is_kept


def test_a_public_module_defines_nothing_that_only_looks_public(pin_api):
    strays = []
    for module in pin_api.public_api.modules():
        defined = []
        for node in ast.parse(Path(module.__file__).read_text(encoding="utf-8")).body:
            targets = [*getattr(node, "targets", []), getattr(node, "target", ast.Pass())]
            defined += [
                part.id for target in targets for part in ast.walk(target) if isinstance(part, ast.Name)
            ]
            defined += [node.name] if hasattr(node, "name") else []
        listed = getattr(module, "__all__", defined)
        strays += [f"{module.__name__}.{name}" for name in defined if name[0] != "_" and name not in listed]
    assert strays == []


def test_importing_the_package_loads_only_its_core():
    program = "import sys, numpy; known = {*sys.modules}; import tapegrad; print(*sys.modules.keys() - known)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"json", "numpy.typing", "tapegrad._help", "tapegrad.nn", "tapegrad.optim", "tqdm"} & set(
        loaded.split()
    )
    assert {"nn", "optim", "save"} <= set(dir(tg)) and "parallel" in dir(tg.nn)
