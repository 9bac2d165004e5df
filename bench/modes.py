"""What Hessian-vector products, per-sample gradients and checkpointing cost. Writes the manual's table."""

import statistics
from types import ModuleType
from typing import Any

from manual import read_arguments, times, write_row
from turns import Child, Step
from workloads import gpt, mlp_tiny

TURN_SECONDS = 0.15


def _decoder_loss(library: ModuleType, depth: int, is_checkpointed: bool = False) -> tuple[Any, Any]:
    """The `gpt` workload's model and loss."""
    step = gpt(library, depth=depth)
    for block in step.model.blocks if is_checkpointed else ():
        block.forward = lambda x, run=block.forward: library.utils.checkpoint.checkpoint(run, x)
    return step.model, step.loss


def _hessian_vector_product(library: ModuleType) -> Step:
    model, loss = _decoder_loss(library, 4)
    weights = dict(model.state_dict())
    direction = {name: library.randn_like(weight) for name, weight in weights.items()}
    model.forward, forward = lambda: loss(forward), model.forward
    gradient = library.func.grad(lambda w: library.func.functional_call(model, w))
    return lambda: library.func.jvp(gradient, (weights,), (direction,))


def _per_sample_gradients(library: ModuleType) -> Step:
    model = mlp_tiny(library).model
    x, labels = library.randn(32, 16), library.randint(4, (32,))

    def loss(weights: Any, row: Any, label: Any) -> Any:
        return library.nn.functional.cross_entropy(library.func.functional_call(model, weights, row), label)

    gradients, weights = library.func.vmap(library.func.grad(loss), (None, 0, 0)), dict(model.state_dict())
    return lambda: gradients(weights, x, labels)


def build(library: ModuleType, spec: str) -> Step:
    if spec in ("hvp", "per-sample"):
        return (_hessian_vector_product if spec == "hvp" else _per_sample_gradients)(library)
    model, loss = _decoder_loss(library, 4 if spec == "gradient" else 16, spec == "checkpointed")
    parameters = list(model.parameters())
    for parameter in parameters:
        parameter.grad = library.zeros_like(parameter)
    if spec == "gradient":
        return lambda: library.autograd.grad(loss(), parameters)

    def step() -> int:
        """Returns the peak of the memory that is neither parameters nor their gradients."""
        before = library._C._memory_in_use()
        library._C._reset_peak_memory()
        loss().backward()
        return library._C._peak_memory() - before

    return step


def summary(step: Step) -> int:
    result = step()
    return result if isinstance(result, int) else 0


def ratio(first: tuple[str, str], second: tuple[str, str], rounds: int) -> tuple[float, int, int]:
    """The first's time over the second's, and what each reports of its memory. Each is (library, spec)."""
    with Child(first[0], "modes") as a, Child(second[0], "modes") as b:
        peaks = a.build(first[1]), b.build(second[1])
        ratios = [a.turn(TURN_SECONDS)["seconds"] / b.turn(TURN_SECONDS)["seconds"] for _ in range(rounds)]
    return statistics.median(ratios), *peaks


def main() -> None:
    names, rounds = read_arguments(__doc__, ("hvp", "per-sample", "checkpointed"), 11)
    if "hvp" in names:
        cost, *_ = ratio(("tapegrad", "hvp"), ("tapegrad", "gradient"), rounds)
        write_row("cost", "a Hessian-vector product of `gpt`", f"{cost:.1f} gradients")
    if "per-sample" in names:
        speed, *_ = ratio(("torch", "per-sample"), ("tapegrad", "per-sample"), rounds)
        write_row("cost", "per-sample gradients of `mlp_tiny`", f"{times(speed)} as fast as `torch.func`")
    if "checkpointed" in names:
        cost, small, large = ratio(("tapegrad", "checkpointed"), ("tapegrad", "plain"), rounds)
        saving = f"{large / small:.1f}-fold less peak activation memory, for {times(cost)} the time"
        write_row("cost", "`gpt` with 16 checkpointed blocks", saving)


if __name__ == "__main__":
    main()
