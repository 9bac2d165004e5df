"""Times `generate` and `finetune` on a published model against transformers and peft.

It downloads the model. Generation adds 64 greedy tokens to a prompt of 16, and the time includes the prompt. Its
limit is the rate at which this machine could read the weights once for each token. Fine-tuning is one AdamW step of
rank-8 LoRA on peft's default matrices, with 2 windows of 256 tokens: at the command's default precision, "high", or in
plain float32. Its limit is the rate at which NumPy's sgemm could do the frozen matrices' products alone. The row of
examples has as many tokens in four unequal examples, whose second halves are learnt; peft pads them to the longest.
Memory is the peak resident size.
"""

import argparse
import functools
import statistics
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from manual import row_writer
from turns import Child, Step

MODEL = "HuggingFaceTB/SmolLM2-135M"
PROMPT, NEW_TOKENS = list(range(1000, 1016)), 64
BATCH, CONTEXT, RANK = 2, 256, 8
EXAMPLE_LENGTHS = (64, 96, 144, 208)
SGEMM_SIDE = 1536
STREAMED_BYTES = 1 << 29  # far more than any cache holds
# The last word is the dtype of transformers' model, and of our weights or products; "high" and "examples" have float32.
ROWS = (
    "generate-bfloat16",
    "generate-float32",
    "finetune-float32",
    "finetune-high",
    "finetune-examples",
    "finetune-bfloat16",
)
USUAL_ROWS = ROWS[:-1]  # without bfloat16 instructions, PyTorch takes minutes for the last
_AT_HIGH = ("high", "examples")


def _our_generation(tg: ModuleType, name: str, dtype: str) -> Step:
    model = tg.models.from_pretrained(name, dtype=getattr(tg, dtype))

    def step() -> list[int]:
        return list(tg.models.generate(model, PROMPT, NEW_TOKENS, temperature=0))

    step.cost = sum(p.numel() * p.element_size() for p in model.parameters())  # bytes for a token
    return step


def _our_tuning(tg: ModuleType, name: str, dtype: str) -> Step:
    model = tg.models.add_lora(tg.models.from_pretrained(name, dtype="auto"), RANK)
    size, options = (
        model.config.vocabulary_size,
        {"precision": "high"} if dtype in _AT_HIGH else {"dtype": dtype},
    )
    data, batch = tg.randint(size, (100 * CONTEXT,)), BATCH
    if dtype == "examples":
        pairs = [
            (np.random.default_rng(n).integers(size, size=n), np.arange(n) >= n // 2) for n in EXAMPLE_LENGTHS
        ]
        data, batch = tg.models.Examples(pairs, size), len(pairs)
    recipe = tg.models.Recipe(steps=10**6, batch=batch, context=CONTEXT, validate_every=10**6, **options)
    training = tg.models.train(model, data, recipe)
    step = functools.partial(next, training)
    step.cost = 4 * model.config.matrix_elements  # for a token: a product and a sum, forward and backward
    return step


def _their_model(torch: ModuleType, name: str, dtype: str) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=getattr(torch, dtype))


def _their_generation(torch: ModuleType, name: str, dtype: str) -> Step:
    model, prompt = _their_model(torch, name, dtype), torch.tensor([PROMPT])
    return lambda: model.generate(
        prompt, min_new_tokens=NEW_TOKENS, max_new_tokens=NEW_TOKENS, do_sample=False
    )


