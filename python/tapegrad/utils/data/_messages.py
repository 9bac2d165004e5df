"""Values through a socket. A tensor's elements go beside the pickle, straight into the tensor that receives them."""

import io
import pickle
import socket
import struct
from typing import Any

from ... import _C
from ..._C import Var
from ..._types import DTYPES

_SIZES = struct.Struct("<QQ")  # of the list of tensors, and of the pickle
_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)
# Smaller pieces are joined, to save system calls.
_JOINED_BYTES = 1 << 16


def _memory(tensor: Var) -> memoryview:
    """Of a contiguous tensor."""
    flat = tensor.view(-1)[:, None]  # the new dimension has a stride of 1, even for one element or none
    return flat.view(DTYPES["uint8"]).view(-1).numpy().data


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.tensors: dict[int, Var] = {}

    def persistent_id(self, obj: Any) -> int | None:
        if not isinstance(obj, Var):
            return None
        if not obj.is_leaf:
            raise RuntimeError(
                "DataLoader: a tensor's graph cannot leave a worker, so its gradient would be lost; "
                "detach() it, or use num_workers=0"
            )
        if type(obj) is not Var or obj.requires_grad or vars(obj) or not obj.is_cpu:
            return None
        self.tensors[id(obj)] = obj
        return id(obj)


class _Unpickler(pickle.Unpickler):
    tensors: dict[int, Var]

    def persistent_load(self, pid: int) -> Var:
        return self.tensors[pid]


def packed(value: Any) -> list[bytes]:
    """A copy, which later writes to the value do not change."""
    body = io.BytesIO()
    pickler = _Pickler(body)
    pickler.dump(value)
    tensors = pickler.tensors
    listing = pickle.dumps(
        [(key, tensor.dtype._name, tuple(tensor.shape)) for key, tensor in tensors.items()]
    )
    pieces = [_SIZES.pack(len(listing), body.tell()) + listing, body.getvalue()]
    pieces += [_memory(tensor.contiguous()).tobytes() for tensor in tensors.values()]
    return [b"".join(pieces)] if sum(map(len, pieces)) < _JOINED_BYTES else pieces


def send(channel: socket.socket, pieces: list[bytes]) -> None:
    for piece in pieces:
        channel.sendall(piece, _NO_SIGPIPE)


def _fill(channel: socket.socket, memory: memoryview) -> None:
    while memory:
        count = channel.recv_into(memory)
        if not count:
            raise EOFError
        memory = memory[count:]


def _read(channel: socket.socket, count: int) -> bytearray:
    data = bytearray(count)
    _fill(channel, memoryview(data))
    return data


def receive(channel: socket.socket) -> pickle.Unpickler:
    """Reads a whole message, whose `load` gives the value. If that raises, the channel is still in step."""
    listing, body = (_read(channel, size) for size in _SIZES.unpack(_read(channel, _SIZES.size)))
    message = _Unpickler(io.BytesIO(body))
    message.tensors = {
        key: _C.empty(shape, dtype=DTYPES[name], device="cpu") for key, name, shape in pickle.loads(listing)
    }
    for tensor in message.tensors.values():
        _fill(channel, _memory(tensor))
    return message
