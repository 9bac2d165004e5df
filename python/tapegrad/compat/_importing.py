"""The modules that stand in for PyTorch's, and the import hook that makes them."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

import tapegrad as tg

from . import _metadata, _methods, _names, _processes

_DIFFERENCES = "`torch` here is tapegrad, which has PyTorch's API but not all of it"
_WELL_KNOWN_METHODS = "dequantize int_repr output_nr refine_names resize resize_as storage_type to_mkldnn"


def _lacking(name: str) -> str:
    return f"tapegrad has no {name}; {_DIFFERENCES}. Do without it, or run this program on PyTorch"


class _Lacking:
    """Stands for a method that tensors lack, to say so. A `__getattr__` would slow all the others."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> NoReturn:
        raise AttributeError(_lacking(f"torch.Tensor.{self._name}"), name=self._name, obj=instance)


class _BoundModule(ModuleType):
    """Takes from its sources, on first use, each attribute that they have yet to load."""

    __slots__ = ("_sources",)
    _sources: list[ModuleType]

    def _find(self, name: str) -> Any:
        if name == "__all__":
            names = _names.public_names(self._sources)
            return [
                name
                for name in names
                if _names.value_of(self._sources, name) is not _names.MISSING or name in vars(self)
            ]
        full_name = f"{self.__name__}.{name}"
        if (
            full_name == "torch.torch"
        ):  # PyTorch's files import their own package, and programs come to use that
            return self
        value = _names.value_of(self._sources, name)
        if value is _names.MISSING:
            if not _names.sources_of(full_name):
                raise AttributeError(_lacking(full_name), name=name, obj=self)
            value = importlib.import_module(full_name)
        if not _names.is_switch(self._sources, name):
            vars(self)[name] = value
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        is_taken = not name.startswith("__") and _names.value_of(self._sources, name) is not _names.MISSING
        if is_taken and isinstance(value, _BoundModule):
            return  # importing the file `weight_norm` leaves the function of that name in place
        if is_taken:  # a program that patches a function means the library to call the patch too
            setattr(_names.owner_of(self._sources, name), name, value)
        if not _names.is_switch(self._sources, name):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *_names.public_names(self._sources)})

    def __reduce__(self) -> tuple[Any, ...]:
        """Joblib and its like send a function's modules along with it."""
        return _bound, (self.__name__,)


def _bound(name: str) -> ModuleType:
    install()
    return importlib.import_module(name)


class _Importer:
    """Finds and loads everything under `torch`."""

    find_distributions = staticmethod(_metadata.find_distributions)

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "torch":
            return None
        sources = _names.sources_of(name)
        if not sources:
            # With its `name` set, `from torch import x` would put a message of its own in place of this one.
            raise ModuleNotFoundError(_lacking(name))
        loader: Any = cls
        return ModuleSpec(
            name, loader, origin="tapegrad", loader_state=sources, is_package=not name.endswith(".__main__")
        )

    @staticmethod
    def get_code(name: str) -> Any:
        """For `python -m`."""
        source: Any = _names.sources_of(name)[0]
        return source.__loader__.get_code(source.__name__)

    @staticmethod
    def create_module(spec: ModuleSpec) -> ModuleType:
        module = _BoundModule(spec.name, tg.__doc__ if spec.name == "torch" else None)
        object.__setattr__(module, "_sources", spec.loader_state)
        # As an entry of the module, and not a method, `__getattr__` does not slow the names that are known.
        vars(module).update(__path__=[], __getattr__=module._find)
        vars(module).update(_names.loaded_values(spec.loader_state))  # for `torch.optim.__dict__[name]`
        return module

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        pass


def install() -> None:
    """Makes `import torch` give tapegrad from now on, in this process and in its multiprocessing children.

    It has to come before PyTorch itself is imported. Calling it again does nothing.
    """
    loaded = sys.modules.get("torch")
    if isinstance(loaded, _BoundModule):
        return
    if loaded is not None:
        raise RuntimeError(
            "install: PyTorch is already imported; restart the interpreter or the notebook's kernel, "
            "and call tapegrad.compat.install() before `import torch`"
        )
    sys.modules.pop("torch", None)
    if _Importer not in sys.meta_path:
        sys.meta_path.insert(0, _Importer)
        _methods.add({name: _Lacking(name) for name in _WELL_KNOWN_METHODS.split()})
        _processes.bind()
        tg.utils.share_tensors_when_sent()
    importlib.import_module("torch")


def explain(error: BaseException) -> str | None:
    """A line to print after an error that came from asking one of tapegrad's objects for an attribute it lacks."""
    if not isinstance(error, AttributeError) or error.name is None or _DIFFERENCES in str(error):
        return None
    kind = error.obj if isinstance(error.obj, type) else type(error.obj)
    if not any(base.__module__.partition(".")[0] == "tapegrad" for base in kind.__mro__):
        return None
    return f"If PyTorch has {kind.__name__}.{error.name}, tapegrad lacks it; {_DIFFERENCES}."
