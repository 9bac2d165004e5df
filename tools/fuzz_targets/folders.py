"""The files in the folder of a model, an adapter or a run, as the `tapegrad` command reads them.

An input describes a whole folder as a JSON object, with a key for each file. A string is a file's text, and
{"shape": ..., "dtype": ...} is a tensor of ones.
"""

import contextlib
import functools
import io
import json
import math
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import safetensors.numpy

import chat_data
import tapegrad as tg
import tiny_models
import tiny_tokenizers
from tapegrad import cli, serialization

from . import trees
from .target import STORED, Target

FOLDER = Path("folder")
CHECKPOINT = "checkpoint.safetensors"
TRAIN = f"train text.txt --out {FOLDER} --resume --layers 1 --heads 1 --width 2 --context 2 --batch 1 --steps"

cli._parser = functools.cache(cli._parser)  # making it would take a third of the time


class RefusedError(Exception):
    """The command has failed with a line that says why."""


def _map_leaves(value: Any, change: Callable[[Any], Any], is_leaf: Callable[[Any], bool]) -> Any:
    if is_leaf(value):
        return change(value)
    if isinstance(value, dict):
        return {key: _map_leaves(item, change, is_leaf) for key, item in value.items()}
    return (
        [_map_leaves(item, change, is_leaf) for item in value] if isinstance(value, list | tuple) else value
    )


def _described(path: Path) -> Any:
    if path.suffix in (".safetensors", ".bin"):
        return _map_leaves(
            tg.load(path), lambda x: {"shape": x.shape, "dtype": str(x.dtype).partition(".")[2]}, tg.is_tensor
        )
    if path.suffix == ".jsonl":
        return [*map(json.loads, path.read_text().splitlines())]
    return json.loads(path.read_text()) if path.suffix == ".json" else path.read_text()


def _description(**changes: Any) -> bytes:
    """Of the folder, which it then removes. A file that is changed to None is left out."""
    files = {path.name: _described(path) for path in FOLDER.iterdir()} | changes
    shutil.rmtree(FOLDER)
    return json.dumps({name: contents for name, contents in files.items() if contents is not None}).encode()


def _tensor(described: Any) -> Any:
    with contextlib.suppress(TypeError, ValueError, AttributeError, RuntimeError, OverflowError):
        if math.prod(map(float, described["shape"])) < 1 << 20:
            return tg.ones(described["shape"], dtype=getattr(tg, described["dtype"]))
    return described


def _write(path: Path, contents: Any) -> None:
    if isinstance(contents, str):
        path.write_text(contents, errors="surrogatepass")
    elif path.suffix == ".jsonl" and isinstance(contents, list):
        chat_data.write_lines(path, contents)
    elif path.suffix not in (".safetensors", ".bin"):
        path.write_text(json.dumps(contents))
    else:
        value = _map_leaves(
            contents, _tensor, lambda x: isinstance(x, dict) and x.keys() == {"shape", "dtype"}
        )
        if path.suffix == ".bin":
            serialization.save_for_pytorch(value, path)
        elif path.name == CHECKPOINT:
            tg.save(value, path)
        else:
            with contextlib.suppress(TypeError, AttributeError):
                safetensors.numpy.save_file({name: x.numpy() for name, x in value.items()}, path)


def _command(words: str) -> None:
    said = io.StringIO()
    with (
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"the fox"))),
        contextlib.redirect_stdout(said),
        contextlib.redirect_stderr(said),
    ):
        if cli.main(words.split()):
            raise RefusedError(said.getvalue())


def _run_on(words: str, data: bytes) -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    for name, contents in trees.parsed(data).items():
        _write(FOLDER / Path(name).name, contents)
    _command(words)


def _configs() -> Iterator[bytes]:
    llama3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    options: dict[str, Any] = {
        "llama": {"rope_scaling": llama3},
        "mistral": {"rope_parameters": {"rope_type": "linear", "factor": 2.0}, "sliding_window": 4},
        "qwen2": {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 1},
        "qwen3": {"layer_types": ["full_attention"] * tiny_models.LAYERS},
    }
    for family in tiny_models.CONFIGS:
        tiny_models.write(FOLDER, family, **options.get(family, {}))
        yield _description()
    shutil.copytree(STORED / "run-1", FOLDER)
    yield _description()


def _generation_configs() -> Iterator[bytes]:
    settings = {
        "do_sample": True,
        "temperature": 0.7,
        "top_k": 5,
        "top_p": 0.9,
        "min_p": 0.1,
        "eos_token_id": [0],
    }
    settings |= {
        "repetition_penalty": 1.1,
        "no_repeat_ngram_size": 2,
        "stop_strings": ["a"],
        "suppress_tokens": [1],
    }
    tiny_models.write(FOLDER, "llama")
    yield _description(**{"generation_config.json": settings})


def _weights() -> Iterator[bytes]:
    for name in ("model.safetensors", "pytorch_model.bin"):
        for is_split in (False, True):
            tiny_models.write(FOLDER, "gpt2")
            tensors, files = _described(FOLDER / "model.safetensors"), {"model.safetensors": None}
            places = {key: f"{len(key) % 2}-{name}" if is_split else name for key in tensors}
            for shard in set(places.values()):
                files[shard] = {key: tensors[key] for key in tensors if places[key] == shard}
            yield _description(
                **files, **{f"{name}.index.json": {"weight_map": places} if is_split else None}
            )


def _adapters() -> Iterator[bytes]:
    shutil.copytree(STORED / "run-1", "run-1", dirs_exist_ok=True)
    shutil.copytree(STORED / "adapter-1", FOLDER)
    tiny_models.edit_json(FOLDER / "adapter_config.json", base_model_name_or_path="./run-1", use_rslora=True)
    yield _description()


def _tokenizers() -> Iterator[bytes]:
    for name in tiny_tokenizers.CASES:
        tiny_tokenizers.write_case(FOLDER, name)
        yield _description()


def _templates() -> Iterator[bytes]:
    for name, source in chat_data.TEMPLATES.items():
        chat_data.write_model(FOLDER, name)
        yield _description(**{"chat_template.jinja": source if name == "thinking" else None})


def _runs() -> Iterator[bytes]:
    """One that has finished, and so has dropped its training state, and one that has not."""
    Path("text.txt").write_text("abcd" * 10)
    _command(f"{TRAIN} 1")
    yield _description()
    with mock.patch("tapegrad.cli._course.Course._record", return_value=2), contextlib.suppress(RefusedError):
        _command(f"{TRAIN} 2")  # as if Ctrl-C came in the first step
    yield _description(**{"metrics.jsonl": [{"step": 1, "train_loss": 1.0, "val_loss": 1.0}]})


def _target(seeds: Callable[[], Iterator[bytes]], files: str, words: str = "") -> Target:
    def fresh_seeds() -> list[bytes]:
        shutil.rmtree(FOLDER, ignore_errors=True)
        return list(seeds())

    read = functools.partial(_run_on, words or f"generate {FOLDER} --prompt abc --tokens 2")
    return Target(read, (RefusedError,), fresh_seeds, "tapegrad/(models|cli)/", 50_000, files)


TARGETS = {
    "config": _target(_configs, "^config"),
    "generation": _target(_generation_configs, "generation"),
    "weights": _target(_weights, "model"),
    "adapter": _target(_adapters, "adapter"),
    "tokenizer": _target(_tokenizers, "token|vocab|merges"),
    "template": _target(_templates, "tokenizer_config|jinja", f"chat {FOLDER} --tokens 2"),
    "run": _target(_runs, "checkpoint|metrics", f"{TRAIN} 2"),
}
