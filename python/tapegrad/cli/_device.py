"""The --device flag, and --quantize, which is for the CPU."""

import argparse
import os
import re
from typing import Any

import tapegrad as tg
from tapegrad import distributed

from . import _flags


def _named(text: str) -> tg.device:
    if not re.fullmatch(r"cpu|cuda(:[0-9]{1,4})?", text):
        raise argparse.ArgumentTypeError(f"expected cpu, cuda or cuda:N, not {text!r}")
    return tg.device(text)


def add_flag(parser: argparse.ArgumentParser) -> None:
    _flags.add(parser, "--device", _named, "cpu", "cpu, cuda or cuda:N")


def add_quantize_flag(parser: argparse.ArgumentParser) -> None:
    meaning = "hold the model's matrices in 8 or 4 bits (default: as an adapter was trained, or none)"
    _flags.add(parser, "--quantize", ["int8", "int4", "none"], None, meaning)


def quantization(arguments: argparse.Namespace) -> Any:
    """What `from_pretrained` takes."""
    if arguments.quantize in ("int8", "int4") and arguments.device.type != "cpu":
        raise _flags.CommandError(f"--quantize is for the CPU; leave it out with --device {arguments.device}")
    return {None: "auto", "none": None}.get(arguments.quantize, arguments.quantize)


def start(device: tg.device) -> None:
    """Starts the GPU, if that is what it names. Without an index, the ranks on a host take its GPUs in turn."""
    if device.type == "cpu":
        return
    try:
        is_spread = device.index is None and distributed.is_initialized() and tg.cuda.is_available()
        tg.cuda.set_device(int(os.environ["LOCAL_RANK"]) % tg.cuda.device_count() if is_spread else device)
        tg.cuda.init()
    except RuntimeError as error:
        raise _flags.CommandError(f"--device {device}: {str(error).removeprefix('cuda: ')}") from error


def describe_gpu() -> str:
    if reason := tg.cuda.why_unavailable():
        return f"none ({reason.removeprefix('cuda: ')})"
    gpu = tg.cuda.get_device_properties()
    return f"{gpu.name}, compute capability {gpu.major}.{gpu.minor}, {gpu.total_memory / 2**30:.0f} GiB"
