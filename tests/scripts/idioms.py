"""Habits of public scripts that tapegrad by itself does not share. Every assertion holds under PyTorch too."""

import numpy as np
import safetensors.torch
import torch
from torch import nn

observations = np.arange(6).reshape(2, 3)
assert torch.Tensor(observations).dtype == torch.Tensor(observations / 2).dtype == torch.float32
assert type(torch.ones(1)) is torch.Tensor and torch.Tensor(2, 3).shape == (2, 3)

x = torch.range(0, 1, 0.25)
assert x.tolist() == [0, 0.25, 0.5, 0.75, 1] and torch.range(1, 3).dtype == torch.float32
assert torch.allclose(np.sin(x), x.sin()) and x.clone().apply_(lambda value: 4 * value).tolist() == [
    0,
    1,
    2,
    3,
    4,
]
assert torch.asarray(x).data_ptr() == x.data_ptr() != torch.asarray(x, copy=True).data_ptr()
assert torch.frombuffer(bytearray([9, 9, 1, 1]), dtype=torch.int16, offset=2).tolist() == [257]
assert x[2:].untyped_storage().data_ptr() == x.data_ptr() and x[2:].untyped_storage().nbytes() == 20

first, second = (x.clone().requires_grad_().exp() * x).grad_fn.next_functions
assert first[0].next_functions[0][0].next_functions == () and second == (None, 0)

shared = nn.Parameter(x.clone())
shared._grad = x
assert torch.equal(shared.grad, x)

tensors = {"x": x, "half": x.bfloat16(), "flag": torch.tensor(True), "none": torch.ones(0, 2)}
safetensors.torch.save_file(tensors, "tensors.safetensors")
torch.testing.assert_close(safetensors.torch.load_file("tensors.safetensors"), tensors)
torch.testing.assert_close(safetensors.torch.load(safetensors.torch.save(tensors)), tensors)
tied, other = (nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2)) for _ in range(2))
for model in (tied, other):
    model[1].weight = model[0].weight
safetensors.torch.save_model(tied, "tied.safetensors")
safetensors.torch.load_model(other, "tied.safetensors")
torch.testing.assert_close(other.state_dict(), tied.state_dict())

with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True) as profile:
    x.tanh()
assert "tanh" in profile.key_averages().table(sort_by="cpu_time_total", row_limit=10)
print("passed")
