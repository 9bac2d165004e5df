"""tapegrad finetune"""

import argparse
import functools
import math
import time
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tapegrad as tg
from tapegrad import models

from . import _course, _data, _device, _flags, _progress, _ranks, _setup
from ._flags import CommandError
from ._folder import RunFolder
from ._replacing import MERGED_FOLDER

STEPS, BATCH, RANK = 200, 2, 8
CONTEXT, SHORTEST_CONTEXT = 256, 8
LORA_RATE, FULL_RATE = 1e-3, 5e-5
VALIDATION_TOKENS = 4096
_LORA_FLAGS = ("rank", "alpha", "targets")


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag, switch = functools.partial(_flags.add, parser), functools.partial(_flags.add_switch, parser)
    _flags.add_model(parser)
    parser.add_argument("text", nargs="+", metavar="TEXT", help=_data.HELP)
    parser.add_argument(
        "--validation",
        action="append",
        metavar="DATA",
        help="measure the loss on this, and hold nothing out; may be repeated",
    )
    _data.add_flags(parser)
    _setup.add_flags(parser, steps=STEPS, batch=BATCH)
    switch("--full", "train all the weights, instead of LoRA adapters")
    flag("--rank --lora-rank", _flags.positive_integer, None, f"the adapters' rank (default: {RANK})")
    flag(
        "--alpha --lora-alpha",
        _flags.positive_number,
        None,
        "updates are scaled by alpha / rank (default: twice the rank)",
    )
    flag(
        "--targets",
        str,
        None,
        "the matrices to adapt, with commas between, or all (default: q_proj,v_proj or c_attn)",
    )
    _device.add_quantize_flag(parser)
    switch("--no-merge", f"write only the adapter, without the whole model in DIR/{MERGED_FOLDER}")
    flag(
        "--context",
        _flags.positive_integer,
        None,
        f"tokens in a window (default: {CONTEXT}), or the most in an example "
        f"(default: {_data.EXAMPLE_CONTEXT}), as far as they fit",
    )
    flag(
        "--lr",
        _flags.positive_number,
        None,
        f"the peak learning rate (default: {LORA_RATE}, or {FULL_RATE} with --full)",
    )
    flag("--warmup", _flags.count, None, "steps until the peak (default: a tenth of the run)")
    flag(
        "--validate-every",
        _flags.positive_integer,
        None,
        "steps between held-out losses (default: an eighth of the run)",
    )


def _fill_defaults(arguments: argparse.Namespace) -> None:
    for name in (*_LORA_FLAGS, "no_merge", "quantize"):
        if arguments.full and getattr(arguments, name) not in (None, False, "none"):
            raise CommandError(f"--{name.replace('_', '-')} is for adapters, and --full trains none")
    arguments.lr = arguments.lr or (FULL_RATE if arguments.full else LORA_RATE)
    arguments.validate_every = arguments.validate_every or math.ceil(arguments.steps / _setup.VALIDATIONS)


def _load(arguments: argparse.Namespace) -> models.Decoder:
    """Frozen weights stay as narrow as their files have them."""
    model = models.from_pretrained(
        arguments.model,
        dtype=tg.float32 if arguments.full else "auto",
        dropout=arguments.dropout,
        quantize=_device.quantization(arguments),
    )
    arguments.quantize = model.quantize  # which a resumed run must repeat, however it was chosen
    if model.quantize and arguments.device.type != "cpu":
        raise CommandError(
            f"{arguments.model} was trained on {model.quantize}, which is for the CPU; pass --quantize none"
        )
    if _has_adapters(model):
        for name in filter(vars(arguments).get, ("full", *_LORA_FLAGS)):
            raise CommandError(
                f"{arguments.model} is an adapter, and goes on in its own shape; "
                f"leave out --{name}, or name a whole model, such as its {MERGED_FOLDER} folder"
            )
    return model


def _has_adapters(model: models.Decoder) -> bool:
    return not all(parameter.requires_grad for parameter in model.parameters())


def _checksum(model: models.Decoder) -> int:
    total = 0
    for tensor in model.state_dict().values():
        total = zlib.crc32(tensor.view(tg.uint8).numpy().data, total)
    return total


def _add_adapters(model: models.Decoder, arguments: argparse.Namespace) -> None:
    arguments.rank = arguments.rank or RANK
    arguments.alpha = arguments.alpha or 2.0 * arguments.rank
    if arguments.rank > model.config.width:
        raise CommandError(f"--rank {arguments.rank} is more than the model's width of {model.config.width}")
    targets = arguments.targets and arguments.targets.replace(",", " ").split()
    try:
        models.add_lora(model, arguments.rank, alpha=arguments.alpha, targets=targets)
    except ValueError as error:
        raise CommandError(str(error).replace("add_lora", "--targets")) from error


