"""Models as a folder in transformers' format."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

import tapegrad as tg
from tapegrad import Var

from . import _adapters, _families, _files, _hub, _lora, _runs
from ._config import DecoderConfig
from ._decoder import Decoder, Origin
from ._families import Place
from ._files import CONFIG_FILE, WEIGHTS_FILE, ModelError, StoredTensor
from ._tokenizers import TOKENIZER_FILES, CharacterTokenizer, SubwordTokenizer, Tokenizer

Source = str | os.PathLike[str]

_SMALL_FILES = (CONFIG_FILE, _adapters.CONFIG_FILE, *TOKENIZER_FILES)
# For each format: the one file, and the pattern of its shards.
_WEIGHT_FILES = {WEIGHTS_FILE: "model-*.safetensors", "pytorch_model.bin": "pytorch_model-*.bin"}
_DTYPES = (tg.float32, tg.bfloat16, tg.float16, tg.float64)


def _is_adapter(folder: Path) -> bool:
    return (folder / _adapters.CONFIG_FILE).exists()


def _locate_base(name: str, adapter: Path) -> Origin:
    origin = _hub.locate(name, _SMALL_FILES)
    if not (origin.folder / CONFIG_FILE).exists():
        raise ModelError(
            f"the adapter in {adapter} belongs on {name}, which holds no {CONFIG_FILE}; "
            f"if that model has moved, change base_model_name_or_path in {_adapters.CONFIG_FILE}"
        )
    return origin


def _open_shards(index: Path) -> dict[str, StoredTensor]:
    with _files.loading(index):
        names = sorted(set(_files.read_json(index)["weight_map"].values()))
        if strays := [name for name in names if Path(name).name != name]:
            raise ValueError(f"the shard {strays[0]} is not in its folder")
    return {key: tensor for name in names for key, tensor in _files.open_weights(index.parent / name).items()}


def _open_weights(origin: Origin) -> dict[str, StoredTensor]:
    for name, shards in _WEIGHT_FILES.items():
        index = f"{name}.index.json"
        folder = _hub.locate(origin.name, [name, index, shards]).folder
        if (folder / name).exists():
            return _files.open_weights(folder / name)
        if (folder / index).exists():
            return _open_shards(folder / index)
    raise ModelError(f"cannot load {origin.name}: it has no {' or '.join(_WEIGHT_FILES)}, whole or in shards")


def _with_standard_names(
    stored: Mapping[str, StoredTensor], config: DecoderConfig
) -> tuple[dict[str, StoredTensor], DecoderConfig]:
    """Files differ in the prefix, in what else they hold, and in which names of a tied matrix they keep."""
    start, head = _families.prefix(config), f"{_families.HEAD}.weight"
    named = {
        name if name.startswith(_families.HEAD) else start + name.removeprefix(start): tensor
        for name, tensor in stored.items()
        if not name.endswith(_families.DERIVED_TENSORS)
    }
    if config.tied_head and head in named:
        tokens = named.setdefault(f"{next(_families.places(config)).name}.weight", named[head])
        if tokens is not named[head] and not tokens.read().double().equal(named[head].read().double()):
            return named, dataclasses.replace(config, tied_head=False)
        del named[head]
    return named, config


def _view(tensor: Var, place: Place) -> Var:
    return tensor[place.rows].T if place.is_transposed and tensor.ndim == 2 else tensor[place.rows]


def _published_tensors(model: Decoder) -> dict[str, Var]:
    """Views of the parameters, with their published names and layouts."""
    return {
        f"{place.name}.{kind}": _view(parameter.detach(), place)
        for place in _families.places(model.config)
        for kind, parameter in model.get_submodule(place.path).named_parameters(recurse=False)
    }


def _stored_dtype(stored: Mapping[str, StoredTensor]) -> tg.dtype:
    """The narrowest dtype that holds every matrix exactly."""
    dtypes = [
        tensor.dtype for tensor in stored.values() if len(tensor.shape) == 2 and tensor.dtype is not None
    ]
    return functools.reduce(tg.promote_types, dtypes) if dtypes else tg.float32


def _check_size(
    origin: Origin, config: DecoderConfig, stored: Mapping[str, StoredTensor], dtype: tg.dtype
) -> None:
    """The system would grant too much memory, also for a wrong size in a config, and then kill the process."""
    present = sum(tg.Size(tensor.shape).numel() for tensor in stored.values())
    if config.matrix_elements > 4 * present + (1 << 24):
        raise ModelError(
            f"cannot load {origin.name}: its config describes {config.matrix_elements:,} weights, "
            f"and its files hold {present:,}"
        )
    needed = config.matrix_elements * dtype.itemsize
    memory = tg.available_memory()
    if needed > memory and tg.get_default_device().type == "cpu":
        raise MemoryError(
            f"{origin.name} needs {needed / 1e9:,.1f} GB of memory in {dtype}, and there are {memory / 1e9:.1f}"
        )


def _load_base(origin: Origin, dtype: tg.dtype | None, dropout: float) -> Decoder:
    published = _files.read_json(origin.folder / CONFIG_FILE)
    is_run = _runs.is_run(published)
    with _files.loading(origin.folder / CONFIG_FILE):
        config = _runs.parse_config(published)[0] if is_run else _families.decoder_config(published)
    stored = _open_weights(origin)
    if not is_run:
        stored, config = _with_standard_names(stored, config)
    dtype = dtype or _stored_dtype(stored)
    _check_size(origin, config, stored, dtype)
    config = dataclasses.replace(config, dropout=dropout)
    model = Decoder(config, dtype=dtype, initialize=False)
    _files.fill(origin.folder, stored, model.state_dict() if is_run else _published_tensors(model))
    model.origin = origin
    return model


def from_pretrained(
    name_or_folder: Source,
    *,
    dtype: tg.dtype | Literal["auto"] = tg.float32,
    dropout: float = 0.0,
    device: str | int | tg.device | None = None,
) -> Decoder:
    """A GPT-2 or Llama model in eval mode, from a folder or the Hugging Face hub.

    The folder may also hold a LoRA adapter, which names its base model, or a run of `tapegrad train`.
    `dtype` is how the matrices are kept in memory; "auto" keeps them as the files have them. The logits are
    float32 for all but float64. `dropout` applies in training, in place of the config's rates. The weights go
    straight to `device`, or to the default one.
    """
    if dtype != "auto" and dtype not in _DTYPES:
        raise TypeError(f"from_pretrained: the dtype must be a floating one or 'auto', not {dtype!r}")
    with tg.get_default_device() if device is None else tg.device(device):
        return _load(name_or_folder, None if dtype == "auto" else dtype, dropout)


def _load(name_or_folder: Source, kept: tg.dtype | None, dropout: float) -> Decoder:
    origin = _hub.locate(name_or_folder, [*_SMALL_FILES, *_adapters.WEIGHTS_FILES])
    if not _is_adapter(origin.folder):
        return _load_base(origin, kept, dropout).eval()
    name = _adapters.base_name(origin.folder)
    is_beside = (origin.folder / CONFIG_FILE).exists()
    model = _load_base(origin if is_beside else _locate_base(name, origin.folder), kept, dropout)
    _adapters.load_adapter(model, origin.folder)
    return model.eval()


def load_run(folder: Source) -> tuple[Decoder, CharacterTokenizer]:
    """What `save_run` wrote, with the model in eval mode."""
    origin = _hub.locate(Path(folder), ())
    with _files.loading(origin.folder / CONFIG_FILE):
        config, tokenizer = _runs.parse_config(_files.read_json(origin.folder / CONFIG_FILE))
    return _load_base(origin, tg.get_default_dtype(), config.dropout).eval(), tokenizer


def load_tokenizer(name_or_folder: Source) -> Tokenizer:
    """The tokenizer that belongs to what `from_pretrained` loads. A published one needs the `hub` extra."""
    folder = _hub.locate(name_or_folder, _SMALL_FILES).folder
    if _is_adapter(folder) and not (folder / CONFIG_FILE).exists():
        folder = _locate_base(_adapters.base_name(folder), folder).folder
    published = _files.read_json(folder / CONFIG_FILE)
    if not _runs.is_run(published):
        return SubwordTokenizer(folder)
    with _files.loading(folder / CONFIG_FILE):
        return _runs.parse_config(published)[1]


def save_pretrained(model: Decoder, folder: Source) -> None:
    """Writes a model that `from_pretrained` loaded as a folder of the same kind, with its tokenizer's files.

    Adapters are merged into the written weights. These are float32, since 16 bits would round most of an update away.
    """
    if model.origin is None:
        raise ValueError(
            "save_pretrained: the model did not come from from_pretrained; save_run writes any other"
        )
    source, target = model.origin.folder, Path(folder)
    published = _files.read_json(source / CONFIG_FILE)
    target.mkdir(parents=True, exist_ok=True)
    if _runs.is_run(published):
        _runs.write_weights(target, model)
    else:
        updates = _lora.updates(model)

        def change(place: Place) -> Callable[[], Var]:
            return lambda: _view(updates[place.path].matrix(), place)

        changes = {f"{p.name}.weight": change(p) for p in _families.places(model.config) if p.path in updates}
        _files.write_weights(target / WEIGHTS_FILE, "tapegrad-model", _published_tensors(model), changes)
        for name in filter(lambda name: (source / name).exists(), TOKENIZER_FILES):
            with _files.write_atomically(target / name) as file:
                file.write((source / name).read_bytes())
        published |= dict.fromkeys(["dtype", "torch_dtype"], "float32")
        published["tie_word_embeddings"] = model.config.tied_head
        published["architectures"] = _families.ARCHITECTURES[published["model_type"]][:1]
    _files.write_json(target / CONFIG_FILE, published)
