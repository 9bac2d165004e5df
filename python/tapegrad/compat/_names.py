"""Where each name under `torch` comes from.

`torch.a.b` joins two sources: `torch.a.b` in this package, for what only scripts need, and `tapegrad.a.b`.
"""

import importlib
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import tapegrad

from . import torch as _torch

Source = ModuleType | SimpleNamespace

MISSING: Any = object()
ROOT_SOURCES: list[Source] = [_torch, tapegrad]

# These packages gather the names of their files, which are split up differently in PyTorch. So each of their files
# offers the whole package, and there is a file for each class (`dataloader`, `adamw`) and for each name listed here.
_GATHERING = {
    "torch.autograd": "anomaly_mode grad_mode",
    "torch.distributions": "constraint_registry exp_family kl transforms",
    "torch.nn.modules": "activation adaptive batchnorm container conv distance dropout fold instancenorm lazy "
    "loss normalization padding pooling rnn sparse upsampling",
    "torch.nn.parallel": "distributed",
    "torch.nn.utils": "clip_grad convert_parameters spectral_norm weight_norm",
    "torch.optim": "",
    "torch.utils.data": "dataset distributed sampler",
}
_ALIASES = {
    "torch.cuda.memory": "torch.cuda",
    "torch.cuda.random": "torch.cuda",
    "torch.functional": "torch",
    "torch.multiprocessing.spawn": "torch.multiprocessing",
    "torch.distributed.distributed_c10d": "torch.distributed",
    "torch.utils.data._utils": "torch.utils.data",
    "torch.utils.data._utils.collate": "torch.utils.data",
}


def _is_ours(value: object) -> bool:
    return isinstance(value, ModuleType) and value.__name__.startswith("tapegrad.")


def _offers(source: Source, name: str) -> bool:
    is_addition = isinstance(source, ModuleType) and source.__name__.startswith(_torch.__name__)
    return not is_addition or name in getattr(source, "__all__", ())


def public_names(sources: list[Source]) -> list[str]:
    return sorted(
        {
            name
            for source in sources
            for name in dir(source)
            if not name.startswith("_") and _offers(source, name)
        }
    )


def owner_of(sources: list[Source], name: str) -> Source | None:
    """The first source that has this attribute."""
    return next((source for source in sources if _offers(source, name) and hasattr(source, name)), None)


def value_of(sources: list[Source], name: str) -> Any:
    """The attribute, or MISSING if there is none or it is a submodule."""
    owner = owner_of(sources, name)
    value = MISSING if owner is None else getattr(owner, name)
    is_alias = _is_ours(value) and value.__name__.rpartition(".")[2] != name
    return MISSING if (_is_ours(value) and not is_alias) or isinstance(value, SimpleNamespace) else value


def is_switch(sources: list[Source], name: str) -> bool:
    """Whether the attribute is a property, whose value must be read afresh each time."""
    return any(isinstance(getattr(type(source), name, None), property) for source in sources)


def _submodule(source: Source, name: str) -> Source | None:
    if isinstance(source, ModuleType) and hasattr(source, "__path__"):
        full_name = f"{source.__name__}.{name}"
        try:
            return importlib.import_module(full_name)
        except ModuleNotFoundError as error:
            if error.name != full_name:
                raise
    value = getattr(source, name, None)
    return value if _is_ours(value) or isinstance(value, SimpleNamespace) else None


def sources_of(full_name: str) -> list[Source]:
    """What the module of this name under `torch` is made of; nothing if there is no such module."""
    full_name = _ALIASES.get(full_name, full_name)
    if full_name == "torch":
        return ROOT_SOURCES
    parent, _, name = full_name.rpartition(".")
    if not name.isidentifier() or (name.startswith("__") and name != "__config__"):
        return []
    outer = sources_of(parent)
    sources = [found for source in outer if (found := _submodule(source, name)) is not None]
    if parent not in _GATHERING:
        return sources
    classes = {public.lower().replace("_", "") for public in public_names(outer) if public[0].isupper()}
    if not (sources or name in _GATHERING[parent].split() or name.replace("_", "") in classes):
        return []
    # The other files come last. They hold the base classes, such as `_BatchNorm`, that programs test for.
    package = "tapegrad" + parent.removeprefix("torch")
    files = [module for key, module in list(sys.modules.items()) if key.rpartition(".")[0] == package]
    return [*sources, *outer, *files]