def _their_tuning(torch: ModuleType, name: str, dtype: str) -> Step:
    import peft

    config = peft.LoraConfig(r=RANK, lora_alpha=2 * RANK, task_type="CAUSAL_LM")
    model = peft.get_peft_model(
        _their_model(torch, name, "float32" if dtype in _AT_HIGH else dtype), config
    ).train()
    trained = [p for p in model.parameters() if p.requires_grad]
    optimizer = torch.optim.AdamW(trained, 1e-4)

    def step() -> None:
        ids = torch.randint(model.config.vocab_size, (BATCH, CONTEXT))
        labels = ids
        if dtype == "examples":  # padding on the right needs no mask
            lengths, places = torch.tensor(EXAMPLE_LENGTHS)[:, None], torch.arange(max(EXAMPLE_LENGTHS))
            ids = torch.randint(model.config.vocab_size, (len(lengths), len(places)))
            labels = ids.masked_fill((places < lengths // 2) | (places >= lengths), -100)
        optimizer.zero_grad()
        model(input_ids=ids, labels=labels, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()

    return step


def _streaming(library: ModuleType, how: str) -> Step:
    values = library.ones(STREAMED_BYTES // 4)
    rows, vector = values.view(-1, 1024), library.ones(1, 1024)
    return values.sum if how == "sum" else lambda: library.nn.functional.linear(vector, rows)


_BUILDERS: dict[tuple[str, str], Callable[[ModuleType, str, str], Step]] = {
    ("tapegrad", "generate"): _our_generation,
    ("tapegrad", "finetune"): _our_tuning,
    ("torch", "generate"): _their_generation,
    ("torch", "finetune"): _their_tuning,
}


def build(library: ModuleType, spec: str) -> Step:
    if library is np:
        return functools.partial(np.matmul, *np.ones((2, SGEMM_SIDE, SGEMM_SIDE), np.float32))
    row, _, name = spec.partition(" ")
    task, _, variant = row.partition("-")
    if task == "stream":
        return _streaming(library, variant)
    return _BUILDERS[library.__name__, task](library, name, variant)


def summary(step: Step) -> int | None:
    return getattr(step, "cost", None)


def _best_seconds(library: str, *specs: str) -> float:
    times = []
    with Child(library, "language_models") as child:
        for spec in specs:
            child.build(spec)
            times += [child.turn(0.1)["seconds"] for _ in range(12)]
    return min(times)


def _limits() -> dict[str, float]:
    """On all threads: the most bytes a second that either library reads, and sgemm's operations a second."""
    reading = min(_best_seconds(library, "stream-sum", "stream-product") for library in ("tapegrad", "torch"))
    return {
        "generate": STREAMED_BYTES / reading,
        "finetune": 2 * SGEMM_SIDE**3 / _best_seconds("numpy", "sgemm"),
    }


def _row(row: str, name: str, rounds: int, limits: dict[str, float]) -> list[str]:
    task = row.partition("-")[0]
    with Child("tapegrad", "language_models") as ours, Child("torch", "language_models") as theirs:
        limit = limits[task] / ours.build(f"{row} {name}")
        theirs.build(f"{row} {name}")
        turns = [[child.turn(0.2) for child in (ours, theirs)] for _ in range(rounds)]
    tokens = NEW_TOKENS if task == "generate" else BATCH * CONTEXT
    rates = np.array([[tokens / turn["seconds"] for turn in pair] for pair in turns])
    our_rate, their_rate = np.median(rates, 0)
    our_peak, their_peak = (turn["peak"] / 1024 for turn in turns[-1])
    return [
        f"{our_rate:.0f}",
        f"{their_rate:.1f}",
        f"{statistics.median(rates[:, 0] / rates[:, 1]):.1f}x",
        f"{our_rate / limit:.0%} of {limit:.0f}",
        f"{our_peak:,.0f}",
        f"{our_peak / their_peak:.2f}x",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows", nargs="*", default=USUAL_ROWS, metavar="ROW", help=f"some of {', '.join(ROWS)}"
    )
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}")
    limits = _limits()
    bandwidth, sgemm = (limits[task] / 1e9 for task in ("generate", "finetune"))
    print(f"{arguments.model}; memory is read at {bandwidth:.1f} GB/s, and sgemm does {sgemm:.0f} GFLOP/s\n")
    write = row_writer(
        "models", "peak MiB", arguments.model == MODEL and set(arguments.rows) <= set(USUAL_ROWS)
    )
    for row in arguments.rows:
        write(f"`{row}`", *_row(row, arguments.model, arguments.rounds, limits))


if __name__ == "__main__":
    main()
