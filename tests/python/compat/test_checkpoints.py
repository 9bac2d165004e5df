"""`torch.save` and `torch.load` under the binding. tests/peers/test_checkpoints.py has PyTorch at the other end."""

import io
import pickletools
import zipfile

import pytest

import tapegrad as tg
from checkpoints import assert_is_everything, everything
from tapegrad import serialization


@pytest.mark.parametrize(("protocol", "is_zip"), [(2, True), (5, True), (2, False)])
def test_everything_comes_back_without_running_code(tmp_path, protocol, is_zip):
    serialization.save_for_pytorch(everything(tg), tmp_path / "a", None, protocol, is_zip=is_zip)
    for mmap in (True, False):
        assert_is_everything(tg.load(tmp_path / "a", mmap=mmap))


def test_views_that_pytorch_lacks_keep_their_values():
    base, file = tg.arange(12.0), io.BytesIO()
    file.write(b"before")
    views = [base, base[::-2], base[:0], base.view(tg.uint8)[1:6], tg.view_as_complex(base[1:5].view(2, 2))]
    serialization.save_for_pytorch([*views, base.sort(), tg.Generator().manual_seed(3)], file)
    file.seek(6)
    *found, ordered, generator = tg.load(file)
    assert [view.tolist() for view in found] == [view.tolist() for view in views]
    assert ordered.indices.tolist() == list(range(12)) and generator.initial_seed() == 3


def test_a_model_is_written_under_pytorchs_names_in_aligned_records():
    file = io.BytesIO()
    serialization.save_for_pytorch(tg.nn.TransformerEncoderLayer(4, 2, 8), file)
    archive = zipfile.ZipFile(file)
    opcodes = pickletools.genops(archive.read("archive/data.pkl"))
    names = {name for opcode, name, _ in opcodes if opcode.name == "GLOBAL"}
    assert {"torch.nn.modules.activation MultiheadAttention", "torch.nn.functional relu"} <= names
    assert not [name for name in names if "tapegrad" in name]
    assert {(i.header_offset + 30 + len(i.filename) + len(i.extra)) % 64 for i in archive.infolist()} == {0}


def test_a_value_that_cannot_be_pickled_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(TypeError, match="generator"):
        serialization.save_for_pytorch([tg.ones(1), (n for n in ())], tmp_path / "a")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_another_pickle_module_keeps_its_powers(passes):
    passes("""
        import cloudpickle, torch

        torch.save([torch.nn.Linear(1, 1), lambda x: x * 2], "a.pt", cloudpickle)
        layer, double = torch.load("a.pt", pickle_module=cloudpickle, weights_only=False)
        assert double(layer.bias) == layer.bias * 2
    """)


def test_objects_load_only_when_they_are_asked_for(passes):
    passes("""
        import collections, dataclasses, os, pickle
        import pytest, tapegrad, torch
        from torch import nn

        Pair = collections.namedtuple("Pair", "a b")

        @dataclasses.dataclass(slots=True)
        class Config:
            sizes: Pair

        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.first, self.second = nn.Linear(2, 2), nn.Linear(2, 2)
                self.second.weight, self.config = self.first.weight, Config(Pair(1, 2))

            def forward(self, x):
                return self.second(self.first(x))

        class Marker:
            def __reduce__(self):
                return os.mkdir, ("ran",)

        def check(found):
            assert found.config == net.config and found.first.weight is found.second.weight
            assert torch.equal(found(torch.ones(2)), net(torch.ones(2)))

        net, classes = Net(), [Net, Config, Pair, nn.Linear]
        torch.save(net, "net.pt")
        torch.save(Marker(), "marker.pt")
        check(torch.load("net.pt", weights_only=False))
        with torch.serialization.safe_globals(classes):
            check(torch.load("net.pt"))
            for refused in (
                lambda: torch.load("marker.pt"),
                lambda: torch.load("marker.pt", pickle_module=pickle),
                lambda: tapegrad.load("marker.pt", weights_only=False),
                lambda: tapegrad.load("net.pt"),
            ):
                with pytest.raises(pickle.UnpicklingError):
                    refused()
        with pytest.raises(pickle.UnpicklingError, match=r"__main__\\.Net.*weights_only=False.*safe_globals"):
            torch.load("net.pt")
        torch.serialization.add_safe_globals([(Net, "__main__.Net"), *classes[1:]])
        check(torch.load("net.pt", weights_only=True))
        assert not os.path.exists("ran")
        torch.load("marker.pt", weights_only=False)
        assert os.path.exists("ran")

        torch.save(net, "old.pt", _use_new_zipfile_serialization=False)
        check(torch.load("old.pt", weights_only=False))
        tapegrad.save(net.state_dict(), "own.pt")
        net.load_state_dict(torch.load("own.pt", weights_only=False))
        del Net
        with pytest.raises(AttributeError, match="Net"):
            torch.load("net.pt", weights_only=False)
    """)


def test_each_class_comes_back_from_the_name_that_it_is_saved_under(passes):
    passes("""
        import torch
        from torch import distributions, nn, optim, utils

        packages = [nn, nn.functional, nn.init, optim, optim.lr_scheduler, optim.swa_utils, distributions, utils.data]
        values = [getattr(package, name) for package in packages for name in package.__all__]
        values = [value for value in values if isinstance(value, type | type(torch.tanh))]
        torch.save([*values, torch.amp.GradScaler], "names.pt")
        assert len(values) > 300 and torch.load("names.pt", weights_only=False) == [*values, torch.amp.GradScaler]
    """)
