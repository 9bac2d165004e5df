"""Times whole training steps on a GPU, in tapegrad and in PyTorch, each eagerly and as one graph.

    gpu.py                           the workloads that the manual lists
    gpu.py gpt:width=96,heads=3 cnn  some workloads, one of them at another size
    gpu.py --precision tf32          with TF32 products and convolutions on both sides, or bf16 for autocast
    gpu.py --kernels gpt             also lists the kernels of a step, with their times

Both libraries live in this process and take turns. A step ends when the GPU has finished it. "eager" and "replay" are
eager PyTorch's time divided by ours, and "graph" is that of PyTorch's whole-step graph divided by our replay's. Each
is the median over the rounds. A workload whose first three results differ between the libraries fails.
"""

import argparse
import collections
import gc
import statistics
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import torch

import tapegrad
from architectures import ARCHITECTURES
from workloads import WORKLOADS, parse

Step = Callable[[], Any]

BUILDERS = WORKLOADS | ARCHITECTURES
LISTED = "chain mlp_tiny mlp gpt pinn gpt_medium encoder llama cnn resnet mobilenet unet lstm graph"
TOLERANCES = {"float32": 2e-3, "tf32": 1e-2, "bf16": 3e-2}
TURN_SECONDS = 0.03


def build(library: Any, spec: str, precision: str) -> Any:
    name, sizes = parse(spec)
    library.set_float32_matmul_precision("high" if precision == "tf32" else "highest")
    library.backends.cudnn.allow_tf32 = precision == "tf32"
    if precision == "bf16":
        sizes["wrap"] = library.autocast("cuda", dtype=library.bfloat16)
    # The steps run outside this block, which would slow each of PyTorch's calls.
    with library.device("cuda"):
        return BUILDERS[name](library, **sizes)


def as_pytorch_graph(spec: str, precision: str) -> Step:
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        step = build(torch, spec, precision)
        for group in step.optimizer.param_groups if hasattr(step, "optimizer") else ():
            group["capturable"] = True
        for _ in range(3):
            step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return lambda step=step: graph.replay()  # the graph does not keep its model alive


def turn(library: ModuleType, step: Step) -> float:
    """The median seconds of one step."""
    times: list[float] = []
    wait, end = library.cuda.synchronize, time.perf_counter() + TURN_SECONDS
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        wait()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def list_kernels(title: str, step: Step, most: int) -> None:
    """PyTorch's profiler sees every kernel of the process."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        step()
        torch.cuda.synchronize()
    times = collections.defaultdict(list)
    for event in profile.events():
        if event.device_type == torch.autograd.DeviceType.CUDA:
            times[event.name].append(event.device_time)
    print(f"  {title}: {sum(map(len, times.values()))} kernels, {sum(map(sum, times.values())):.0f} us")
    for name, each in sorted(times.items(), key=lambda item: -sum(item[1]))[:most]:
        print(f"  {sum(each):8.0f} us {len(each):4} x, at most {max(each):6.1f}  {name[:90]}")


def measure(spec: str, arguments: argparse.Namespace) -> bool:
    precision = arguments.precision
    steps = {
        "peer": (torch, build(torch, spec, precision)),
        "eager": (tapegrad, build(tapegrad, spec, precision)),
        "replay": (tapegrad, tapegrad.replay(build(tapegrad, spec, precision))),
    }
    results = {name: [float(step()) for _ in range(3)] for name, (_, step) in steps.items()}
    if not np.allclose(list(results.values()), results["peer"], rtol=TOLERANCES[precision], atol=0):
        print(f"{spec}: the results differ: {results}")
        return False
    later = [[float(steps[name][1]()) for _ in range(4)] for name in ("eager", "replay")]
    if later[0] != later[1]:
        print(f"{spec}: the replay differs from our eager step: {later}")
        return False
    steps["graph"] = torch, as_pytorch_graph(spec, precision)
    rounds = [{name: turn(*side) for name, side in steps.items()} for _ in range(arguments.rounds)]
    times = [
        statistics.median(one[name] for one in rounds) * 1e3 for name in ("peer", "graph", "eager", "replay")
    ]
    pairs = ("peer", "eager"), ("peer", "replay"), ("graph", "replay")
    ratios = [statistics.median(one[theirs] / one[ours] for one in rounds) for theirs, ours in pairs]
    print(f"{spec:32}", *(f"{ms:9.3f}" for ms in times), *(f"{ratio:7.2f}x" for ratio in ratios), flush=True)
    for name in ("peer", "replay") if arguments.kernels else ():
        list_kernels(name, steps[name][1], 16)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("specs", nargs="*", default=LISTED.split())
    parser.add_argument("--precision", choices=list(TOLERANCES), default="float32")
    parser.add_argument("--kernels", action="store_true")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    print(
        f"{tapegrad.cuda.get_device_name()}, PyTorch {torch.__version__}, {arguments.precision}; times in ms"
    )
    print(
        f"{'':32}",
        *(f"{name:>9}" for name in ("PyTorch", "its graph", "ours", "replayed")),
        *(f"{name:>8}" for name in ("eager", "replay", "graph")),
    )
    agreements = []
    for spec in arguments.specs:
        agreements.append(measure(spec, arguments))
        gc.collect()
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
