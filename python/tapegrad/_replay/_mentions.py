"""The names that Python code uses, read from its bytecode."""

import dis
import functools
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any


@dataclass
class Mentions:
    globals: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    methods: set[str] = field(default_factory=set)  # attributes that are only called
    texts: set[str] = field(default_factory=set)  # which may be keys
    modules: set[str] = field(default_factory=set)  # that it imports itself
    # Of the first four, and of enclosed variables. One whose value goes on into a local variable counts twice.
    reads: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Mentions") -> None:
        self.globals |= other.globals
        self.attributes |= other.attributes
        self.methods |= other.methods
        self.texts |= other.texts
        self.modules |= other.modules
        self.reads += other.reads


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _is_call(instruction: dis.Instruction) -> bool:
    if sys.version_info >= (3, 12):
        return instruction.opname == "LOAD_ATTR" and bool((instruction.arg or 0) & 1)
    return instruction.opname == "LOAD_METHOD"


@functools.lru_cache(maxsize=1024)
def mentions_in(code: CodeType) -> Mentions:
    found, kind = Mentions(), ""
    in_statement: list[str] = []
    for instruction in (step for part in _with_inner(code) for step in dis.get_instructions(part)):
        previous, kind, name = kind, instruction.opname, instruction.argval
        if kind.startswith(("STORE", "POP", "RETURN")):
            if kind.startswith("STORE_FAST") or previous in ("COPY", "DUP_TOP"):
                found.reads.update(in_statement)
            in_statement.clear()
        if kind == "IMPORT_NAME":
            found.modules |= {name, name.partition(".")[0]}
        if kind == "LOAD_CONST" and isinstance(name, tuple):
            found.texts.update(item for item in name if isinstance(item, str))
        if not isinstance(name, str):
            continue
        if _is_call(instruction):
            found.methods.add(name)
        elif kind in ("LOAD_ATTR", "STORE_ATTR", "LOAD_SUPER_ATTR", "IMPORT_FROM"):
            found.attributes.add(name)
        elif kind in ("LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_NAME"):
            found.globals.add(name)
        elif kind == "LOAD_CONST":
            found.texts.add(name)
        elif kind != "LOAD_DEREF":
            continue
        if kind.startswith("LOAD"):
            found.reads[name] += 1
            in_statement.append(name)
    if found.globals & {"getattr", "hasattr", "setattr"}:
        found.attributes |= found.texts
    return found


def functions_of(member: Any) -> list[FunctionType]:
    """The Python functions behind one of a class's members."""
    if isinstance(member, property):
        member = member.fget
    elif isinstance(member, functools.cached_property):
        member = member.func
    elif isinstance(member, staticmethod | classmethod):
        member = member.__func__
    return [member] if isinstance(member, FunctionType) else []


@functools.cache
def names_in(library_class: Any) -> frozenset[str]:
    """Every name in the methods of one of our own classes."""
    functions = (function for member in vars(library_class).values() for function in functions_of(member))
    codes = (code for function in functions for code in _with_inner(function.__code__))
    return frozenset(
        name for code in codes for name in code.co_names + code.co_consts if isinstance(name, str)
    )
