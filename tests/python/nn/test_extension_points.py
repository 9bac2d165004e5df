"""The methods of modules, loaders and tensors that libraries override or patch."""

import pytest

import tapegrad as tg
from tapegrad import nn


def test_an_assignment_goes_through_a_patched_register_parameter(monkeypatch):
    plain = nn.Module.register_parameter

    def on_meta(module, name, param):
        plain(module, name, param if param is None else nn.Parameter(param.to("meta")))

    monkeypatch.setattr(nn.Module, "register_parameter", on_meta)
    layer = nn.Linear(2, 3)
    assert [(name, p.is_meta) for name, p in layer.named_parameters()] == [("weight", True), ("bias", True)]


def test_a_module_learns_the_version_that_saved_its_state(tmp_path):
    seen = []

    class Versioned(nn.Linear):
        _version = 2

        def _load_from_state_dict(self, state, prefix, local_metadata, *rest):
            seen.append(local_metadata.get("version"))
            super()._load_from_state_dict(state, prefix, local_metadata, *rest)

    model = nn.Sequential(Versioned(1, 1))
    tg.serialization.save_for_pytorch(model.state_dict(), tmp_path / "model.pt")
    tg.save(model.state_dict(), tmp_path / "model.tg")
    for state in (model.state_dict(), tg.load(tmp_path / "model.pt"), dict(model.state_dict())):
        model.load_state_dict(state)
    assert seen == [2, 2, None]
    assert list(tg.load(tmp_path / "model.tg")) == ["0.weight", "0.bias"]


def test_a_loader_iterates_through_get_iterator():
    class Doubling(tg.utils.data.DataLoader):
        def _get_iterator(self):
            return (2 * batch for batch in super()._get_iterator())

    assert [batch.tolist() for batch in Doubling([1, 2, 3], batch_size=2)] == [[2, 4], [6]]


def test_a_subclass_that_counts_on_torch_dispatch_is_refused():
    kind = type("Below", (tg.Tensor,), {"__torch_dispatch__": print})
    for make in (tg.ones(1).as_subclass, lambda kind: tg.Tensor._make_subclass(kind, tg.ones(1))):
        with pytest.raises(NotImplementedError, match="__torch_dispatch__"):
            make(kind)


def test_an_empty_module_dict_does_not_call_update():
    class Metrics(nn.ModuleDict):
        def update(self, predictions, targets):
            raise AssertionError

    assert len(Metrics()) == 0
