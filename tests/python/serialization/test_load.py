"""Files from elsewhere, and damaged ones."""

import contextlib
import io
import json
import os
import pickle
import zipfile
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import tapegrad as tg
from checkpoints import assert_is_everything, assert_same
from tapegrad._serialization import LoadError

STORED = Path(__file__).parent.parent / "stored"
OWN, ZIP, LEGACY = (
    (STORED / name).read_bytes()
    for name in ("checkpoint-1.safetensors", "pytorch-zip.pt", "pytorch-legacy.pt")
)


def load(data, **options):
    return tg.load(io.BytesIO(data), **options)


def container(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def entry(dtype, shape, start, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}


def test_any_byte_but_0_is_true():
    mask = load(container({"a": entry("BOOL", [3], 0, 3)}, b"\2\0\xff"))["a"]
    assert (~mask).tolist() == [False, True, False] and mask.sum() == 2


def structured(*rows):
    """Our format around these rows and one entry, 'x', with checksums that fit."""
    text = json.dumps({"rows": rows, "root": [len(rows) - 1], "orders": {}})
    sums = f"{zlib.crc32(text.encode()):x} {zlib.crc32(b'uint8[8]' + bytes(8)):x}"
    metadata = {"tapegrad.version": "1", "tapegrad.structure": text, "tapegrad.checksums": sums}
    return container({"__metadata__": metadata, "x": entry("U8", [8], 0, 8)}, bytes(8))


def zipped(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def checkpoint(pickled):
    return zipped({"a/data.pkl": pickled, "a/data/0": np.arange(4, dtype=np.float32).tobytes()})


def pickled_tensor(offset, size, stride, count=4):
    storage = f"(Vstorage\nctorch\nFloatStorage\nV0\nVcuda:0\nI{count}\ntQ"
    return (
        f"ctorch._utils\n_rebuild_tensor_v2\n({storage}I{offset}\n(I{size}\nt(I{stride}\ntI00\n}}tR.".encode()
    )


def test_plain_safetensors_load(tmp_path):
    arrays = {
        name: np.arange(6).reshape(2, 3).astype(name)
        for name in ("bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float64", "complex64")
    }
    arrays |= {"bfloat16": np.array(1.5, ml_dtypes.bfloat16), "empty": np.zeros((0, 2), np.float32)}
    safetensors.numpy.save_file(arrays, tmp_path / "a", {"format": "np"})
    for mmap in (False, True):
        found = tg.load(tmp_path / "a", mmap=mmap)
        assert_same({name: found[name].numpy() for name in arrays}, arrays)


def test_dtypes_for_storage_are_kept():
    arrays = {"a": np.array([65535], np.uint16), "b": np.array([-448], ml_dtypes.float8_e4m3fn)}
    found = load(safetensors.numpy.save(arrays))
    assert_same({name: found[name].numpy() for name in arrays}, arrays)


@pytest.mark.parametrize("padding", range(8))
@pytest.mark.parametrize("mmap", [False, True])
def test_unaligned_data_gives_writable_tensors(tmp_path, padding, mmap):
    header = (
        json.dumps({"a": entry("U8", [1], 0, 1), "b": entry("F64", [2], 1, 17)}).encode() + b" " * padding
    )
    (tmp_path / "a").write_bytes(container(header, b"\7" + np.array([1.5, 2.5]).tobytes()))
    assert tg.load(tmp_path / "a", mmap=mmap)["b"].add_(1).tolist() == [2.5, 3.5]


@pytest.mark.parametrize("name", ["pytorch-zip.pt", "pytorch-legacy.pt"])
@pytest.mark.parametrize("mmap", [False, True])
def test_pytorch_checkpoints_load(name, mmap):
    assert_is_everything(tg.load(STORED / name, mmap=mmap))


def test_a_checkpoint_loads_when_compressed_or_after_other_bytes():
    with zipfile.ZipFile(io.BytesIO(ZIP)) as archive:
        members = {f"outer/{name}": archive.read(name) for name in archive.namelist()}
    assert_is_everything(load(zipped(members, zipfile.ZIP_DEFLATED)))
    file = io.BytesIO(b"abc" + ZIP)
    file.seek(3)
    assert_is_everything(tg.load(file))


def test_a_tensor_from_a_gpu_comes_to_the_cpu():
    assert load(checkpoint(pickled_tensor(1, 2, 2))).tolist() == [1, 3]


def test_python_2_strings_follow_the_encoding():
    data = checkpoint(b"U\x01\xe9.")
    assert (load(data, encoding="latin1"), load(data, encoding="bytes")) == ("é", b"\xe9")
    with pytest.raises(LoadError, match="encoding='latin1'"):
        load(data)


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("weights_only", [None, False])
def test_no_code_runs(tmp_path, protocol, weights_only):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(pickle.UnpicklingError, match=r"asks for posix\.mkdir.*state_dict"):
        load(checkpoint(pickle.dumps(Marker(), protocol)), weights_only=weights_only)
    assert not (tmp_path / "ran").exists()


def flipped(data, position):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


def oversized_zip():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/data.pkl", b"N.")
        archive.filelist[0].file_size = 1 << 40
    return file.getvalue()


REFUSED = {
    "it is empty": b"",
    "truncated.*its header": OWN[:100],
    "truncated.*its data": OWN[:-1],
    "truncated.*directory": ZIP[:-30],
    "truncated.*ends early": LEGACY[:-1],
    "version 3.*newer.*upgrade": OWN.replace(b'version":"1', b'version":"3'),
    "corrupt: the tensor '.*' does not match its checksum": flipped(OWN, len(OWN) - 1),
    "corrupt: the tensor 'dtypes.4' does not": OWN.replace(b'"I32"', b'"F32"'),
    "corrupt: its structure": OWN.replace(b"0.99", b"0.98"),
    "corrupt: '.*data.pkl' does not match": ZIP.replace(b"param_groups", b"param_troops"),
    "header claims.*limit": (1 << 60).to_bytes(8, "little") + b'{"a":1}',
    "not JSON": container(b'{"a":' + b"[" * 100_000),
    "name twice": container(b'{"a":1,"a":2}'),
    "lacks its dtype": container({"a": {}}),
    "dtype 'F4'": container({"a": entry("F4", [2], 0, 1)}, b"\0"),
    "65 dimensions": container({"a": entry("U8", [1] * 65, 0, 1)}, b"\0"),
    "not a size": container({"a": entry("U8", [-1, -1], 0, 1)}, b"\0"),
    "but has 4 bytes": container({"a": entry("F32", [2], 0, 4)}, bytes(4)),
    "truncated.*at byte 1099": container({"a": entry("U8", [1 << 40], 0, 1 << 40)}),
    "'b' starts at": container({"a": entry("U8", [1], 0, 1), "b": entry("U8", [1], 0, 1)}, b"\0"),
    "lies outside its 2": structured(["tensor", "float32", "x", 4, 2, 4]),
    "lies outside 'x'": structured(["array", "float32", "x", 0, 2, -4]),
    "objects is stored as bytes": structured(["array", "O", "x", 0, 1, 8]),
    "not a dtype": structured(["numpy dtype", "M8[s/0]"]),
    "refers to row 0": structured(["list", [0]]),
    "nested more than 200": structured(["tuple"], *(["tuple", [n]] for n in range(300))),
    "key has more than": structured(["tuple"], *(["tuple", [n], [n]] for n in range(99)), ["set", [99]]),
    "lies outside its 4": checkpoint(pickled_tensor(1, 4, 1)),
    "needs 400 bytes, and has 16": checkpoint(pickled_tensor(0, 4, 1, count=100)),
    "nested more than": checkpoint(b")" + b"\x85" * 100_000 + b"."),
    "a key has more than": checkpoint(b"}" + b")" + b"q\0h\0\x86" * 99 + b"Ns."),
    "contains itself": checkpoint(b"]q\0h\0a."),
    "sets the state of a": checkpoint(b"ctorch\nfloat32\n}Vitemsize\nI1\nsb."),
    "not a function": checkpoint(b"cnumpy\nndarray\n(I9\ntR."),
    "array's data is of type int": checkpoint(b"cbuiltins\nbytearray\n(I99999999999\ntR."),
    "64 times its size": checkpoint(
        b"cbuiltins\nbytearray\nq\0V" + b"a" * 9999 + b"\n\x85q\1" + b"h\0h\1R" * 999 + b"."
    ),
    "would unpack to": oversized_zip(),
    "TorchScript": zipped({"a/data.pkl": b"N.", "a/constants.pkl": b")."}),
    "big-endian": zipped({"a/data.pkl": b"N.", "a/byteorder": b"big"}),
    "numpy.load": zipped({"a.npy": b""}),
    "plain pickle": pickle.dumps({"a": list(range(9))}),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
    "HTML": b"<!DOCTYPE html>",
    "not a safetensors file.*starts with b'hello": b"hello, world",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_gets_its_cause(tmp_path, cause):
    (tmp_path / "bad.pt").write_bytes(REFUSED[cause])
    with pytest.raises(RuntimeError, match=f"load: cannot read .*bad.pt: .*{cause}"):
        tg.load(tmp_path / "bad.pt")


def test_bytes_after_the_end_of_a_file_are_an_error(tmp_path):
    (tmp_path / "a").write_bytes(OWN + b"\n")
    with pytest.raises(LoadError, match="data ends at"):
        tg.load(tmp_path / "a")


@given(st.integers(0, len(OWN) - 1))
def test_a_flipped_bit_never_changes_a_value_in_silence(position):
    with contextlib.suppress(LoadError):
        assert_is_everything(load(flipped(OWN, position)))


@given(st.sampled_from([OWN, ZIP, LEGACY]), st.data())
def test_a_file_that_is_cut_anywhere_is_truncated(data, choices):
    with pytest.raises(EOFError):
        load(data[: choices.draw(st.integers(16, len(data) - 1))])


@given(st.sampled_from([ZIP, LEGACY]), st.data(), st.binary(min_size=1, max_size=3))
def test_damage_raises_nothing_but_a_load_error(data, choices, junk):
    position = choices.draw(st.integers(0, len(data)))
    with contextlib.suppress(LoadError):
        assert load(data[:position] + junk + data[position + len(junk) :]) is not None


def test_bad_sources_are_named(tmp_path):
    with pytest.raises(FileNotFoundError):
        tg.load(tmp_path / "missing")
    with pytest.raises(TypeError, match="'rb'"):
        tg.load(io.StringIO())
    with pytest.raises(TypeError, match="BytesIO"):
        tg.load(OWN)
    with pytest.raises(ValueError, match="mmap needs a path"):
        load(OWN, mmap=True)


def test_a_damaged_file_is_a_load_error_with_allowed_classes_too():
    header = b"".join(
        pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, "not the system's dict")
    )
    with pytest.raises(LoadError, match="corrupt"):
        tg.serialization.load_objects(io.BytesIO(header), allowed=[tg.nn.Linear])
