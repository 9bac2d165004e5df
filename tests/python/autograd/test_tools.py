"""Anomaly detection, drawings and profiles."""

import gzip
import json
import re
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
        and r'"matmul\n[[2, 2, 2]]"' in dot
        and r'"loss = sum\n6"' in dot
    )
    assert dot.count("->") == 4
    texts = [node.text for node in ElementTree.fromstring(tape.to_svg({w: label})).findall("{*}text")]
    assert texts[1:5] == [label[:-2] + "  ", "(2, 3)", "matmul", "[[2, 2, 2]]"]
    assert ElementTree.fromstring(tg.Tape()._repr_svg_()).tag.endswith("svg")


def test_a_drawing_names_every_output_and_refuses_other_labels():
    with tg.Tape() as tape:
        u, s, _ = tg.linalg.svd(tg.eye(2, requires_grad=True))
    assert '"u, s = ' in tape.to_dot({"u": u, "s": s})
    with pytest.raises(TypeError, match="must pair tensors with names, not 'u' with str"):
        tape.to_svg({"u": "s"})


def test_no_line_of_a_drawing_goes_behind_a_box_and_wide_characters_fit():
    cell, state, states = tg.nn.GRUCell(3, 3), tg.zeros(1, 3), []
    with tg.Tape() as tape:
        for x in tg.randn(4, 1, 3):
            states.append(state := cell(x, state) + state)
        tg.stack(states)
    picture = ElementTree.fromstring(tape.to_svg({"重" * 20: cell.weight_hh}))
    boxes = [[float(box.get(key)) for key in ("x", "y", "width")] for box in picture.findall("{*}rect[@rx]")]
    paths = picture.findall("{*}g/{*}path")
    assert sum("marker-end" in path.attrib for path in paths) == tape.to_dot().count("->")
    lanes = [re.search(r"([\d.]+),[\d.]+ V(\d+) v", path.get("d")) for path in paths]
    assert any(lanes) and max(width for _, _, width in boxes) > 20 * 12
    for x, y in (map(float, lane.groups()) for lane in lanes if lane):
        assert not any(top == y and left <= x <= left + width for left, top, width in boxes)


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
    assert [cell.text for cell in ElementTree.fromstring(profile._repr_html_()).iter("td")][::5] == list(
        totals
    )
    profile.export_chrome_trace(tmp_path / "trace.json")
    profile.export_chrome_trace(tmp_path / "trace.json.gz")
    assert (
        gzip.decompress((tmp_path / "trace.json.gz").read_bytes()) == (tmp_path / "trace.json").read_bytes()
    )
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert len(events) == sum(total.calls for total in totals.values()) and events[0]["name"] == "exp"
    assert sum(event["dur"] for event in events) == pytest.approx(
        1e6 * sum(total.seconds for total in totals.values())
    )


def test_a_drawing_is_linear_in_the_graph_and_has_every_edge():
    def drawing(steps):
        weights = [tg.ones(1, requires_grad=True) for _ in range(steps)]
        with tg.Tape() as tape:
            chain = [weights[0].sin()]
            for weight in weights:
                chain.append(chain[-1] * weight)
            for skipped in reversed(chain[:-1]):
                chain.append(chain[-1] + skipped)
        assert tape.to_svg(max_boxes=None).count("marker-end") == tape.to_dot(max_boxes=None).count("->")
        return len(tape.to_svg(max_boxes=None))

    assert drawing(200) < 12 * drawing(20)
