"""Models as a folder in transformers' format."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

import tapegrad as tg
from tapegrad import Var

from . import _files, _hub, _quantized, _saved, _weights
from ._config import DecoderConfig
from ._decoder import QUANTIZATIONS, Decoder
from ._files import ADAPTER_CONFIG_FILE, CONFIG_FILE, GENERATION_FILE, WEIGHTS_FILE, ModelError
from ._hub import Origin
from ._weights import StoredTensor
from .families import _families
from .families._common import Place
from .text import _tokenizer_files
from .text._tokenizers import CharacterTokenizer, SubwordTokenizer, Tokenizer
from .training import _adapters, _lora, _runs

Source = str | os.PathLike[str]

_WEIGHT_FILES = (WEIGHTS_FILE, "pytorch_model.bin")
_DTYPES = (tg.float32, tg.bfloat16, tg.float16, tg.float64)


def _find_weights(origin: Origin) -> Path | None:
    """The one file, or the index of the shards."""
    config = _hub.config_of(origin)
    if (named := config.json().get("transformers_weights")) is not None:
        if not (
            isinstance(named, str) and Path(named).name == named and (found := _hub.fetch(origin, [named]))
        ):
            raise ModelError(
                f"cannot load {config.path}: transformers_weights = {named!r} is no file in its folder"
            )
        return found[0]
    for name in _WEIGHT_FILES:
        if found := _hub.fetch(origin, [name, f"{name}.index.json"]):
            return found[0]
    return None


def _locate(name_or_folder: Source) -> tuple[Origin, Origin | None]:
    """The base model, and the adapter if that is what the name gives. An adapter's tokenizer comes before its base's."""
    origin = _hub.locate(name_or_folder)
    if ADAPTER_CONFIG_FILE not in origin.files:
        return origin, None
    name, revision = _adapters.base_of(origin)
    if CONFIG_FILE in origin.files and _find_weights(origin):
        return origin, origin
    with _files.loading(origin.folder / ADAPTER_CONFIG_FILE):  # the name may be no valid path
        base = _hub.locate(name, revision)
    if CONFIG_FILE not in base.files:
        raise ModelError(
            f"the adapter in {origin.folder} belongs on {name}, which holds no {CONFIG_FILE}; "
            f"if that model has moved, change base_model_name_or_path in {ADAPTER_CONFIG_FILE}"
        )
    own = {name: file for name, file in origin.files.items() if _files.is_of_tokenizer(name)}
    is_whole = _tokenizer_files.has_vocabulary(own)
    kept = {
        name: file
        for name, file in base.files.items()
        if not is_whole or name in (CONFIG_FILE, GENERATION_FILE)
    }
    return dataclasses.replace(base, files=kept | own, adapter_files=tuple(own)), origin


def _with_standard_names(
    stored: Mapping[str, StoredTensor], config: DecoderConfig
) -> tuple[dict[str, StoredTensor], DecoderConfig]:
    """Files differ in the prefix, in what else they hold, and in which names of a tied matrix they keep."""
    start, head = _families.family_of(config).prefix, f"{_families.HEAD}.weight"
    named = _weights.renamed(
        {name: tensor for name, tensor in stored.items() if not name.endswith(_families.DERIVED_TENSORS)},
        lambda name: name if name.startswith(_families.HEAD) else start + name.removeprefix(start),
    )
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
    tensors = _quantized.float_tensors(model)
    return {
        f"{place.name}.{kind}": _view(tensors[name], place)
        for place in _families.places(model.config)
        for kind in ("weight", "bias")
        if (name := f"{place.path}.{kind}") in tensors
    }


def _stored_dtype(stored: Mapping[str, StoredTensor]) -> tg.dtype:
    """The narrowest dtype that holds every matrix exactly."""
    dtypes = [
        tensor.dtype for tensor in stored.values() if len(tensor.shape) == 2 and tensor.dtype is not None
    ]
    return functools.reduce(tg.promote_types, dtypes) if dtypes else tg.float32


def _check_size(
    origin: Origin,
    config: DecoderConfig,
    stored: Mapping[str, StoredTensor],
    dtype: tg.dtype,
    quantize: str | None,
) -> None:
    """The system would grant too much memory, also for a wrong size in a config, and then kill the process."""
    present = sum(tg.Size(tensor.shape).numel() for tensor in stored.values())
    if config.matrix_elements > 4 * present + (1 << 24):
        raise ModelError(
            f"cannot load {origin.name}: its config describes {config.matrix_elements:,} weights, "
            f"and its files hold {present:,}"
        )
    if config.layers > max(len(stored), 100):
        raise ModelError(
            f"cannot load {origin.name}: its config describes {config.layers:,} layers, "
            f"and its files hold {len(stored):,} tensors"
        )
    needed = config.matrix_elements * (
        dtype.itemsize if quantize is None else (QUANTIZATIONS[quantize][0] + 0.5) / 8
    )
    memory = tg.available_memory()
    if needed > memory and tg.get_default_device().type == "cpu":
        raise MemoryError(
            f"{origin.name} needs {needed / 1e9:,.1f} GB of memory in {quantize or dtype}, and there are {memory / 1e9:.1f}"
        )


def _load_base(
    origin: Origin, dtype: tg.dtype | None, dropout: float, quantize: str | None = None
) -> Decoder:
    published = _hub.config_of(origin).json()
    is_run = _runs.is_run(published)
    with _files.loading(origin.folder / CONFIG_FILE):
        config = _runs.parse_config(published)[0] if is_run else _families.decoder_config(published)
    if (weights := _find_weights(origin)) is None:
        raise ModelError(
            f"cannot load {origin.name}: it has no {' or '.join(_WEIGHT_FILES)}, whole or in shards"
        )
    stored = _weights.open_file(weights, functools.partial(_hub.fetch, origin))
    if not is_run:
        stored, config = _with_standard_names(stored, config)
    dtype = dtype or _stored_dtype(stored)
    _check_size(origin, config, stored, dtype, quantize)
    config = dataclasses.replace(config, dropout=dropout)
    model = Decoder(config, dtype=dtype, initialize=False, quantize=quantize)
    targets = _quantized.float_tensors(model) if is_run else _published_tensors(model)
    _quantized.fill(model, origin.folder, stored, targets, None if is_run else _families.places(config))
    model.origin = dataclasses.replace(origin, checksum=_weights.checksum(stored))
    return model


def from_pretrained(
    name_or_folder: Source,
    *,
    dtype: tg.dtype | Literal["auto"] = tg.float32,
    dropout: float = 0.0,
    device: str | int | tg.device | None = None,
    quantize: Literal["auto", "int8", "int4"] | None = "auto",
) -> Decoder:
    """A GPT-2, Llama, Mistral, Qwen2 or Qwen3 model in eval mode, from a folder or the Hugging Face hub.

    The folder may also hold a LoRA adapter, which names its base model, or a run of `tapegrad train`.
    `dtype` is how the matrices are kept in memory; "auto" keeps them as the files have them. The logits are
    float32 for all but float64. `dropout` applies in training, in place of the config's rates. The weights go
    straight to `device`, or to the default one.

    `quantize` rounds each matrix as it is read, and freezes it, for a model on the CPU. With "int4" the embedding
    and the output matrix keep 8 bits. `dtype` then applies to the rest. "auto" is what an adapter was trained with, and
    otherwise None, which rounds nothing.
    """
    if dtype != "auto" and dtype not in _DTYPES:
        raise TypeError(f"from_pretrained: the dtype must be a floating one or 'auto', not {dtype!r}")
    if quantize not in (None, "auto", *QUANTIZATIONS):
        raise ValueError(
            f"from_pretrained: quantize must be 'int8', 'int4', 'auto' or None, not {quantize!r}"
        )
    with tg.get_default_device() if device is None else tg.device(device):
        return _load(name_or_folder, None if dtype == "auto" else dtype, dropout, quantize)


def _load(name_or_folder: Source, kept: tg.dtype | None, dropout: float, quantize: str | None) -> Decoder:
    base, adapter = _locate(name_or_folder)
    if quantize == "auto":
        quantize = None if adapter is None else _adapters.quantization_of(adapter)
    if quantize is not None and tg.get_default_device().type == "cuda":
        raise ModelError(
            f"from_pretrained: {quantize} weights are multiplied on the CPU; on a GPU pass quantize=None, or --quantize none"
        )
    model = _load_base(base, kept, dropout, quantize)
    if adapter is not None:
        _adapters.load_adapter(model, adapter, model.origin or base)
    return model.eval()


def load_run(folder: Source) -> tuple[Decoder, CharacterTokenizer]:
    """What `save_run` wrote, with the model in eval mode."""
    origin = _hub.locate(Path(folder))
    with _files.loading(origin.folder / CONFIG_FILE):
        config, tokenizer = _runs.parse_config(_hub.config_of(origin).json())
    return _load_base(origin, tg.get_default_dtype(), config.dropout).eval(), tokenizer


def load_tokenizer(name_or_folder: Source | Decoder) -> Tokenizer:
    """The tokenizer that belongs to what `from_pretrained` loads. A published one needs the `hub` extra.

    Given the loaded model instead of its name, it uses the files of that load, whatever has been uploaded since.
    """
    origin = (
        _origin(name_or_folder, "load_tokenizer")
        if isinstance(name_or_folder, Decoder)
        else _locate(name_or_folder)[0]
    )
    config = _hub.config_of(origin)
    if not _runs.is_run(config.json()):
        return SubwordTokenizer(origin.folder, files=origin.files)
    with _files.loading(config.path):
        return _runs.parse_config(config.json())[1]


def _origin(model: Decoder, op: str, advice: str = "") -> Origin:
    if model.origin is None:
        raise ValueError(f"{op}: the model did not come from from_pretrained{advice}")
    return model.origin


def save_pretrained(model: Decoder, folder: Source) -> None:
    """Writes a model that `from_pretrained` loaded as a folder of the same kind, with its tokenizer's files.

    Adapters are merged into the written weights. These are float32, since 16 bits would round most of an update away.
    A quantized model writes the values that it was rounded to.
    It replaces a model in that folder, and refuses one that holds an adapter or another model's tokenizer.
    """
    origin = _origin(model, "save_pretrained", "; save_run writes any other")
    published = _hub.config_of(origin).json()
    files = {name: file.data for name, file in origin.files.items() if name != ADAPTER_CONFIG_FILE}
    if _runs.is_run(published):
        _runs.write(
            Path(folder), model, {name: files[name] for name in files.keys() & {CONFIG_FILE, GENERATION_FILE}}
        )
        return
    updates = {f"{path}.weight": update.matrix for path, update in _lora.updates(model).items()}
    matrices = _quantized.with_matrices(model, updates)

    def change(place: Place) -> Callable[[], Var]:
        return lambda: _view(matrices[f"{place.path}.weight"](), place)

    changes = {
        f"{p.name}.weight": change(p)
        for p in _families.places(model.config)
        if f"{p.path}.weight" in matrices
    }
    published |= dict.fromkeys(["dtype", "torch_dtype"], "float32")
    published["tie_word_embeddings"] = model.config.tied_head
    published["architectures"] = _families.FAMILIES[published["model_type"]].architectures[:1]
    published.pop("transformers_weights", None)
    files[CONFIG_FILE] = _files.encoded(published)
    _saved.write(Path(folder), "tapegrad-model", files, _published_tensors(model), changes)
