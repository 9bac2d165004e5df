"""Sizes, tensor types and print options."""

import pytest

import tapegrad as tg


def test_a_size_holds_integers_and_stays_a_size():
    assert (tg.Size([2]) * 3).numel() == (3 * tg.Size([2])).numel() == 8
    with pytest.raises(TypeError, match="'float'"):
        tg.Size([1.5])


def test_the_class_of_tensors_stands_for_the_default_dtype():
    assert tg.tensor([1]).type(tg.Tensor).dtype is tg.float32


def test_print_options_that_would_break_printing_are_refused_at_once():
    try:
        for options in ({"precision": -1}, {"precision": 2.5}, {"edgeitems": -1}, {"linewidth": "80"}):
            with pytest.raises(ValueError, match="whole number"):
                tg.set_printoptions(**options)
        assert repr(tg.tensor([0.5])) == "tensor([0.5000])"
        tg.set_printoptions(edgeitems=0, threshold=2)
        assert repr(tg.arange(5)) == "tensor([...])"
    finally:
        tg.set_printoptions(profile="default")
