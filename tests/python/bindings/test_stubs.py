import ast
from pathlib import Path

import pytest

import tapegrad as tg

STUB = Path(tg.__file__).parent / "_C.pyi"
CLASSES = {node.name: node for node in ast.parse(STUB.read_text()).body if isinstance(node, ast.ClassDef)}


def test_the_stubs_name_every_function_and_method():
    stub = STUB.read_text()
    names = [name for name in vars(tg._C) | vars(tg.Var) if not name.startswith("_")]
    assert [
        name
        for name in names
        if not any(form in stub for form in (f"def {name}(", f"class {name}", f"{name}: "))
    ] == []
    assert (Path(tg.__file__).parent / "py.typed").exists()


@pytest.mark.parametrize("name", [name for name, value in vars(tg._C).items() if isinstance(value, type)])
def test_the_stub_of_a_class_has_its_members_and_no_others(name):
    """These stubs are written by hand, since pybind11's signatures do not say what may be None."""
    declared = {
        node.name if isinstance(node, ast.FunctionDef) else node.target.id
        for node in CLASSES[name].body
        if isinstance(node, ast.FunctionDef | ast.AnnAssign)
    }
    assert {member for member in declared ^ vars(getattr(tg._C, name)).keys() if member[0] != "_"} == set()


def test_every_public_row_has_a_summary():
    rows = [row for row in (*vars(tg._C).values(), *vars(tg.Var).values()) if hasattr(row, "_signatures")]
    public = [row for row in rows if not isinstance(row, type) and not row.__name__.startswith("_")]
    assert len(public) > 500
    assert [row.__name__ for row in public if not row._summary] == []
