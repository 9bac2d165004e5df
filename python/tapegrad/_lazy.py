"""Names that a package imports on first use, which keeps `import tapegrad` short."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module


def attributes(
    package: str, modules: tuple[str, ...], names: Mapping[str, str] | None = None
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`, for these submodules and for `names`, each from its submodule."""
    homes = names or {}

    def find(name: str) -> object:
        if name in modules:
            return import_module(f"{package}.{name}")
        if name in homes:
            return getattr(import_module(f"{package}.{homes[name]}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}", name=name)

    return find, lambda: sorted({*vars(sys.modules[package]), *modules, *homes})
