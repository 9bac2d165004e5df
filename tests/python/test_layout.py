"""Which part of the tree may depend on which."""

import ast
import collections
import re
from collections import Counter
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ["core", "kernels", "cpu", "cuda", "autograd", "ops", "transforms", "bindings"]
SOURCES = {
    path.relative_to(ROOT / "csrc").as_posix(): path.read_text()
    for path in (ROOT / "csrc").rglob("*")
    if path.suffix in (".h", ".cpp", ".cuh")
}


def folder_of(name):
    return name.partition("/")[0]


def includes(prefix=""):
    """(file, what it includes), for the files whose names start with the prefix."""
    found = [
        (name, header)
        for name, text in SOURCES.items()
        if name.startswith(prefix)
        for header in re.findall(r'^#\s*include\s*[<"](.+?)[>"]', text, re.MULTILINE)
    ]
    assert found
    return found


def test_each_folder_includes_only_those_before_it():
    assert {folder_of(name) for name in SOURCES} == set(FOLDERS)
    assert [
        (name, header)
        for name, header in includes()
        if header in SOURCES and FOLDERS.index(folder_of(header)) > FOLDERS.index(folder_of(name))
    ] == []


def test_the_folders_of_ops_have_an_order_too():
    order = ["shape", "elementwise", "reduce", "indexing", "linalg", "signal", "random", "nn"]

    def place(name):
        return order.index(name.split("/")[1])

    assert [
        (name, header)
        for name, header in includes("ops/")
        if header.startswith("ops/") and place(header) > place(name)
    ] == []


def test_each_folder_fits_on_a_screen():
    sizes = collections.Counter(name.rpartition("/")[0] for name in SOURCES)
    assert [folder for folder, size in sizes.items() if size > 30] == []


def test_our_headers_are_named_from_the_top():
    """Or the other tests here would not see them. tapegrad.h is the header that the wheel ships."""
    quoted = {header for text in SOURCES.values() for header in re.findall(r'#\s*include\s*"(.+?)"', text)}
    assert quoted - SOURCES.keys() == {"tapegrad.h"}


def test_the_umbrella_header_has_every_op():
    listed = set(re.findall(r'#include "(.+?)"', (ROOT / "csrc" / "tapegrad.hpp").read_text()))
    assert {name for name in SOURCES if re.fullmatch(r"ops/.*\.h", name)} <= listed <= SOURCES.keys()


def test_only_the_bindings_know_python():
    users = {
        folder_of(name)
        for name, header in includes()
        if re.match(r"Python\.h|pybind11/|numpy/|tapegrad\.h", header)
    }
    assert users == {"bindings"}


def test_vector_loops_include_nothing_that_other_files_instantiate():
    """The linker may give every caller the AVX-512 copy of an inline function that both have."""
    plain = ("kernels/fn.h", "kernels/formulas/cell.h", "kernels/formulas/algorithm.h", "core/philox.h")
    scoped = (
        "kernels/formulas/real.h",
        "kernels/formulas/updates.h",
    )  # each instruction set has its own namespace
    safe = {*plain, *scoped, "cstdint", "type_traits", "utility", "emmintrin.h", "immintrin.h", "arm_neon.h"}
    assert [
        (name, header)
        for prefix in ("cpu/simd/", *plain, *scoped)
        for name, header in includes(prefix)
        if header not in safe and not header.startswith("cpu/simd/")
    ] == []


def test_the_gpu_knows_nothing_of_the_cpus_loops():
    assert [pair for pair in includes("cuda/") if pair[1].startswith("cpu/")] == []


def test_transforms_know_nothing_of_the_cpus_loops():
    assert [pair for pair in includes("transforms/") if pair[1].startswith("cpu/")] == []


def test_ptx_stays_in_the_file_that_the_double_replaces():
    users = [name for name, text in SOURCES.items() if name.endswith(".cuh") and re.search(r"\basm\b", text)]
    assert users == ["cuda/common/instructions.cuh"]


