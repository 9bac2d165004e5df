"""Gives the files in the subfolders the names that PyTorch's have."""

import sys
from types import ModuleType


def publish(package: str, folders: tuple[str, ...]) -> None:
    """Makes `package.folder.file`, once it is imported, also `package.file`, which pickles then name."""
    for name, module in list(sys.modules.items()):
        parent, _, file = name.rpartition(".")
        if parent.removeprefix(f"{package}.") in folders and not file.startswith("_"):
            module.__name__ = f"{package}.{file}"
            sys.modules[module.__name__] = module
            setattr(sys.modules[package], file, module)
            adopt(module)


def adopt(module: ModuleType) -> None:
    """Makes a module the home of the classes that it exports."""
    for name in module.__all__:
        if isinstance(value := getattr(module, name), type):
            value.__module__ = module.__name__
