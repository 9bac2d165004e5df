"""Steps on a large embedding table, and products with a graph's matrix, against PyTorch."""

import time
import warnings

import numpy as np
import torch

import tapegrad as tg
from manual import row_writer


def best_seconds(action):
    action()
    times, end = [], time.perf_counter() + 0.3
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def table_step(lib, name, count):
    layer = lib.nn.Embedding.from_pretrained(lib.ones(500_000, 64), freeze=False, sparse=True)
    optimizer = getattr(lib.optim, name)(layer.parameters(), 0.01)
    ids = lib.tensor(np.random.default_rng(0).integers(500_000, size=count))

    def step():
        optimizer.zero_grad()
        layer(ids).square().sum().backward()
        optimizer.step()

    return step


def graph(lib, nodes, degree):
    rng = np.random.default_rng(0)
    places, values = rng.integers(nodes, size=(2, nodes * degree)), rng.random(nodes * degree, np.float32)
    return lib.sparse_coo_tensor(lib.tensor(places), lib.tensor(values), (nodes, nodes))


def product(lib, nodes, degree, width, layout, trains_edges=False, reduce=()):
    edges = graph(lib, nodes, degree).coalesce()
    edges = (edges.to_sparse_csr() if layout == "CSR" else edges).requires_grad_(trains_edges)
    features, seed = lib.rand(nodes, width, requires_grad=True), lib.rand(nodes, width)

    def step():
        features.grad = edges.grad = None
        lib.sparse.mm(edges, features, *reduce).backward(seed)

    return step


def forward(lib):
    edges, features = graph(lib, 12_000, 10).to_sparse_csr(), lib.rand(12_000, 64)
    return lambda: edges @ features


CASES = {
    "500,000 x 64 table, 256 ids, SGD": lambda lib: table_step(lib, "SGD", 256),
    "the same with 4,096 ids": lambda lib: table_step(lib, "SGD", 4096),
    "1,024 ids, Adagrad": lambda lib: table_step(lib, "Adagrad", 1024),
    "1,024 ids, SparseAdam": lambda lib: table_step(lib, "SparseAdam", 1024),
    "12,000 nodes, 120,000 edges, width 64, COO": lambda lib: product(lib, 12_000, 10, 64, "COO"),
    "the same in CSR": lambda lib: product(lib, 12_000, 10, 64, "CSR"),
    "the same, forward alone": forward,
    "the same, with the edges' gradients": lambda lib: product(lib, 12_000, 10, 64, "CSR", True),
    "the same, with reduce='amax'": lambda lib: product(lib, 12_000, 10, 64, "CSR", True, ["amax"]),
    "100,000 nodes, a million edges, width 20, CSR": lambda lib: product(lib, 100_000, 10, 20, "CSR"),
    "coalescing that graph": lambda lib: graph(lib, 100_000, 10).coalesce,
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*[Ss]parse")
    write = row_writer("sparse", "tapegrad, ms")
    for title, make in CASES.items():
        ours, theirs = (best_seconds(make(lib)) for lib in (tg, torch))
        write(title, f"{1e3 * ours:.3g}", f"{1e3 * theirs:.3g}", f"{theirs / ours:.1f}x")
