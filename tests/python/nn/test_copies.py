"""Copies of modules, and modules that share their dicts."""

import collections
import copy
import pickle

import pytest

import tapegrad as tg
from tapegrad import nn


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
def test_a_copy_has_neither_the_gradients_nor_the_dicts_of_its_original(duplicate):
    layer = nn.Linear(2, 1)
    layer(tg.ones(2)).backward()
    twin = duplicate(layer)
    twin(tg.ones(2)).backward()
    assert twin.weight.grad.tolist() == layer.weight.grad.tolist() == [[1, 1]]
    twin.bias = None
    assert layer.bias is not None


def by_assignment(source):
    twin = nn.BatchNorm1d(2)
    twin.__dict__ = source.__dict__.copy()
    return twin


def by_update(source):
    twin = nn.BatchNorm1d(2)
    twin.__dict__.update(source.__dict__)
    return twin


def by_registries(source):
    twin = nn.BatchNorm1d(2)
    twin._parameters, twin._buffers = source._parameters, source._buffers
    return twin


@pytest.mark.parametrize("share", [copy.copy, by_assignment, by_update, by_registries])
def test_modules_that_share_their_dicts_see_each_write(share):
    source, weight = nn.BatchNorm1d(2), nn.Parameter(tg.zeros(2))
    twin = share(source)
    twin.weight = weight
    assert twin.weight is source.weight is weight
    assert share(source).double().running_mean.dtype is source.running_mean.dtype is tg.float64
    replaced = {"weight": tg.zeros(2).double(), "bias": tg.full((2,), 3.0).double()}
    assert tg.func.functional_call(share(source), replaced, tg.eye(2).double()).eq(3).all()


def test_a_replica_that_takes_dicts_of_its_own_leaves_the_original_whole():
    source = nn.Linear(2, 2)
    replica = nn.Linear.__new__(nn.Linear)
    replica.__dict__ = source.__dict__.copy()
    replica._parameters = replica._parameters.copy()
    replica.bias = None
    assert replica.weight is source.weight and len(list(source.parameters())) == 2 and source.bias is not None


def test_an_ensemble_runs_as_one_stacked_module():
    models = [nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3)).eval() for _ in range(4)]
    parameters, buffers = tg.func.stack_module_state(models)
    x = tg.randn(5, 2)
    outputs = tg.vmap(lambda *state: tg.func.functional_call(models[0], state, x))(parameters, buffers)
    assert tg.allclose(outputs, tg.stack([model(x) for model in models]), atol=1e-6)
    outputs.sum().backward()
    assert parameters["1.bias"].grad.eq(5).all() and models[0][1].bias.grad is None
    for unlike in ([], [models[0], models[1].train()], [nn.Linear(1, 1), nn.Linear(1, 1, bias=False)]):
        with pytest.raises(RuntimeError, match="stack_module_state"):
            tg.func.stack_module_state(unlike)


def test_sync_batch_norm_takes_over_a_batch_norm():
    model = nn.Sequential(nn.Sequential(nn.BatchNorm2d(2, momentum=0.5, bias=False)), nn.InstanceNorm2d(2))
    twin, weight, x = copy.deepcopy(model), model[0][0].weight, tg.randn(3, 2, 2, 2)
    assert nn.SyncBatchNorm.convert_sync_batchnorm(model) is model
    assert (type(model[0][0]), type(model[1])) == (nn.SyncBatchNorm, nn.InstanceNorm2d)
    assert model[0][0].weight is weight and model.state_dict().keys() == twin.state_dict().keys()
    assert tg.equal(model(x), twin(x)) and tg.equal(model[0][0].running_var, twin[0][0].running_var)


def test_a_hook_from_an_older_pickle_runs():
    older = b"ccopy_reg\n_reconstructor\n(ctapegrad.nn.modules._hooks\nHook\n"
    older += b"c__builtin__\ntuple\n(c__builtin__\nslice\nI00\nI00\nttR."
    module = nn.Identity()
    module._forward_hooks = collections.OrderedDict({0: pickle.loads(older)})
    assert module(5) == slice(module, (5,), 5)
