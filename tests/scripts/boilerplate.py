"""What scripts written for GPUs do on a machine without one. Every assertion holds under PyTorch too."""

import contextlib

import torch
import torch._dynamo
import torch._inductor.config
import torch.distributed as dist
import torch.multiprocessing as mp
import torch.nn.parallel
import torch.onnx
from torch import nn
from torch.autograd import Variable
from torch.backends import cudnn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.common_types import _size_2_t
from torch.testing import assert_close
from torch.types import Device

assert not any(kind.is_available() for kind in (torch.cuda, torch.xpu, torch.accelerator, cudnn))
assert (
    torch.cuda.device_count() == torch.cuda.max_memory_allocated() == 0 and not torch.cuda.is_bf16_supported()
)
assert (
    torch.version.cuda is None
    and cudnn.version() is None
    and not dist.is_initialized()
    and mp.cpu_count() > 0
)
assert (
    (2, 9) < torch.__version__ < "10.0"
    and torch.__version__ >= "2.9.1"
    and torch.__version__.split(".")[0] == "2"
)
torch.cuda.manual_seed(1)
torch.cuda.manual_seed_all(1)
torch.cuda.set_rng_state_all(torch.cuda.get_rng_state_all())
torch.cuda.empty_cache()
torch.cuda.set_device(-1)
cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = torch._dynamo.config.suppress_errors = True
torch._inductor.config.coordinate_descent_tuning = True
torch.backends.cuda.enable_flash_sdp(False)
torch.set_float32_matmul_precision("high")
torch.use_deterministic_algorithms(True, warn_only=True)
assert torch.backends.cudnn.benchmark and not torch.backends.cuda.flash_sdp_enabled()
assert torch.get_float32_matmul_precision() == "high" and torch.are_deterministic_algorithms_enabled()

torch.set_default_tensor_type(torch.DoubleTensor)
with torch.device("cpu"):
    assert torch.ones(1).dtype == torch.float64 and torch.ones(1).layout == torch.strided
torch.set_default_tensor_type("torch.FloatTensor")

torch.random.manual_seed(0)
with torch.random.fork_rng():
    first = torch.rand(3)
assert torch.equal(first, torch.rand(3))

leaf = Variable(first, requires_grad=True)
assert isinstance(first, Variable) and leaf.is_leaf and leaf.requires_grad and not first.requires_grad
assert not isinstance(first, torch.cuda.FloatTensor) and not first.is_pinned() and first.get_device() == -1


@torch.jit.script
def twice(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


@torch.compile(backend="eager", dynamic=False)
def thrice(x):
    return 3 * x


@torch.compiler.disable
@torch.jit.ignore
def place(size: _size_2_t, device: Device = None):
    return torch.ones(size, device=device)


model = nn.DataParallel(nn.Linear(3, 1, bias=False))
precision = torch.cuda.amp.autocast()
with precision:
    assert model(first).dtype == torch.float32
with torch.autocast("cuda"), precision, sdpa_kernel(SDPBackend.MATH):
    assert model(first).dtype == torch.float32 and not torch.jit.is_scripting()
with torch.amp.autocast("cpu", dtype=torch.bfloat16), torch.profiler.record_function("step"):
    assert model(first).dtype == torch.bfloat16
assert_close(
    {"a": [twice(first), thrice(place(1)), 1.0]}, {"a": [first + first, torch.tensor([3.0]), 1 + 1e-9]}
)
for other in (first + 1e-3, first.double(), first[:2]):
    with contextlib.suppress(AssertionError):
        assert_close(first, other)
        raise SystemExit(f"{other} passed for {first}")


class Square(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu", cast_inputs=torch.float32)
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x @ x

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx, seed):
        return 2 * seed * ctx.saved_tensors[0]


half = torch.ones(2, dtype=torch.bfloat16, requires_grad=True)
with torch.autocast("cpu"):
    square = Square.apply(half)
assert square.dtype == torch.float32 and torch.autograd.grad(square, half)[0].tolist() == [2, 2]

# The third gradient overflows. Only the scaler on the CPU is switched on, and skips that step.
for scaler, scales, end in [
    (torch.amp.GradScaler(), [1, 1, 1, 1], -torch.inf),
    (torch.cuda.amp.GradScaler(enabled=True), [1, 1, 1, 1], -torch.inf),
    (torch.amp.GradScaler("cpu", init_scale=8.0, growth_interval=2), [8, 16, 8, 8], -7),
]:
    weight = nn.Parameter(torch.zeros(()))
    optimizer = torch.optim.SGD([weight], lr=1)
    for slope, scale in zip([1, 2, torch.inf, 4], scales, strict=True):
        optimizer.zero_grad()
        scaler.scale(weight * slope).backward()
        if slope == 2:
            scaler.unscale_(optimizer)
            assert weight.grad == 2
        scaler.step(optimizer)
        scaler.update()
        scaler.load_state_dict(scaler.state_dict())
        assert scaler.get_scale() == scale
    assert weight == end
print("passed")