@pytest.mark.parametrize("folder", ["autograd/", "ops/"])
def test_ops_reach_loops_through_the_kernels_alone(folder):
    tools_of_loops = r"cpu/|cuda/|core/thread_pool\.h"
    assert [pair for pair in includes(folder) if re.match(tools_of_loops, pair[1])] == []
    elements = r"\.data(_or_null)?<|\.bytes\(\) *\+"
    assert [
        name for name, text in SOURCES.items() if name.startswith(folder) and re.search(elements, text)
    ] == []


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def imported_names(node, package):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        return [f"{module}.{alias.name}" for alias in node.names]
    return []


def defined_names(node):
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return [getattr(node, "attr", None) or getattr(node, "id", None)]
    return []


def is_exported(name):
    """A public module may export one of PyTorch's private names, such as `_pair`."""
    module, _, last = name.rpartition(".")
    return not any(map(is_private, module.split("."))) and last in getattr(
        import_module(module), "__all__", ()
    )


@pytest.mark.parametrize("application", ["models", "cli", "compat"])
def test_applications_use_the_public_api_alone(application):
    nodes = [
        (path, node)
        for path in (ROOT / "python" / "tapegrad" / application).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
    ]
    assert nodes
    # A named tuple's methods are public, despite their names.
    own = {name for _, node in nodes for name in defined_names(node)} | {"_replace", "_asdict", "_fields"}
    found = []
    for path, node in nodes:
        for name in imported_names(node, ".".join(path.parent.relative_to(ROOT / "python").parts)):
            parts = name.split(".")
            is_outside = parts[0] == "tapegrad" and parts[1:2] != [application]
            if is_outside and any(map(is_private, parts)) and not is_exported(name):
                found.append((path.name, name))
        if isinstance(node, ast.Attribute) and is_private(node.attr) and node.attr not in own:
            found.append((path.name, ast.unparse(node)))
    assert found == []


PACKAGE = ROOT / "python" / "tapegrad"


def python_files(folder=""):
    found = {
        path.relative_to(PACKAGE).as_posix(): path.read_text() for path in (PACKAGE / folder).rglob("*.py")
    }
    assert found
    return found


def python_imports(folder=""):
    """(file, the full name of what it imports)"""
    return [
        (file, name)
        for file, text in python_files(folder).items()
        for node in ast.walk(ast.parse(text))
        for name in imported_names(node, ".".join(["tapegrad", *Path(file).parent.parts]))
    ]


def test_the_library_imports_no_application():
    users = {file for file, name in python_imports() if re.match(r"tapegrad\.(cli|compat|models)\b", name)}
    assert {file for file in users if folder_of(file) not in ("cli", "compat", "models")} == {
        "__init__.py",  # for type checkers
        "__main__.py",
    }


def test_a_folder_of_the_package_fits_on_a_screen():
    sizes = Counter(Path(file).parent for file in python_files())
    assert [folder for folder, size in sizes.items() if size > 30] == []


@pytest.mark.parametrize(
    ("folder", "allowed"), [("families", {"_config"}), ("text", {"_files", "_hub"})], ids=["families", "text"]
)
def test_families_and_text_know_nothing_of_the_decoder_or_its_training(folder, allowed):
    names = [name.split(".") for _, name in python_imports(f"models/{folder}")]
    assert {parts[2] for parts in names if parts[:2] == ["tapegrad", "models"]} <= {folder, *allowed}


def test_the_modules_under_torch_are_files():
    assert [file for file, name in python_imports("compat") if name == "types.SimpleNamespace"] == []


def test_what_does_nothing_under_torch_is_in_the_one_list():
    files = python_files("compat/torch")
    assert [
        file
        for file, text in files.items()
        if re.search(r"_idle\.(nothing|never|zero|scope)|_idle import", text)
    ] == []


def test_the_folders_of_the_tests_are_those_of_the_code():
    tests = ROOT / "tests" / "python"
    folders = {path.parent.relative_to(tests).as_posix() for path in tests.glob("*/**/test_*.py")}
    code = {re.sub(r"\b_", "", Path(file).parent.as_posix()) for file in python_files()}
    assert folders - code - set(FOLDERS) == {"examples"}


def test_safetensors_have_one_reader():
    assert [pair for pair in python_imports() if pair[1].partition(".")[0] == "safetensors"] == []
