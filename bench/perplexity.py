"""What quantizing costs a model: its perplexity on evenly spaced windows of a text.

The last row is plain rounding, for comparison: each block of 32 is scaled so that its extreme is -8, and rounded to
-8 to 7. Only the blocks' matrices are rounded there, and the arithmetic stays float32.
"""

import argparse
import math
from pathlib import Path

import tapegrad as tg
from tapegrad import Var, models
from tapegrad.nn import functional as F

WINDOW = 512


def _perplexity(model: models.Decoder, windows: Var) -> float:
    losses = [F.cross_entropy(model(ids[None, :-1])[0], ids[1:]).item() for ids in windows]
    return math.exp(sum(losses) / len(losses))


def _rounded_plainly(model: models.Decoder) -> models.Decoder:
    for matrix in model.blocks.parameters():
        if matrix.ndim == 2:
            blocks = matrix.view(-1, 32)
            step = blocks.gather(1, blocks.abs().argmax(1, keepdim=True)) / -8
            blocks.copy_((blocks / step).nan_to_num().round().clamp(-8, 7) * step)
    return model


@tg.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--windows", type=int, default=16)
    arguments = parser.parse_args()
    model = models.from_pretrained(arguments.model)
    ids = tg.tensor(models.load_tokenizer(model).encode(arguments.text.read_text("utf-8")), dtype=tg.int64)
    windows = ids.unfold(0, WINDOW + 1, WINDOW)
    windows = windows[:: max(len(windows) // arguments.windows, 1)][: arguments.windows]
    found = {"float32": _perplexity(model, windows)}
    for quantize in ("int8", "int4"):
        found[quantize] = _perplexity(models.from_pretrained(arguments.model, quantize=quantize), windows)
    found["plain rounding to 4 bits"] = _perplexity(_rounded_plainly(model), windows)
    print("| weights | perplexity | rise |\n|---|---|---|")
    for name, perplexity in found.items():
        print(f"| {name} | {perplexity:.2f} | {perplexity / found['float32'] - 1:.1%} |")


if __name__ == "__main__":
    main()
