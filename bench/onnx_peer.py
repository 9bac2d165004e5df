"""Runs a workload's forward pass in ONNX Runtime, as PyTorch exports it."""

import io
import warnings
from typing import Any

import onnxruntime
import torch

from turns import Step


class _Loss(torch.nn.Module):
    """The exporter takes a module, and finds the weights among its children."""

    def __init__(self, step: Any) -> None:
        super().__init__()
        self.model, self.forward = step.model, step.loss_of


def build(step: Any) -> Step:
    """`step` is one of architectures.py, made by PyTorch with `train=False`."""
    torch.backends.mha.set_fastpath_enabled(False)  # its fused layer has no translation
    exported = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module = _Loss(step).eval()
        torch.onnx.export(module, (step.input,), exported, input_names=["x"], opset_version=20, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(exported.getvalue(), options)
    feed = {"x": step.input.contiguous().numpy()}
    return lambda: session.run(None, feed)[0]
