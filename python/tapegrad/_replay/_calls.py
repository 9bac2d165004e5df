"""Sees each function that the recorded call runs, through `sys.setprofile`, and extends the walk to it."""

import builtins
import gc
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from .. import _C
from . import _known
from ._code import Site, may_read_settings, names_in
from ._known import Code
from ._walk import Walk

# Ways to state that go round the walk: into functions and frames, and to a tensor's address and count of writes.
_BACK_DOORS = {
    *("__closure__", "__defaults__", "__kwdefaults__", "__globals__", "__subclasses__"),
    *("f_back", "f_globals", "f_locals", "_version", "data_ptr"),
}
_REFLECTION = {"__dict__", "__getattribute__"}
_IMPORTING = vars(sys.modules["_frozen_importlib"])


def _reads_settings(frame: FrameType) -> bool:
    """Whether this function of ours hands an optimizer's or a scheduler's numbers to its caller."""
    module, name = frame.f_globals["__name__"], frame.f_code.co_name
    is_optimizers = module.startswith("tapegrad.optim.") and name in (
        "state_dict",
        "__getstate__",
        "__repr__",
    )
    return bool(is_optimizers or module.startswith("tapegrad.optim.lr_scheduler"))


def _modules_for(name: str, package: object) -> list[str]:
    """All that `import name` may give, or `from ..name import` with any number of dots."""
    packages = package.split(".") if isinstance(package, str) and package else []
    relative = [".".join(filter(None, [*packages[: i + 1], name])) for i in range(len(packages))]
    return [module for module in (name, name.partition(".")[0], *relative) if module]


class Calls:
    """Makes one call. Anything in it that is not known becomes the walk's obstacle."""

    def __init__(self, walk: Walk, at_obstacle: Callable[[], None]) -> None:
        self._walk, self._at_obstacle = walk, at_obstacle
        self._entered: dict[tuple[int, int], Code] = {}  # by the ids of the code and of its globals
        self._inner: set[int] = set()  # the ids of the code of functions that the call may define
        self._alive: list[object] = []  # so that no id is used again
        self._skipped: object = None  # the frame or the C function inside which nothing counts

    def run(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        # A collection would run other objects' finalizers as if they were part of the step.
        profiler, was_collecting = _C._SavedProfiler(), gc.isenabled()
        try:
            gc.disable()
            self._look(self._walk.finish)
            sys.setprofile(self._see)
            return self._call(function, args, kwargs)
        finally:
            profiler.restore()
            if was_collecting:
                gc.enable()

    def give_up(self, what: str) -> None:
        """For an obstacle that was found while something else watched a part of the call."""
        self._walk.block(what, None)

    def _call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self._entered:  # Python reports nothing while a debugger's hook runs
            self._walk.block("a debugger or a profiler hides what it calls", None)
        return function(*args, **kwargs)

    def _look(self, action: Callable[..., None], *args: Any) -> None:
        """An object that is too strange to look at is an obstacle, and no error of the step's."""
        try:
            action(*args)
        except Exception as error:
            self._walk.block(f"looking at what it reaches raised {error!r}", self._walk.site)

    def _see(self, frame: FrameType, event: str, callee: Any) -> None:
        if self._skipped is not None:
            if (frame if event == "return" else callee) is self._skipped and event != "c_call":
                self._skipped = None
        elif event == "call":
            if (id(frame.f_code), id(frame.f_globals)) not in self._entered:
                self._look(self._enter, frame)
        elif event == "c_call" and self._kind_of(frame) is Code.PROGRAM:
            if callee is print:
                self._skipped = callee
            elif not _known.is_builtin(callee):
                self._block(callee.__qualname__, Site.around(frame))
        if self._walk.obstacle:
            sys.setprofile(None)
            self._at_obstacle()

    def _kind_of(self, frame: FrameType) -> Code | None:
        return self._entered.get((id(frame.f_code), id(frame.f_globals)))

    def _block(self, name: str, site: Site) -> None:
        self._walk.block(f"it calls {name}, which is not known to depend on its arguments alone", site)

    def _is_for_the_program(self, frame: FrameType) -> bool:
        """False for a helper that our own code, or pure code, calls for its own ends."""
        caller = frame.f_back
        while caller is not None and self._kind_of(caller) is None:
            caller = caller.f_back
        return caller is None or caller.f_code is self._call.__code__ or self._kind_of(caller) is Code.PROGRAM

    def _enter(self, frame: FrameType) -> None:
        code, namespace, walk = frame.f_code, frame.f_globals, self._walk
        caller = frame.f_back or frame
        # An import statement is watched by its name. `import_module` and its like are not.
        is_import = namespace is _IMPORTING and not (
            self._kind_of(caller) is Code.PROGRAM and caller.f_globals.get("__package__") == "importlib"
        )
        if is_import or _known.writes_a_log(frame):
            self._skipped = frame
            return
        kind = _known.code_in(namespace)
        if kind is Code.PROGRAM and not walk.has_function_of(code) and id(code) not in self._inner:
            is_a_packages = _known.is_installed(code.co_filename) and not _known.is_ours(namespace)
            if is_a_packages and not self._is_for_the_program(frame):
                return
            self._block(f"{namespace.get('__name__')}.{code.co_name}", Site.around(caller))
        self._entered[id(code), id(namespace)] = kind
        self._alive += code, namespace
        walk.site = Site.around(frame, code.co_name)
        walk.open_functions_of(code)
        if kind is Code.PROGRAM:
            self._enter_program(frame)
        elif kind is Code.LIBRARY:
            names = names_in(code)
            walk.follow(namespace, [name for name in names.globals if name in namespace], is_librarys=True)
            walk.add_names(names.attributes, is_librarys=True)
            if _reads_settings(frame):
                walk.expose_settings()
        walk.finish()

    def _enter_program(self, frame: FrameType) -> None:
        code, namespace, walk = frame.f_code, frame.f_globals, self._walk
        names = names_in(code)
        self._inner.update(id(constant) for constant in code.co_consts if isinstance(constant, CodeType))
        walk.follow(namespace, names.globals)
        walk.follow(vars(builtins), [name for name in names.globals if name not in namespace])
        for name in names.imports:
            walk.follow(sys.modules, _modules_for(name, namespace.get("__package__")))
        walk.add_names(names.attributes, is_librarys=False)
        for name in _BACK_DOORS.intersection(names.attributes):
            walk.block(f"it reads {name}, which leads to state that is not watched", Site.around(frame, name))
        if not _REFLECTION.isdisjoint(names.attributes):
            walk.reflect()
        if may_read_settings(code):
            walk.expose_settings()
