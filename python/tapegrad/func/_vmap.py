"""A function of one sample, run on a whole batch."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _C
from .._C import Var
from .._tensor.sparse import is_dense
from . import _trees


def _batch_size(leaves: list[Any], dims: list[int | None]) -> int:
    sizes = []
    for leaf, dim in zip(leaves, dims, strict=True):
        if dim is None or leaf is None:
            continue
        if not isinstance(leaf, Var):
            raise ValueError(
                f"vmap: cannot map over {type(leaf).__name__}; give that argument an in_dim of None"
            )
        if not is_dense(leaf):
            raise NotImplementedError("vmap: cannot map over a sparse tensor; map over its values()")
        if not isinstance(dim, int) or not -leaf.ndim <= dim < leaf.ndim:
            raise ValueError(f"vmap: in_dim {dim!r} is not a dimension of shape {tuple(leaf.shape)}")
        sizes.append(leaf.size(dim))
    if not sizes or sizes.count(sizes[0]) < len(sizes):
        raise ValueError(
            f"vmap: needs mapped dimensions of one size, but their sizes are {sorted(set(sizes))}"
        )
    return sizes[0]


def _unbatched(level: _C._VmapLevel, leaf: Any, dim: int | None) -> Any:
    if isinstance(leaf, Var) and not is_dense(leaf):
        raise NotImplementedError("vmap: the function cannot return a sparse tensor; return its values()")
    if leaf is None or (dim is None and not (isinstance(leaf, Var) and level.owns(leaf))):
        return leaf
    if dim is None:
        raise ValueError("vmap: an output with an out_dim of None depends on the mapped arguments")
    if not isinstance(leaf, Var):
        raise ValueError(
            f"vmap: the function must return tensors, not {type(leaf).__name__}; or use out_dims=None"
        )
    return level.unbatch(leaf, dim)


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """The function that applies `func` to each slice of its arguments, with each op run once for all of them.

    `in_dims` gives the mapped dimension of each positional argument, or None, and `out_dims` where the batch
    goes in each output; both may be nested like the values. Random ops are an 'error', draw the 'same' values
    for every sample, or 'different' ones. `chunk_size` bounds how many samples run at once.

        vmap(func)(xs) = stack([func(x) for x in xs])

    So write `func` for one sample. It cannot read a mapped value into Python, as `item()` and `if` do.

    >>> from tapegrad.func import grad, vmap
    >>> def loss(w, x):
    ...     return w.dot(x) ** 2
    >>> samples = tapegrad.tensor([[1.0, 0.0], [1.0, 2.0]])
    >>> vmap(grad(loss), in_dims=(None, 0))(tapegrad.ones(2), samples)  # one gradient for each sample
    tensor([[ 2.,  0.],
            [ 6., 12.]])
    """
    if chunk_size is not None and chunk_size < 1:
        raise ValueError(f"vmap: chunk_size must be at least 1, not {chunk_size}")

    @functools.wraps(func, updated=())
    def batched(*args: Any, **kwargs: Any) -> Any:
        leaves = _trees.leaves(args)
        dims = _trees.aligned("vmap", "in_dims", in_dims, args, spreads=True)
        for i, dim in enumerate(dims):
            if dim is not None and isinstance(leaves[i], np.ndarray):
                leaves[i] = _C.tensor(leaves[i])
        size = _batch_size(leaves, dims)

        def run(start: int, count: int) -> tuple[Any, list[int | None]]:
            with _C._VmapLevel(_C._as_argument(count), randomness) as level:

                def sample(leaf: Any, dim: int | None) -> Any:
                    if dim is None or leaf is None:
                        return leaf
                    return level.batch(leaf if count == size else leaf.narrow(dim, start, count), dim)

                output = func(*_trees.filled(args, map(sample, leaves, dims)), **kwargs)
                is_lone = isinstance(output, Var) and isinstance(out_dims, tuple)
                places = _trees.aligned(
                    "vmap", "out_dims", out_dims, (output,) if is_lone else output, spreads=True
                )
                results = map(functools.partial(_unbatched, level), _trees.leaves(output), places)
                return _trees.filled(output, results), places

        if chunk_size is None or chunk_size >= size:
            return run(0, size)[0]
        state, chunks = _C.default_generator.get_state(), []
        for start in range(0, size, chunk_size):
            if randomness == "same":
                _C.default_generator.set_state(state)
            output, places = run(start, min(chunk_size, size - start))
            chunks.append(_trees.leaves(output))
        columns = zip(zip(*chunks, strict=True), places, strict=True)
        return _trees.filled(
            output,
            (parts[0] if dim is None or parts[0] is None else _C.cat(parts, dim) for parts, dim in columns),
        )

    return batched
