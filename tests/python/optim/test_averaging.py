import pytest

import tapegrad as tg
from tapegrad import nn, optim
from tapegrad.optim import swa_utils


@pytest.mark.parametrize(
    ("options", "expected"), [({}, 3), ({"multi_avg_fn": swa_utils.get_ema_multi_avg_fn(0.5)}, 3.75)]
)
def test_parameters_are_averaged_and_buffers_copied(options, expected):
    model = nn.BatchNorm1d(1)
    average = swa_utils.AveragedModel(model, **options)
    for value in (1, 2, 6):
        for tensor in (model.weight, model.running_mean):
            nn.init.constant_(tensor, value)
        average.update_parameters(model)
    assert (average.module.weight, average.module.running_mean, average.n_averaged) == (expected, 6, 3)
    with pytest.raises(ValueError, match="shapes"):
        average.update_parameters(nn.BatchNorm1d(2))


def test_update_bn_weighs_batches_evenly_and_restores_the_model():
    model = nn.BatchNorm1d(1).eval()
    swa_utils.update_bn([(tg.full((2, 1), value), None) for value in (1.0, 2.0, 6.0)], model)
    assert model.running_mean == pytest.approx(3) and model.momentum == 0.1 and not model.training


def test_swalr_anneals_and_holds():
    schedule, rates = swa_utils.SWALR(optim.SGD([tg.ones(1)], lr=1), 0.5, 2, "linear"), []
    for _ in range(4):
        rates += schedule.get_last_lr()
        schedule.step()
    assert rates == [1, 0.75, 0.5, 0.5]
