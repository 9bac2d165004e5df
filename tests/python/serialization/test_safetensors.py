"""Reading a safetensors file's header without its tensors."""

import io

import numpy as np
import pytest
import safetensors.numpy

import tapegrad as tg
from tapegrad.serialization import safetensors_index, safetensors_metadata

ARRAYS = {"weight": np.arange(6, dtype=np.float32).reshape(2, 3), "ids": np.array([7, 8], np.int8)}
DATA = safetensors.numpy.save(ARRAYS, {"format": "pt"})


def test_the_index_says_where_each_tensor_is():
    index = safetensors_index(io.BytesIO(DATA))
    assert {name: entry[:2] for name, entry in index.items()} == {
        "weight": (tg.float32, (2, 3)),
        "ids": (tg.int8, (2,)),
    }
    assert all(DATA[index[name][2] :].startswith(array.tobytes()) for name, array in ARRAYS.items())


@pytest.mark.parametrize(
    ("data", "cause"),
    [(DATA[:-1], "truncated"), (DATA + b"0", "its data ends at byte")],
    ids=["short", "long"],
)
def test_a_file_of_the_wrong_size_still_has_its_metadata(data, cause):
    assert safetensors_metadata(io.BytesIO(data)) == {"format": "pt"}
    with pytest.raises(ValueError, match=cause):
        safetensors_index(io.BytesIO(data))
