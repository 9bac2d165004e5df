"""What a decoder remembers of the tokens that it has read."""

import contextlib
from collections.abc import Iterator

import tapegrad as tg
from tapegrad import Var

_FIRST_CAPACITY = 256


class LayerCache:
    """One layer's keys and values (batch, heads, capacity, head size), of which the first positions are filled."""

    def __init__(self) -> None:
        self._stores: list[Var] = []

    def extended(self, start: int, keys: Var, values: Var) -> tuple[Var, Var]:
        """Writes from position `start` on, and gives all the keys and values up to the last one written."""
        batch, heads, count, size = keys.shape
        end = start + count
        if start == 0 or end > self._stores[0].size(2):
            old = self._stores if start else []
            self._stores = [keys.new_empty((batch, heads, max(2 * end, _FIRST_CAPACITY), size)) for _ in "kv"]
            for store, filled in zip(self._stores, old, strict=False):
                store[:, :, :start] = filled[:, :, :start]
        all_keys, all_values = self._stores
        all_keys.narrow(2, start, count).copy_(keys)
        all_values.narrow(2, start, count).copy_(values)
        return all_keys.narrow(2, 0, end), all_values.narrow(2, 0, end)


class KVCache:
    """Pass one to each call of a `Decoder`, under `no_grad`, and each call continues the tokens of those before."""

    def __init__(self) -> None:
        self._shape = (0, 0)  # of the ids so far
        self._layers: list[LayerCache] = []

    def __len__(self) -> int:
        return self._shape[1]

    @contextlib.contextmanager
    def _adding(self, ids: Var, layers: int) -> Iterator[list[LayerCache]]:
        """The ids count only once every layer has taken them, so an interrupted call leaves the cache usable."""
        batch, length = self._shape
        if tg.is_grad_enabled():
            raise RuntimeError("Decoder: a KVCache is written in place, so use it under tapegrad.no_grad()")
        if length == 0:
            self._layers = [LayerCache() for _ in range(layers)]
        elif (batch, len(self._layers)) != (len(ids), layers):
            raise ValueError(
                f"Decoder: the cache holds a batch of {batch} in {len(self._layers)} layers, not {len(ids)} in {layers}"
            )
        yield self._layers
        self._shape = (len(ids), length + ids.size(1))
