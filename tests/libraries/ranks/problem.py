"""A regression, and what a plain loop on one process makes of it."""

import os

import torch

RANKS = int(os.environ.get("WORLD_SIZE", "1"))
EPOCHS, RATE, STEP_ROWS = 2, 0.1, 8

torch.manual_seed(0)
X, Y = torch.randn(32, 3), torch.randn(32, 1)


def new_model():
    torch.manual_seed(1)
    return torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))


def loader(accumulation):
    """Over all ranks, that many batches are the rows of one step."""
    return torch.utils.data.DataLoader(
        torch.utils.data.TensorDataset(X, Y), STEP_ROWS // RANKS // accumulation
    )


def loss(model, x, y):
    return (model(x) - y).square().mean()


def check(model):
    expected = new_model()
    optimizer = torch.optim.SGD(expected.parameters(), RATE)
    for x, y in list(zip(X.split(STEP_ROWS), Y.split(STEP_ROWS), strict=True)) * EPOCHS:
        optimizer.zero_grad()
        loss(expected, x, y).backward()
        optimizer.step()
    torch.testing.assert_close(model.state_dict(), expected.state_dict())
