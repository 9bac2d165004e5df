"""Every row of the case table on the meta device, which gives the CPU's shapes and dtypes or refuses by name."""

import re

import pytest

import tapegrad as tg
from cases.checks import On, rows, tensors

META = On("meta")
# Besides the rows that vmap cannot batch. The last picks a view by an index of rank 0.
NEEDS_VALUES = re.compile(r"ctc_loss|repeat_interleave\(tg|^a\[i\], a\[:, i\]$")


def results_and_gradients(library, case, kind):
    inputs = tensors(library, case, case.draw(kind))
    leaves = [inputs[i].requires_grad_() for i in case.varying if kind != "i"]
    results = [x for x in case.run(library, *inputs) if isinstance(x, tg.Var)]
    if tracked := [x for x in results if x.requires_grad]:
        tg.autograd.backward(tracked, [tg.ones_like(x) for x in tracked])
    return results + [x.grad for x in leaves if x.grad is not None]


@rows(where=lambda case: ".cpu()" not in case.program)
def test_a_row_has_its_shapes_without_its_values(case, kind):
    expected = results_and_gradients(tg, case, kind)
    try:
        found = results_and_gradients(META, case, kind)
    except NotImplementedError as error:
        assert re.fullmatch(r"(\w+: )+needs values, and a meta tensor has none", str(error))
        assert not re.search("copy|count_true", str(error)), "it names a kernel, and not the op"
        assert NEEDS_VALUES.search(case.program) or not case.batches, error
        return
    assert [(x.shape, x.dtype, x.device.type) for x in found] == [
        (x.shape, x.dtype, "meta") for x in expected
    ]


def test_there_is_nothing_to_copy_to_the_cpu():
    with pytest.raises(NotImplementedError, match="meta tensor"):
        tg.ones(2, device="meta").cpu()
