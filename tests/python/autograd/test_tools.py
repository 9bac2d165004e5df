"""Anomaly detection, drawings and profiles."""

import json
from xml.etree import ElementTree

import pytest

import tapegrad as tg
from tapegrad import autograd


def test_the_op_that_makes_a_nan_is_named_with_its_line():
    x = tg.tensor([[1.0, -1.0]])
    with autograd.detect_anomaly():
        assert tg.tensor(float("nan")).exp().add_(1).isnan()
        with pytest.raises(
            RuntimeError,
            match=r"log made a NaN from inputs of shapes \(1, 2\), at .*test_tools.py:\d+: x.tanh\(\).log\(\)",
        ):
            x.tanh().log().exp()
        with pytest.raises(RuntimeError, match="sqrt made a NaN"):
            x.clone().sqrt_()
    assert x.log().isnan().any()


def test_a_nan_in_backward_points_to_the_forward_line():
    x = tg.zeros(3, requires_grad=True)
    with autograd.set_detect_anomaly(True):
        root = x.sqrt()
        with pytest.raises(
            RuntimeError,
            match=r"backward pass of sqrt made a NaN for input 0 of shape \(3,\); .*root = x.sqrt\(\)",
        ):
            (root * root).sum().backward()
        # This rule makes a NaN in a branch that it drops.
        tg.logaddexp(x - tg.inf, x - tg.inf).exp().sum().backward()
    assert not autograd.is_anomaly_enabled() and x.grad.tolist() == [0, 0, 0]


def test_drawings_have_names_and_shapes_and_keep_labels_as_text():
    x, w, label = tg.ones(1, 2), tg.ones(2, 3, requires_grad=True), 'w"]; <b>&amp;\\N\n\0'
    with tg.Tape() as tape:
        y = (x @ w).relu().sum()
    dot = tape.to_dot({label: w, "loss": y})
    assert (
        r'[label="w\"]; <b>&amp;amp;\\N  \n(2, 3)"' in dot
        and r'"matmul\n(1, 3)"' in dot
        and r'"loss = sum\n()"' in dot
    )
    assert dot.count("->") == 4
    texts = [node.text for node in ElementTree.fromstring(tape.to_svg({w: label})).findall("{*}text")]
    assert texts[2:6] == [label[:-2] + "  ", "(2, 3)", "matmul", "(1, 3)"]
    assert ElementTree.fromstring(tg.Tape()._repr_svg_()).tag.endswith("svg")


def test_a_profile_counts_calls_and_bytes_and_writes_a_trace(tmp_path):
    x = tg.ones(1000, requires_grad=True)
    with tg.profile() as profile:
        for _ in range(3):
            x.exp().view(10, -1).sum().backward()
    x.sin()
    totals = {total.name: total for total in profile.totals()}
    assert (totals["exp"].calls, totals["exp"].bytes, totals["view"].bytes) == (3, 12000, 0)
    assert (
        totals["exp backward: mul"].calls == 3 and "sin" not in totals and "exp backward: mul" in str(profile)
    )
    profile.export_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert len(events) == sum(total.calls for total in totals.values()) and events[0]["name"] == "exp"
    assert sum(event["dur"] for event in events) == pytest.approx(
        1e6 * sum(total.seconds for total in totals.values())
    )
