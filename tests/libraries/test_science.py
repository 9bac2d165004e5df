"""Libraries whose results have a closed form, or another implementation to compare with."""

import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close


@pytest.mark.parametrize("solver", ["odeint", "odeint_adjoint"])
@pytest.mark.parametrize("method", ["rk4", "dopri5", "dopri8", "bosh3"])
def test_torchdiffeq_differentiates_a_decay(solver, method):
    import torchdiffeq

    rate, start = (torch.tensor([value], dtype=torch.float64, requires_grad=True) for value in (0.7, 2.0))
    options = {"adjoint_params": [rate]} if solver == "odeint_adjoint" else {}
    times = torch.linspace(0, 1.5, 16, dtype=torch.float64)
    end = getattr(torchdiffeq, solver)(
        lambda t, y: -rate * y, start, times, method=method, rtol=1e-8, **options
    )[-1]
    end.backward()
    decay = math.exp(-0.7 * 1.5)
    assert [end.item(), start.grad.item(), rate.grad.item()] == pytest.approx(
        [2 * decay, decay, -3 * decay], rel=1e-3
    )


def test_einops_is_numpys():
    import einops

    x = torch.randn(2, 3, 4, 6)
    pattern = "b c (h 2) (w 3) -> b (h w) c"
    assert_close(einops.reduce(x, pattern, "max").numpy(), einops.reduce(x.numpy(), pattern, "max"))


def test_torchmetrics_is_scikit_learns():
    import torchmetrics
    from sklearn import metrics

    scores, labels = torch.randn(200, 4).softmax(1), torch.randint(4, (200,))
    found = torchmetrics.MetricCollection(
        {
            "f1": torchmetrics.F1Score("multiclass", num_classes=4, average="macro"),
            "auc": torchmetrics.AUROC("multiclass", num_classes=4),
        }
    )
    for batch in zip(scores.split(64), labels.split(64), strict=True):
        found.update(*batch)
    assert {name: value.item() for name, value in found.compute().items()} == pytest.approx(
        {
            "f1": metrics.f1_score(labels, scores.argmax(1), average="macro"),
            "auc": metrics.roc_auc_score(labels, scores, multi_class="ovr"),
        }
    )


def test_gpytorchs_posterior_is_the_formula():
    import gpytorch

    x, new = torch.linspace(0, 3, 12).double(), torch.tensor([0.4, 2.2]).double()

    class Process(gpytorch.models.ExactGP):
        def __init__(self):
            super().__init__(x, x.sin(), gpytorch.likelihoods.GaussianLikelihood())
            self.kernel = gpytorch.kernels.RBFKernel()

        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))

    model = Process().double().eval()
    length, noise = model.kernel.lengthscale.item(), model.likelihood.noise.item()
    among, towards = (
        np.exp(-((np.subtract.outer(a.numpy(), x.numpy()) / length) ** 2) / 2) for a in (x, new)
    )
    expected = towards @ np.linalg.solve(among + noise * np.eye(12), np.sin(x.numpy()))
    assert model(new).mean.tolist() == pytest.approx(expected)


def test_a_graph_convolution_is_the_dense_formula():
    from torch_geometric.nn import GCNConv

    edges, x, layer = torch.tensor([[0, 1, 1, 2, 3, 0], [1, 0, 2, 1, 0, 3]]), torch.randn(4, 5), GCNConv(5, 3)
    links = torch.eye(4).index_put(tuple(edges), torch.tensor(1.0))
    scale = links.sum(1).rsqrt()
    found, expected = layer(x, edges), (scale[:, None] * links * scale) @ layer.lin(x) + layer.bias
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(y.square().sum(), layer.lin.weight) for y in (found, expected)))


@pytest.mark.slow
def test_diffusers_denoises():
    import diffusers

    blocks = {
        "down_block_types": ("DownBlock2D", "AttnDownBlock2D"),
        "up_block_types": ("AttnUpBlock2D", "UpBlock2D"),
    }
    model = diffusers.UNet2DModel(
        8, 1, 1, block_out_channels=(8, 16), layers_per_block=1, norm_num_groups=4, **blocks
    )
    schedule, clean = (
        diffusers.DDIMScheduler(20, prediction_type="sample", beta_schedule="squaredcos_cap_v2"),
        torch.full((8, 1, 8, 8), 0.5),
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for _ in range(80):
        times = torch.randint(20, (8,))
        optimizer.zero_grad()
        (
            model(schedule.add_noise(clean, torch.randn_like(clean), times), times).sample - clean
        ).square().mean().backward()
        optimizer.step()
    schedule.set_timesteps(5)
    x = torch.randn_like(clean)
    with torch.no_grad():
        for time in schedule.timesteps:
            x = schedule.step(model(x, time).sample, time, x).prev_sample
    assert (x - clean).abs().mean() < 0.1
