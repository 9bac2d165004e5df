"""What a decoder remembers of the tokens that it has read."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import tapegrad as tg
from tapegrad import Var

from ._config import DecoderConfig

_FIRST_CAPACITY = 256


class LayerCache(NamedTuple):
    """One layer's keys and values (batch, heads, capacity, head size), of which the first positions are filled."""

    keys: Var
    values: Var

    def extended(self, start: int, keys: Var, values: Var) -> tuple[Var, Var]:
        """Writes from position `start` on, and gives all the keys and values up to the last one written."""
        count = keys.size(2)
        self.keys.narrow(2, start, count).copy_(keys)
        self.values.narrow(2, start, count).copy_(values)
        return self.keys.narrow(2, 0, start + count), self.values.narrow(2, 0, start + count)


class KVCache:
    """Pass one to each call of a `Decoder`, under `no_grad`, and each call continues the tokens of those before."""

    def __init__(self) -> None:
        self._length = 0
        # (layers, keys and values, batch, heads, capacity, head size)
        self._store = tg.empty(0, device="cpu")
        self._layers: list[LayerCache] = []
        self._ids: list[int] = []  # of the first positions, as far as `generate` has noted them

    def __len__(self) -> int:
        return self._length

    def __getstate__(self) -> dict[str, Any]:
        """A copy has a store of its own. The layers are views of it, which a pickle would set apart."""
        return {
            "_length": self._length,
            "_store": self._store[..., : self._length, :].clone() if self._length else None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        KVCache.__init__(self)
        if state["_length"]:
            self._length = state["_length"]
            self._use(state["_store"])

    def _rewind(self, ids: Sequence[int]) -> None:
        """Keeps only what is known to be a start of these ids."""
        shared = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(self._ids, ids, strict=False))
        self._ids = [number for number, _ in shared]
        self._length = len(self._ids)

    def _use(self, store: Var) -> None:
        self._store, self._layers = store, [LayerCache(*layer) for layer in store]

    def _make_room(self, config: DecoderConfig, x: Var) -> None:
        batch, end = len(x), self._length + x.size(1)
        outer = (config.layers, 2, batch, config.head_groups)
        if self._length and self._store.shape[:4] != outer:
            layers, _, held = self._store.shape[:3]
            raise ValueError(
                f"Decoder: the cache holds a batch of {held} in {layers} layers, not {batch} in {config.layers}"
            )
        if self._length and end <= self._store.size(4):
            return
        store = x.new_empty((*outer, min(max(2 * end, _FIRST_CAPACITY), config.context), config.head_size))
        if self._length:
            store[..., : self._length, :] = self._store[..., : self._length, :]
        self._use(store)

    @contextlib.contextmanager
    def _adding(self, config: DecoderConfig, x: Var) -> Iterator[list[LayerCache]]:
        """The vectors x count only once every layer has taken them, so an interrupted call leaves the cache usable."""
        if tg.is_grad_enabled():
            raise RuntimeError("Decoder: a KVCache is written in place, so use it under tapegrad.no_grad()")
        self._make_room(config, x)
        yield self._layers
        self._length += x.size(1)
