"""What `help` shows: each example prints what it says, and each signature names its parameters."""

import ast
import doctest
import importlib
import inspect
import pydoc
import re
from pathlib import Path

import pytest

import tapegrad
from manual import ROOT
from tapegrad import _C, _help, nn

PACKAGE = Path(tapegrad.__file__).parent
# These take any keywords, or hand them to the caller's own code.
OPEN_ENDED = """
    amp.GradScaler.step autograd.Function.apply autograd.Function.backward autograd.Function.forward
    autograd.Function.jvp func.rearrange hub.load nn.DataParallel.forward nn.Identity nn.Module.compile
    nn.Module.forward nn.parallel.DistributedDataParallel.forward nn.utils.prune.BasePruningMethod.apply
    nn.utils.prune.global_unstructured nn.utils.skip_init optim.swa_utils.AveragedModel.forward
    models.ChatTemplate.encode models.ChatTemplate.render nn.Container
    overrides.handle_torch_function utils.checkpoint.checkpoint utils.data.StackDataset
"""


def docstrings_with_examples():
    """From the source, so that private names and those that need an extra are not missed."""
    found = {f"_help:{name}": text.body for name, text in _help.texts().items()}
    for path in sorted(PACKAGE.rglob("*.py")):
        source = path.read_text("utf-8")
        for node in ast.walk(ast.parse(source)) if ">>> " in source else ():
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                where = f"{path.relative_to(PACKAGE).as_posix()}:{getattr(node, 'lineno', 1)}"
                if ">>> " in (text := ast.get_docstring(node) or ""):
                    found[f"{where}:{getattr(node, 'name', '')}"] = text
    return found


EXAMPLES = docstrings_with_examples()


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_prints_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tapegrad.manual_seed(0)
    imported = {"tapegrad": tapegrad, "nn": nn, "F": nn.functional, "__name__": "__main__"}
    test = doctest.DocTestParser().get_doctest(EXAMPLES[name], imported, name, None, 0)
    assert any(example.want for example in test.examples)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert not runner.run(test, out=report.append).failed, "".join(report)


def test_the_names_that_are_used_most_have_examples():
    assert len(EXAMPLES) >= 150


def test_each_text_file_describes_names_of_the_extension_once():
    headings = [
        name
        for path in (PACKAGE / "_help").glob("*.txt")
        for name in re.findall(r"^== (.*)", path.read_text("utf-8"), re.MULTILINE)
    ]
    assert sorted(headings) == sorted(_help.texts())
    for name, text in _help.texts().items():
        described = getattr(_C.Var, name[4:]) if name.startswith("Var.") else getattr(_C, name)
        assert described.__doc__.endswith(text.body), name


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (tapegrad.matmul, "(n, k) @ (k, m)"),
        (tapegrad.ones(1).matmul, "(n, k) @ (k, m)"),
        (tapegrad.ones(1).view, "square[1, 0] = 7"),
        (nn.functional.conv2d, "F.conv2d(image, edges)"),
        (tapegrad.no_grad, "with tapegrad.no_grad():"),
        (tapegrad.Tensor, "Indexing is NumPy's"),
    ],
)
def test_help_and_the_stubs_have_the_long_texts_of_the_extension(subject, words):
    assert words in pydoc.render_doc(subject, renderer=pydoc.plaintext)
    assert words in (PACKAGE / "_C.pyi").read_text("utf-8")


def test_help_on_a_layer_starts_with_a_short_call_and_the_summary():
    page = pydoc.render_doc(nn.Conv2d, renderer=pydoc.plaintext)
    start = re.sub(r"[\s|]", "", page.partition("Slides learned filters")[0])
    assert "in_channels,out_channels,kernel_size,stride=1," in start and len(start) < 300
    assert inspect.signature(nn.Conv2d).parameters["groups"].annotation is int


def test_the_signatures_of_instances_and_of_other_peoples_subclasses_are_pythons():
    class Mine(nn.Linear):
        def __init__(self, width: int):
            super().__init__(width, width)

    assert str(inspect.signature(Mine)) == "(width: int)"
    assert inspect.signature(Mine(2)) == inspect.signature(Mine(2).__call__)


def test_no_public_signature_hides_its_parameters(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    open_ended = {
        entry.path.removeprefix("tapegrad.")
        for entry in importlib.import_module("public_api").walk()
        if not entry.first and any("**" in signature for signature in entry.signatures)
    }
    assert open_ended == set(OPEN_ENDED.split())


@pytest.mark.parametrize(
    ("subject", "start"),
    [
        (nn.LSTM, "input_size hidden_size num_layers bias batch_first dropout bidirectional proj_size"),
        (nn.LazyLinear, "out_features bias"),
        (nn.LazyConvTranspose2d, "out_channels kernel_size stride padding output_padding"),
        (nn.LazyInstanceNorm1d, "eps momentum"),
        (nn.LazyConvTranspose2d.forward, "self input output_size"),
        (nn.functional.max_pool2d_with_indices, "input kernel_size stride"),
        (tapegrad.older.clamp_, "input min max"),
        (tapegrad.hann_window, "window_length periodic dtype"),
    ],
)
def test_a_signature_has_the_real_parameters(subject, start):
    assert " ".join(inspect.signature(subject).parameters).startswith(start)
