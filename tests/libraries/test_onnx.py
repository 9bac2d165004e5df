"""Other people's models through `torch.onnx.export`, in ONNX Runtime at sizes that were not traced."""

import numpy as np
import onnxruntime
import pytest
import torch
import torchvision
import transformers


def assert_agrees(expected, **inputs):
    session = onnxruntime.InferenceSession("model.onnx")
    results = session.run(None, {name: x.numpy() for name, x in inputs.items()})
    for result, tensor in zip(results, expected, strict=True):
        wanted = tensor.detach().numpy()
        np.testing.assert_allclose(result, wanted, 0, 1e-4 * np.abs(wanted).max(), strict=True)


@pytest.mark.parametrize("name", ["resnet18", "shufflenet_v2_x0_5", "squeezenet1_1"])
def test_a_classifier_of_torchvision(name):
    model, axes = torchvision.models.get_model(name).eval(), {"x": {0: "batch"}}
    torch.onnx.export(model, torch.randn(1, 3, 48, 48), "model.onnx", input_names=["x"], dynamic_axes=axes)
    x = torch.randn(6, 3, 48, 48)
    assert_agrees([model(x)], x=x)


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_bert_with_padding_that_the_example_lacks(attention):
    config = transformers.BertConfig(
        vocab_size=50,
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=64,
        attn_implementation=attention,
    )
    model, ids = transformers.BertModel(config).eval(), torch.randint(50, (1, 8))
    example = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    sizes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length")}
    torch.onnx.export(model, (), "model.onnx", kwargs=example, dynamic_shapes=dict.fromkeys(example, sizes))
    mask = (torch.arange(21) < torch.tensor([[21], [4], [13], [1], [20]])).long()
    inputs = {"input_ids": torch.randint(50, (5, 21)), "attention_mask": mask}
    assert_agrees(model(**inputs).values(), **inputs)
