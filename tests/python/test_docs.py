"""The manual is true: its samples run and print what it shows, and what it names exists."""

import doctest
import io
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pybind11
import pytest
from scipy.io import savemat

import chat_data
import manual
import tiny_models
from cases.table import Case, real
from manual import ROOT
from tapegrad import cli

PAGES = manual.pages()
BY_NAME = {page.name: page for page in PAGES}
PROJECT = (ROOT / "pyproject.toml").read_text("utf-8")
HUB_MODEL = "HuggingFaceTB/SmolLM2-135M"
# A later flag overrides an earlier one, so these shrink any sample of the command.
TINY = {
    "train": "--steps 3 --warmup 1 --layers 1 --width 8 --heads 1 --context 8 --overwrite",
    "finetune": "--steps 2 --context 32 --overwrite",
    "generate": "--tokens 5",
    "chat": "--tokens 5",
    "evaluate": "",
}


def having(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if page.plain(language)], ids=repr)


def run(words, **options):
    done = subprocess.run(words, capture_output=True, text=True, timeout=300, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_shown(page, block, printed):
    if (shown := page.output_of(block)) is not None:
        matches = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
        assert matches, f"{page}:{block.line} prints:\n{printed}"


def test_every_block_is_of_a_kind_that_is_tested():
    for page in PAGES:
        assert not re.search(r"\n\n {4,}\S|```|>>> ", page.prose), f"{page} has a sample outside a block"
        for before, block in itertools.pairwise([None, *page.blocks]):
            is_output = block.language == "text" and before in page.plain("python")
            is_known = block.label or block.language in ("python", "sh", "cpp", "cython", "mermaid")
            # These pages hold docstrings: their formulas, and the examples that test_help.py runs.
            is_help = "docs/reference/" in str(page) and block.language in ("", "pycon")
            assert is_output or is_known or is_help, f"{page}:{block.line}"


@having("python")
def test_python_samples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys, python):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in page.plain("python"):
        if "compat.install" in block.code or "init_process_group" in block.code:  # these change the process
            printed = python(block.code) + "\n"
        else:
            exec(compile("\n" * (block.line - 1) + block.code, page.path, "exec"), names)
            printed = capsys.readouterr().out
        assert_shown(page, block, printed)
    for picture in tmp_path.glob("*.svg"):
        shown = page.path.parent / picture.name
        assert picture.read_bytes() == shown.read_bytes(), f"copy {picture} over {shown}"


def flags_by_command():
    (commands,) = (action.choices for action in cli._parser()._actions if action.choices)
    return {name: set(command._option_string_actions) for name, command in commands.items()}


def check_names(words):
    """The make targets, extras, packages, subcommands and flags of a command exist."""
    flags = [word.partition("=")[0] for word in words if word.startswith("--")]
    match words:
        case ["make", *targets]:
            rules = re.findall(r"^([\w -]+):(?!=)", (ROOT / "Makefile").read_text("utf-8"), re.MULTILINE)
            assert {target for target in targets if "=" not in target} <= set(" ".join(rules).split())
        case ["pip", "install", *wanted]:
            extras = PROJECT.partition("[project.optional-dependencies]")[2].partition("\n[")[0]
            for word in wanted:
                if local := re.fullmatch(r"\.\[(.*)\]", word):
                    assert all(f"\n{extra} = " in extras for extra in local[1].split(",")), word
                elif re.fullmatch(r"\w[\w\[\]-]*", word):
                    assert "tapegrad" not in word and f'"{word}' in PROJECT, word
        case ["tapegrad", name, *_] if name.islower() and name != "run":
            assert set(flags) <= flags_by_command()[name]
        case ["mpiexec", "-n", _, *command]:
            check_names(command)
        case ["python", script, *_] if (ROOT / script).is_file():
            source = (ROOT / script).read_text("utf-8")
            assert all(f'"{flag}"' in source for flag in flags), words
    for word in words:
        if re.fullmatch(r"(\.ci|bench|cmake|csrc|docs|examples|python|tests|tools)/[\w./*-]*", word):
            exists = word in new_files() or any(ROOT.glob(word.rstrip("/")))
            assert exists, word


def new_files():
    return {
        block.path: block.code for block in BY_NAME["CONTRIBUTING.md"].blocks if block.label == "New file"
    }


@pytest.mark.parametrize("page", PAGES, ids=repr)
def test_links_and_the_commands_and_files_in_the_text_exist(page):
    for link in page.links():
        path, _, anchor = link.partition("#")
        target = (page.path.parent / path).resolve() if path else page.path
        assert target.exists() and (not anchor or anchor in manual.Page(target).anchors()), link
    for span in page.spans():
        check_names(span.replace("'", "").split())


