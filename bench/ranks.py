"""How well 2 ranks of one thread each scale, and whether overlapping the all-reduce with backward would help.

    mpiexec -n 2 python bench/ranks.py

Each rank has the workload's whole batch, so perfect scaling keeps a step as short as it is alone.
"""

import math
import time

from mpi4py import MPI

import tapegrad as tg
import tapegrad.distributed as dist
import workloads
from manual import row_writer
from tapegrad.nn.parallel import DistributedDataParallel

# Bytes a second, and seconds for a message.
NETWORKS = {"10 Gb/s, 50 µs": (1.25e9, 50e-6), "100 Gb/s, 5 µs": (12.5e9, 5e-6)}


class Overlapped:
    """Starts each full bucket's all-reduce from a gradient hook, and polls it from the later ones."""

    def __init__(self, model, bucket_bytes=1 << 20):
        self.bucket_bytes, self.filling, self.started = bucket_bytes, [], []
        self.hooks = [
            p.register_hook(lambda gradient, p=p: self.add(p, gradient)) for p in model.parameters()
        ]

    def add(self, parameter, gradient):
        self.filling.append((parameter, gradient))
        if sum(gradient.nbytes for _, gradient in self.filling) >= self.bucket_bytes:
            self.start()
        MPI.Request.Testall([request for request, _, _ in self.started])

    def start(self):
        parameters, gradients = zip(*self.filling, strict=True)
        flat = tg.cat([gradient.reshape(-1) for gradient in gradients]).div_(dist.get_world_size())
        self.started.append((MPI.COMM_WORLD.Iallreduce(MPI.IN_PLACE, flat.numpy()), flat, parameters))
        self.filling = []

    def finish(self):
        if self.filling:
            self.start()
        for request, flat, parameters in self.started:
            request.Wait()
            for parameter, part in zip(parameters, flat.split([p.numel() for p in parameters]), strict=True):
                parameter.grad = part.view(parameter.shape)
        self.started = []


def step_of(name, way):
    workload = workloads.WORKLOADS[name](tg)
    model = workload.model
    optimizer = tg.optim.AdamW(model.parameters())
    net = DistributedDataParallel(model) if way == "together" else model
    overlapped = Overlapped(model) if way == "overlapped" else None

    def step():
        optimizer.zero_grad()
        workload.loss(net).backward()
        if overlapped:
            overlapped.finish()
        optimizer.step()

    step.megabytes = sum(p.nbytes for p in model.parameters()) / 1e6
    return step


def milliseconds(step, is_alone):
    dist.barrier()
    start = time.perf_counter()
    if not (is_alone and dist.get_rank()):
        step()
    dist.all_reduce(slowest := tg.tensor(time.perf_counter() - start), dist.ReduceOp.MAX)
    return 1e3 * slowest.item()


def measure(name, rounds):
    """The four ways take turns, and each keeps its best step."""
    steps = {way: step_of(name, way) for way in ("alone", "side by side", "together", "overlapped")}
    times = [[milliseconds(step, way == "alone") for way, step in steps.items()] for _ in range(rounds)]
    return steps["alone"].megabytes, *map(min, zip(*times, strict=True))


def modelled(megabytes, alone, beside, together, hosts, network, speed_up):
    """The efficiency by the formula of docs/distributed.md."""
    bandwidth, latency = network
    messages = 2 * math.log2(hosts) * (math.ceil(megabytes * 1e6 / 2**22) + 2)
    wire = 1e3 * (2 * (hosts - 1) / hosts * megabytes * 1e6 / bandwidth + messages * latency)
    return alone / speed_up / (alone / speed_up + max(together - beside, 0) + wire)


def report(results):
    measured, computed = row_writer("distributed", "gradients, MB"), row_writer("distributed", "8 hosts")
    for name, figures in results.items():
        measured(f"`{name}`", *(f"{x:.1f}" for x in figures), f"{figures[1] / figures[3]:.0%}")
        for label, network in NETWORKS.items():
            cells = [
                modelled(*figures[:4], hosts, network, faster) for faster in (1, 16) for hosts in (8, 64)
            ]
            computed(f"`{name}` | {label}", *(f"{x:.0%}" for x in cells))


if __name__ == "__main__":
    tg.set_num_threads(1)
    dist.init_process_group()
    results = {"gpt": measure("gpt", 60), "gpt_medium": measure("gpt_medium", 8)}
    if dist.get_rank() == 0:
        report(results)
