from pathlib import Path

import tapegrad as tg


def test_the_stubs_name_every_function_and_method():
    stub = (Path(tg.__file__).parent / "_C.pyi").read_text()
    names = [name for name in vars(tg._C) | vars(tg.Var) if not name.startswith("_")]
    assert [
        name
        for name in names
        if not any(form in stub for form in (f"def {name}(", f"class {name}", f"{name}: "))
    ] == []
    assert (Path(tg.__file__).parent / "py.typed").exists()
