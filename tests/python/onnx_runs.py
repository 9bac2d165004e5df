"""Exports a function, and compares the file in ONNX Runtime with the function."""

import io

import numpy as np
import onnxruntime

import tapegrad as tg
from tapegrad.utils import pytree


def session_of(file):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(file.getvalue() if isinstance(file, io.BytesIO) else file, options)


def assert_agrees(file, function, *inputs, tolerance=2e-5):
    session = session_of(file)
    feed = {port.name: x.detach().numpy() for port, x in zip(session.get_inputs(), inputs, strict=True)}
    expected = [x for x in pytree.tree_leaves(function(*(x.clone() for x in inputs))) if x is not None]
    for result, tensor in zip(session.run(None, feed), expected, strict=True):
        wanted = tensor.detach().numpy()
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
        scale = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=0)
        np.testing.assert_allclose(result.astype(float), wanted.astype(float), 0, tolerance * scale)


def check(function, make, example, *others, shapes=None, tolerance=2e-5, **options):
    """`make(*sizes)` gives the inputs. The file runs at the example's sizes, and at others that are 1 or untraced."""
    seen = []

    def watched(*inputs):
        seen.append(tuple(x.shape for x in inputs))
        return function(*inputs)

    tg.onnx.export(watched, make(*example), file := io.BytesIO(), dynamic_shapes=shapes, **options)
    assert_agrees(file, function, *make(*example), tolerance=tolerance)
    for sizes in others:
        inputs = make(*sizes)
        assert sizes == (1,) or tuple(x.shape for x in inputs) not in seen
        assert_agrees(file, function, *inputs, tolerance=tolerance)