def _write_model(model: models.Decoder, arguments: argparse.Namespace, path: Path, is_final: bool) -> None:
    if arguments.full:
        models.save_pretrained(model, path)
        return
    models.save_adapter(model, path)
    if is_final and not arguments.no_merge:
        models.save_pretrained(model, path / MERGED_FOLDER)
        return
    for stale in models.saved_files(path / MERGED_FOLDER):  # from before the run was extended
        stale.unlink()


def run(arguments: argparse.Namespace) -> None:
    _ranks.join()
    out = Path(arguments.out).resolve()
    if Path(arguments.model).expanduser().resolve() in (out, out / MERGED_FOLDER):
        raise CommandError(f"--out {arguments.out} holds the model itself; choose another folder")
    _fill_defaults(arguments)
    with _setup.prepared(
        arguments, has_tokenizer=True, merges=not (arguments.full or arguments.no_merge)
    ) as folder:
        _run(arguments, folder)


def _recipe(arguments: argparse.Namespace, earlier: Mapping[str, Any], checksum: int) -> models.Recipe:
    if arguments.warmup is None:  # a run that is extended keeps its warm-up
        is_resumed = earlier.get("command") == "finetune" and earlier["--steps"] <= arguments.steps
        arguments.warmup = earlier["--warmup"] if is_resumed else arguments.steps // 10
    # The first release held out a tenth of any text, and noted only the text's checksum.
    is_old = earlier.get("command") == "finetune" and earlier["text"] == checksum
    return _setup.recipe(
        arguments, weight_decay=0.0, validation_tokens=VALIDATION_TOKENS, holds_out_tenth=is_old
    )


def _summary(training: models.Training) -> str:
    data, recipe = training.corpus, training.recipe
    trained = sum(parameter.numel() for parameter in training.model.parameters() if parameter.requires_grad)
    if isinstance(data, models.Corpus):
        what = f"{len(data):,} tokens, in windows of {recipe.context}"
    else:
        passes = recipe.steps * recipe.batch * recipe.accumulate / (len(data) - training.held_out)
        what = f"{len(data):,} examples with {sum(data.answer_lengths):,} tokens of answers, in {passes:,.2f} passes"
    return f"Training {trained:,} parameters on {what}; {training.held_out or 'none'} held out."


def _run(arguments: argparse.Namespace, folder: RunFolder) -> None:
    files = _data.Files(arguments.text, arguments)
    validation_files = _data.Files(arguments.validation, arguments) if arguments.validation else None
    model = _ranks.keep(lambda: _load(arguments))
    encoder = _ranks.keep(lambda: _data.Encoder(model, files, arguments))
    checksum = _checksum(model)
    tg.manual_seed(arguments.seed)
    if arguments.full:
        _setup.check_memory(
            model.config.matrix_elements, arguments.device, "; leave out --full to train adapters"
        )
    elif not _has_adapters(model):
        _add_adapters(model, arguments)
    model.to(arguments.device)
    corpus = encoder.encode(files, arguments.context)
    validation = encoder.encode(validation_files, arguments.context) if validation_files else None
    if encoder.has_examples:
        arguments.context = encoder.context(arguments.context)
    else:
        longest = models.Training.longest_context(len(corpus)) if validation is None else len(corpus) - 1
        arguments.context = arguments.context or min(
            CONTEXT, model.config.context, max(longest, SHORTEST_CONTEXT)
        )

    recipe = _recipe(arguments, _ranks.first(folder.earlier_settings), corpus.checksum)
    training = models.train(model, corpus, recipe, validation=validation)
    checksums: dict[str, object] = {
        "model": checksum,
        "validation text": None if validation is None else validation.checksum,
    }
    if not recipe.holds_out_tenth:
        checksums["text"] = f"{corpus.checksum} less {training.held_out}"
    course = _course.Course(
        arguments=arguments,
        folder=folder,
        training=training,
        write_model=functools.partial(_write_model, model, arguments),
        title=f"Fine-tuning {Path(arguments.model).resolve().name}",
        measures_start=True,
    )
    if not course.begin("finetune", ("full", "quantize", *_LORA_FLAGS), checksums):
        return
    _progress.say(_summary(training))
    start = time.perf_counter()
    course.run()
    if not _ranks.is_first():
        return
    losses, seconds = course.held_out_losses(), time.perf_counter() - start
    merged = (
        "" if arguments.full or arguments.no_merge else f", and merged into {folder.path / MERGED_FOLDER}"
    )
    kind = "Held-out" if training.held_out or validation is not None else "Training"
    print(
        f"{kind} loss {losses[0]:.3f} before and {losses[-1]:.3f} after {seconds:.0f} s. Saved to {folder.path}{merged}."
    )
