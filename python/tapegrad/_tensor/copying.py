"""Pickling and deep copies of Vars."""

import copy
import pickle
from typing import TYPE_CHECKING, Any

from .. import _C
from .._C import Var
from .._types import DTYPES

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Format 2 adds the device. A tensor on the CPU is still written in format 1, which older releases read.
PICKLE_VERSION = 2


def bits(var: Var) -> "NDArray[Any]":
    """The elements as an array on the host. NumPy lacks complex32, so an int32 stands for each of those."""
    if var.dtype is not DTYPES["complex32"]:
        return var.numpy(force=True)
    return _C.view_as_real(var.detach()).numpy(force=True).view("int32")[..., 0]


def reduce(var: Var) -> tuple[Any, ...]:
    """A Var pickles as its class, elements, flag, device and attributes, without its graph or gradient."""
    elements = b"" if var.is_meta else bits(var).tobytes()
    fields = (type(var), var.dtype._name, tuple(var.shape), elements, var.requires_grad)
    arguments = (1, *fields) if var.is_cpu else (PICKLE_VERSION, *fields, var.device.type)
    return rebuild, arguments, vars(var) or None


def rebuild(version: int, *fields: Any) -> Var:
    """Stored pickles call this by name."""
    if version not in (1, PICKLE_VERSION):
        raise pickle.UnpicklingError(
            f"this tensor was pickled in format {version}; upgrade tapegrad to read it"
        )
    kind, dtype_name, shape, elements, requires_grad = fields[:5]
    device = "cpu" if version == 1 else fields[5]
    values = _C.empty(shape, dtype=DTYPES[dtype_name], device="meta" if device == "meta" else "cpu")
    if not values.is_meta:
        storage = _C._whole_storage(values)
        if len(elements) != storage.numel():
            raise pickle.UnpicklingError(
                f"a pickled {dtype_name} tensor of shape {shape} has {len(elements)} bytes"
            )
        storage.numpy().data[:] = elements
    result: Var = _C._make_subclass(kind, values.to(device), requires_grad)
    return result


def deep_copy(var: Var, memo: dict[Any, Any]) -> Var:
    """Vars that share memory have copies that share memory."""
    if not var.is_leaf or _C._has_transformed_derivative(var):
        raise RuntimeError(
            "deepcopy: this tensor is part of a graph, which cannot be copied; use detach().clone(), or "
            "clone() to keep its derivative"
        )
    key = ("tapegrad storage", _C._storage_id(var))
    if key not in memo:
        original = _C._whole_storage(var)
        memo[key] = original.clone(), original  # the original keeps its id from being used again
    result: Var = _C._make_subclass(type(var), _C._same_place_in(memo[key][0], var), var.requires_grad)
    memo[id(var)] = result
    result.grad = None if var.grad is None else var.grad.detach().clone()
    vars(result).update(copy.deepcopy(vars(var), memo))
    return result
