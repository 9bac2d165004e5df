"""Times jobs of other people's libraries, unmodified, on tapegrad and on PyTorch.

    libraries.py                     every job
    libraries.py bert generate       some of them
    libraries.py encode:sentences=8  a job at another size

"step" is the median time of one call. "start" is the time from starting Python to the first call's result, with the
imports and the loading of the model. The first results must agree. The models come from the Hugging Face hub; once they
are in its cache, set HF_HUB_OFFLINE=1 to keep the network out of the starts.
"""

import argparse
import io
import math
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from types import ModuleType
from typing import Any

import numpy as np

from manual import print_row, row_writer, times
from turns import Child, Step

SIDES = ("tapegrad", "torch")
TURN_SECONDS = 0.2
TEXT = "the river runs past an old mill where children used to play before the town grew and the roads came"


def _training(torch: Any, model: Any, loss_of: Step) -> Step:
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=2e-5)

    def step() -> float:
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        optimizer.step()
        return float(loss.detach())

    return step


def bert(torch: Any, rng: np.random.Generator, batch: int = 8, tokens: int = 64) -> Step:
    """Fine-tunes all of a 6-layer BERT as a classifier, with dropout, on padded rows."""
    from transformers import AutoModelForSequenceClassification

    model = AutoModelForSequenceClassification.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    torch.nn.init.zeros_(model.classifier.weight)  # so the first loss does not depend on the dropout's draws
    ids = torch.tensor(rng.integers(1000, 20000, (batch, tokens)))
    mask = torch.tensor(np.arange(tokens) < rng.integers(tokens // 2, tokens + 1, (batch, 1))).long()
    labels = torch.tensor(rng.integers(0, 2, batch))
    return _training(torch, model, lambda: model(ids, attention_mask=mask, labels=labels).loss)


def encode(torch: Any, rng: np.random.Generator, sentences: int = 64) -> Step:
    """Embeds sentences of 5 to 30 words."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    texts = [" ".join(rng.choice(TEXT.split(), rng.integers(5, 31))) for _ in range(sentences)]
    return lambda: float(np.abs(model.encode(texts)).sum())


def generate(torch: Any, rng: np.random.Generator, tokens: int = 16, bits: int = 32) -> Step:
    """Continues a prompt greedily with SmolLM2-135M."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = AutoModelForCausalLM.from_pretrained(name, dtype={16: torch.bfloat16, 32: torch.float32}[bits])
    prompt = AutoTokenizer.from_pretrained(name)("1, 2, 3, 4, 5, 6, 7,", return_tensors="pt")
    lengths = {"min_new_tokens": tokens, "max_new_tokens": tokens}
    return lambda: float(model.generate(**prompt, **lengths, do_sample=False).sum())


def resnet(torch: Any, rng: np.random.Generator, batch: int = 8, side: int = 128) -> Step:
    """Fine-tunes timm's ResNet-18."""
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    images = torch.tensor(rng.standard_normal((batch, 3, side, side), np.float32))
    labels = torch.tensor(rng.integers(0, 1000, batch))
    return _training(torch, model, lambda: torch.nn.functional.cross_entropy(model(images), labels))


def pipeline(torch: Any, rng: np.random.Generator, batch: int = 16, side: int = 224) -> Step:
    """Decodes JPEG files of 500 x 375, and crops, resizes, flips, recolours, normalizes and stacks them as tensors."""
    from PIL import Image
    from torchvision.io import decode_image
    from torchvision.transforms import v2

    files = []
    for _ in range(batch):
        file = io.BytesIO()
        Image.fromarray(rng.integers(0, 256, (47, 63, 3), np.uint8)).resize((500, 375)).save(file, "JPEG")
        files.append(torch.tensor(np.frombuffer(file.getvalue(), np.uint8)))
    # Each random range is narrow, so that both sides do the same work.
    transform = v2.Compose(
        [
            decode_image,
            v2.RandomResizedCrop(side, scale=(0.6, 0.6), ratio=(1.2, 1.2)),
            v2.RandomHorizontalFlip(1),
            v2.ColorJitter(brightness=(1.1, 1.1), contrast=(0.9, 0.9), saturation=(1.1, 1.1)),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    return lambda: float(torch.utils.data.default_collate([transform(file) for file in files]).std())


def regions(torch: Any, rng: np.random.Generator, count: int = 300, classes: int = 10) -> Step:
    """Pools boxes of a 38 x 50 map into 7 x 7 bins with both position-sensitive ops, forwards and backwards."""
    from torchvision import ops

    scores = torch.tensor(rng.standard_normal((1, 49 * classes, 38, 50), np.float32), requires_grad=True)
    corners = rng.uniform(0, 30, (count, 2))
    boxes = [torch.tensor(np.hstack([corners, corners + rng.uniform(4, 25, (count, 2))])).float()]

    def step() -> float:
        loss = (
            (ops.ps_roi_align(scores, boxes, 7, sampling_ratio=2) + ops.ps_roi_pool(scores, boxes, 7))
            .square()
            .mean()
        )
        torch.autograd.grad(loss, scores)
        return float(loss.detach())

    return step


JOBS: dict[str, Callable[..., Step]] = {
    job.__name__: job for job in (bert, encode, generate, resnet, pipeline, regions)
}


def build(library: ModuleType, spec: str) -> Step:
    if library.__name__ == "tapegrad":
        library.compat.install()
    import torch

    name, _, sizes = spec.partition(":")
    options = {key: int(value) for key, value in (size.split("=") for size in sizes.split(",") if size)}
    return JOBS[name](torch, np.random.default_rng(0), **options)


def summary(step: Step) -> Any:
    return step()


def _start(stack: ExitStack, library: str, spec: str) -> tuple[Child, float, float]:
    """A process that has done the job once, its result, and the seconds that this took."""
    began = time.perf_counter()
    child = stack.enter_context(Child(library, "libraries", TRANSFORMERS_VERBOSITY="error", TQDM_DISABLE="1"))
    return child, child.build(spec), time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("specs", nargs="*", default=list(JOBS))
    parser.add_argument("--rounds", type=int, default=7, help="turns that each side takes at the step")
    parser.add_argument(
        "--starts", type=int, default=2, help="starts of each side, of which the fastest counts"
    )
    arguments = parser.parse_args()
    write = row_writer("scripts", "step, ms", set(arguments.specs) <= JOBS.keys())
    print_row("job", "step, ms", "PyTorch", "speed", "start, s", "PyTorch", "speed")
    for spec in arguments.specs:
        starts = []
        for _ in range(arguments.starts - 1):
            with ExitStack() as stack:
                starts.append([_start(stack, library, spec)[2] for library in SIDES])
        with ExitStack() as stack:
            children, results, seconds = zip(
                *(_start(stack, library, spec) for library in SIDES), strict=True
            )
            if not math.isclose(*results, rel_tol=5e-3):
                sys.exit(f"{spec}: the first results differ: {results}")
            turns = [
                [child.turn(TURN_SECONDS)["seconds"] for child in children] for _ in range(arguments.rounds)
            ]
        step, peer_step = np.median(turns, 0) * 1e3
        start, peer_start = np.min([*starts, seconds], 0)
        speed = statistics.median(theirs / ours for ours, theirs in turns)
        steps = f"{step:.1f}", f"{peer_step:.1f}", times(speed)
        write(f"`{spec}`", *steps, f"{start:.1f}", f"{peer_start:.1f}", times(peer_start / start))


if __name__ == "__main__":
    main()
