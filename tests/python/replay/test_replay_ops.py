"""Every row of the case table, with its gradients: a replay on other values is the eager call, or is refused."""

import numpy as np
import pytest

import tapegrad as tg
from cases import CASES
from cases.checks import as_array, reads_values, tensors, with_gradients


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_a_row_replays_on_other_values(case):
    eager, step = with_gradients(case), tg.replay(with_gradients(case))
    kind = case.kinds[0]
    try:
        step(*tensors(tg, case, case.draw(kind)))
    except RuntimeError as error:
        assert "replay: the function" in str(error)
        assert reads_values(case), error
        return
    found = []
    for function in (eager, step):
        tg.manual_seed(1)
        found.append(function(*tensors(tg, case, case.draw(kind, variant=1))))
    for theirs, ours in zip(*found, strict=True):
        assert ours.dtype == theirs.dtype
        assert np.array_equal(as_array(ours), as_array(theirs), equal_nan=True)
    assert step.statistics().replays == 1