def test_the_readme_lists_every_page():
    listed = {link.partition("#")[0] for link in BY_NAME["README.md"].links()}
    topics = {page.name for page in PAGES if not page.name.startswith("docs/reference/")}
    assert topics - listed == {"README.md"}


def test_the_manual_has_every_flag_of_the_command_and_no_other():
    named = set(re.findall(r"--[a-z][\w-]*", BY_NAME["docs/training.md"].path.read_text("utf-8")))
    assert named | {"-h", "--help"} == set().union(*flags_by_command().values())


def write_what_commands_read(page):
    Path("book.txt").write_text("Once upon a time, " + tiny_models.TEXT, encoding="utf-8")
    tiny_models.write(HUB_MODEL, "llama")  # a folder of this name comes before the hub
    chat_data.write_model(f"{HUB_MODEL}-Instruct", "thinking")
    chat_data.write_lines("chats.jsonl", [{"messages": chat_data.turns("a", "b")}])
    Path("package").mkdir()
    for name in ("train.py", "package/train.py", "your_pytorch_script.py"):
        Path(name).write_text("import torch; assert 'tapegrad' in torch.__version__")
    if page.name == "docs/distributed.md":
        Path("train.py").write_text(page.plain("python")[0].code)
    savemat("burgers_shock.mat", {"x": [[0.0], [0.5]], "t": [[0.0]], "usol": [[0.0], [-1.0]]})


def shrunk(words):
    match words:
        case ["tapegrad", name, *_]:
            return [sys.executable, "-m", *words, *TINY.get(name, "").split()]
        case ["python", script, *rest] if script.startswith("examples/"):
            return [sys.executable, ROOT / script, *rest, "--steps", "2"]
        case ["python", *rest]:
            return [sys.executable, *rest]
        case ["mpiexec", "-n", _, "-hosts", _, *command] | [
            "mpiexec",
            "-n",
            _,
            *command,
        ]:  # on this host alone
            folders = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
            return [shutil.which("mpiexec", path=folders), "-n", "2", *shrunk(command)]
    pytest.fail(f"this test does not know how to run {words}")


@having("sh")
def test_shell_samples_run_at_a_tiny_size(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.fsync", lambda _: None)
    for module in ("matplotlib", "huggingface_hub"):  # no plots, and no downloads
        monkeypatch.setitem(sys.modules, module, None)
    write_what_commands_read(page)
    lines = (line for block in page.plain("sh") for line in block.code.replace("\\\n", "").splitlines())
    for line in filter(None, (shlex.split(line, comments=True) for line in lines)):
        settings = dict(word.split("=") for word in itertools.takewhile(lambda word: "=" in word, line))
        words = line[len(settings) :]
        check_names(words)
        if "import transformers" in words[-1]:
            continue  # it downloads a model, and tests/libraries/ runs it
        if words[0] == "tapegrad" and words[1] != "run":
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Hello")))
            assert cli.main(shrunk(words)[3:]) == 0, words
        elif words[0] not in ("make", "pip") and not words[0].startswith(
            ("tools/", ".")
        ):  # these would build
            run(shrunk(words), env=os.environ | settings)


def test_the_reference_is_current_and_every_public_name_has_a_docstring():
    run([sys.executable, ROOT / "tools" / "reference.py", "--check"])


def test_excerpts_are_in_their_files():
    def squeezed(text):
        return " ".join(text.split())

    everywhere = [*ROOT.glob("csrc/**/*.*"), *ROOT.glob("examples/**/*.pyx")]
    for page in PAGES:
        for block in page.blocks:
            if block.label == "From" or block in page.plain("cpp") + page.plain("cython"):
                files = [ROOT / block.path] if block.path else everywhere
                sources = (squeezed(file.read_text("utf-8")) for file in files)
                assert any(squeezed(block.code) in source for source in sources), f"{page}:{block.line}"


@pytest.mark.unsanitized
def test_the_example_op_compiles_and_its_case_says_what_it_should(tmp_path):
    rows = {block.language: block for block in BY_NAME["CONTRIBUTING.md"].blocks if block.label == "New row"}
    assert all((ROOT / row.path).is_file() for row in rows.values())
    for path, code in new_files().items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(code)
    includes = [f'#include "{path}"' for path in ["bindings/function.h", *new_files()]]
    program = [*includes, "namespace tg::python { void bind_example(Table& table) {", rows["cpp"].code, "}}"]
    (tmp_path / "all.cpp").write_text("\n".join(program))
    folders = [tmp_path / "csrc", ROOT / "csrc", pybind11.get_include(), sysconfig.get_path("include")]
    run(["c++", "-std=c++20", "-fsyntax-only", *(f"-I{folder}" for folder in folders), tmp_path / "all.cpp"])

    case = eval(rows["python"].code, {"Case": Case, "real": real})
    assert case.expected(np.array([[8.0, 0, 4, 8]]))[0].tolist() == [[10, 4, 8, 8]]
