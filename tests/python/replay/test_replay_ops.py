"""Every row of the case table, with its gradients: a replay on other values is the eager call, or is refused."""

import re

import numpy as np
import pytest

import tapegrad as tg
from cases import CASES
from cases.checks import as_array, tensors

# Besides the rows that vmap cannot batch, these read values to decide what to run.
READS_VALUES = re.compile(r"ctc_loss|repeat_interleave|pinverse|pinv\(.*tol")


def with_gradients(case):
    def step(*inputs):
        leaves = [inputs[i].requires_grad_() for i in case.varying if case.kinds[0] != "i"]
        results = [x for x in case.run(tg, *inputs) if isinstance(x, tg.Var)]
        if tracked := [x.abs().square().sum() for x in results if x.requires_grad]:
            sum(tracked).backward()
        return [x.detach() for x in results] + [x.grad for x in leaves if x.grad is not None]

    return step


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_a_row_replays_on_other_values(case):
    eager, step = with_gradients(case), tg.replay(with_gradients(case))
    kind = case.kinds[0]
    try:
        step(*tensors(tg, case, case.draw(kind)))
    except RuntimeError as error:
        assert "replay: the function" in str(error)
        assert not case.batches or READS_VALUES.search(case.program), error
        return
    found = []
    for function in (eager, step):
        tg.manual_seed(1)
        found.append(function(*tensors(tg, case, case.draw(kind, variant=1))))
    for theirs, ours in zip(*found, strict=True):
        assert ours.dtype == theirs.dtype
        assert np.array_equal(as_array(ours), as_array(theirs), equal_nan=True)
    assert step.statistics().replays == 1
