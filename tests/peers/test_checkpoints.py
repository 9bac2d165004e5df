"""What a script saves under the binding runs in PyTorch, and the other way round."""

import pkgutil
import subprocess
import sys

import pytest
import torch

import tapegrad as tg
from checkpoints import assert_is_everything, everything
from tapegrad._serialization._pytorch_names import pytorch_name

# With "save" it makes the models and notes their results, and with "load" it holds the loaded ones to those.
SCRIPT = """
import sys, warnings
import torch
from torch import nn

warnings.simplefilter("ignore")


def scale(module, args, kwargs, output):
    return output * 2


def hooked():
    layer = nn.Linear(4, 4)
    layer.register_forward_hook(scale, with_kwargs=True)
    return layer


class Own(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = nn.ParameterList([torch.randn(4), torch.randn(4)])
        self.named = nn.ParameterDict({"gain": nn.Parameter(torch.randn(4))})
        self.layers = nn.ModuleDict({"attention": nn.MultiheadAttention(4, 2)})
        self.layers["loss"] = nn.TripletMarginWithDistanceLoss()
        self.register_buffer("shift", torch.randn(4), persistent=False)
        self.steps, self.kind = [torch.tanh, nn.functional.gelu], torch.float32

    def forward(self, x):
        x = self.layers["attention"](x, x, x)[0] + self.shift + sum(self.weights) * self.named["gain"]
        return self.layers["loss"](self.steps[0](x), self.steps[1](x), x.to(self.kind))


MODELS = '''Own() hooked() nn.Conv1d(4,2,2,padding="same",padding_mode="circular") nn.ConvTranspose1d(4,2,3,2)
nn.Conv2d(2,3,(3,1),padding=(1,2),padding_mode="reflect") nn.BatchNorm1d(4) nn.InstanceNorm1d(4) nn.GroupNorm(2,4)
nn.Sequential(nn.LayerNorm(4),nn.RMSNorm(4),nn.PReLU(),nn.Dropout(),nn.Flatten(),nn.Unflatten(1,(2,8)),nn.Softmax(1))
nn.LSTM(4,3,2,bidirectional=True) nn.GRU(4,3,bias=False) nn.RNN(4,3,nonlinearity="relu") nn.ZeroPad2d(1)
nn.Upsample(scale_factor=2) nn.AvgPool1d(2) nn.MaxPool2d(2) nn.AdaptiveAvgPool2d(1) nn.DataParallel(nn.GELU())
nn.TransformerEncoder(nn.TransformerEncoderLayer(4,2,8,batch_first=True),2)
nn.utils.weight_norm(nn.Linear(4,3),dim=None)'''.split()
if "tapegrad" in torch.__version__:  # PyTorch's has further hooks of its own
    MODELS.append("nn.utils.spectral_norm(nn.Linear(4,3))")


def run(model, x):
    result = model(x)
    return result[0] if isinstance(result, tuple) else result


def train(model, optimizer, schedule, x):
    optimizer.zero_grad()
    model(x).square().sum().backward()
    optimizer.step()
    schedule.step()
    return model(x)


if sys.argv[1] == "save":
    x, models = torch.randn(2, 4, 4), {text: eval(text).eval() for text in MODELS}
    torch.save((x, models, {text: run(model, x) for text, model in models.items()}), "models.pt")
    torch.save(nn.Sequential(nn.Linear(2, 2), nn.ReLU()), "plain.pt")
    model = nn.Linear(4, 4)
    optimizer = torch.optim.AdamW(model.parameters(), 0.1)
    parts = model, optimizer, torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    train(*parts, x)
    torch.save(parts, "run.pt")
    torch.save([part.state_dict() for part in parts], "states.pt")
    torch.save([train(*parts, x) for _ in range(2)], "next.pt")
else:
    x, models, results = torch.load("models.pt", weights_only=False)
    for text, model in models.items():
        assert repr(model) and torch.allclose(run(model, x), results[text], atol=1e-5), text
        model.load_state_dict(model.state_dict())
        with torch.no_grad():
            assert torch.allclose(run(model.float(), x), results[text], atol=1e-5), text
    with torch.serialization.safe_globals([nn.Sequential, nn.Linear, nn.ReLU]):
        assert torch.load("plain.pt")(torch.ones(2)).shape == (2,)
    parts = torch.load("run.pt", weights_only=False)
    for _ in range(2):
        for expected in torch.load("next.pt"):
            assert torch.allclose(train(*parts, x), expected, atol=1e-5)
        for part, state in zip(parts, torch.load("states.pt", mmap=True)):
            part.load_state_dict(state)
"""
BOUND = ["-m", "tapegrad", "run"]


@pytest.mark.parametrize(
    ("saver", "loader"), [(BOUND, []), ([], BOUND), (BOUND, BOUND)], ids=["to", "from", "own"]
)
def test_whole_models_and_runs_cross_over(tmp_path, saver, loader):
    (tmp_path / "script.py").write_text(SCRIPT)
    for words in ([*saver, "script.py", "save"], [*loader, "script.py", "load"]):
        done = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("is_zip", [True, False])
def test_pytorch_reads_everything(tmp_path, is_zip):
    tg.serialization.save_for_pytorch(everything(tg), tmp_path / "ours", is_zip=is_zip)
    torch.save(torch.load(tmp_path / "ours", weights_only=False), tmp_path / "theirs")
    assert_is_everything(tg.load(tmp_path / "theirs"))


def test_each_name_that_is_written_is_pytorchs_own():
    packages = [tg.nn, tg.optim, tg.optim.lr_scheduler, tg.optim.swa_utils, tg.distributions, tg.utils.data]
    values = [getattr(package, name) for package in (*packages, tg.nn.functional) for name in dir(package)]
    names = {name for value in values if (name := pytorch_name(value))}
    assert len(names) > 300
    for name in names:
        found = pkgutil.resolve_name(name)
        assert not isinstance(found, type) or f"{found.__module__}.{found.__name__}" == name
