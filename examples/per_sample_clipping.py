"""The step of differentially private SGD: clip each sample's gradient, add them up, and add noise.

vmap(grad(loss)) gives all the samples' gradients from one batched backward pass.
"""

import argparse

import tapegrad as tg
from tapegrad import Var, func, nn

BATCH, MAX_NORM, NOISE = 256, 1.0, 1.0


def samples(count: int) -> tuple[Var, Var]:
    """Points, and whether each lies outside a circle."""
    x = tg.randn(count, 2)
    return x, (x.norm(dim=1) > 1.2).long()


def main(steps: int) -> float:
    """Returns the accuracy on fresh points."""
    tg.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 2))
    optimizer = tg.optim.SGD(model.parameters(), lr=0.3, momentum=0.9)
    weights = model.state_dict()  # detached, on the parameters' own memory

    def loss(weights: dict[str, Var], x: Var, label: Var) -> Var:
        return nn.functional.cross_entropy(func.functional_call(model, weights, x), label)

    per_sample = func.vmap(func.grad(loss), in_dims=(None, 0, 0))
    for _ in range(steps):
        gradients = per_sample(weights, *samples(BATCH))
        norms = tg.cat([g.flatten(1) for g in gradients.values()], 1).norm(dim=1)
        factors = (MAX_NORM / norms).clamp(max=1)
        for name, parameter in model.named_parameters():
            total = tg.tensordot(factors, gradients[name], 1)
            parameter.grad = (total + NOISE * MAX_NORM * tg.randn_like(total)) / BATCH
        optimizer.step()
    x, labels = samples(10_000)
    accuracy = float((model(x).argmax(1) == labels).float().mean())
    print(f"accuracy: {accuracy:.1%}")
    return accuracy


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=500)
    main(parser.parse_args().steps)
