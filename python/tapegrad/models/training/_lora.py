"""Low-rank adapters: training a small update to frozen matrices."""

import math
from collections.abc import Iterable, Iterator, Sequence

import tapegrad as tg
from tapegrad import Var, nn
from tapegrad.nn import functional as F

from .._decoder import AnyProjection, Decoder
from ..families import _families
from ..families._common import Place


class Adapter(nn.Module):
    """Adds (alpha / rank) b a to one published matrix, which may be only some rows of a projection."""

    def __init__(self, place: Place, projection: AnyProjection, rank: int, alpha: float) -> None:
        super().__init__()
        self.place, self.rank, self.alpha = place, rank, alpha
        first, end, _ = place.rows.indices(projection.out_features)
        self.margins = (first, projection.out_features - end)
        like = projection if isinstance(projection, nn.QuantizedLinear) else projection.weight
        dtype = tg.promote_types(like.dtype, tg.float32)
        self.a = nn.Parameter(tg.zeros(rank, projection.in_features, dtype=dtype, device=like.device))
        self.b = nn.Parameter(tg.zeros(end - first, rank, dtype=dtype, device=like.device))

    def padded_b(self) -> Var:
        """(alpha / rank) b, with zeros for the projection's other rows."""
        above, below = (self.b.new_zeros((rows, self.rank)) for rows in self.margins)
        return tg.cat([above, self.b * (self.alpha / self.rank), below])


class Update(nn.Module):
    """All the adapters of one projection, as one pair of products."""

    def __init__(self, parts: Iterable[Adapter]) -> None:
        super().__init__()
        self.parts = nn.ModuleList(parts)

    def _factors(self) -> tuple[Var, Var]:
        return tg.cat([part.a for part in self.parts]), tg.cat([part.padded_b() for part in self.parts], 1)

    def matrix(self) -> Var:
        a, b = self._factors()
        return b.float() @ a.float()

    def forward(self, x: Var) -> Var:
        a, b = self._factors()
        return F.mixed_linear(F.mixed_linear(x, a), b)


def adapters(model: Decoder) -> list[Adapter]:
    return [module for module in model.modules() if isinstance(module, Adapter)]


def updates(model: Decoder) -> dict[str, Update]:
    """By the path of their projection."""
    found = ((path, module) for path, module in model.named_modules() if isinstance(module, Update))
    return {path.removesuffix(".update"): module for path, module in found}


def adaptable(model: Decoder) -> Iterator[Place]:
    """The matrices of the blocks."""
    for place in _families.places(model.config):
        if place.path.startswith("blocks.") and isinstance(model.get_submodule(place.path), AnyProjection):
            yield place


def matching(model: Decoder, targets: Iterable[str]) -> list[Place]:
    """The matrices whose published names end in one of these."""
    endings = tuple(f".{target}" for target in targets)
    return [place for place in adaptable(model) if f".{place.name}".endswith(endings)]


def attach(model: Decoder, places: Sequence[Place], rank: int, alpha: float) -> None:
    """Freezes the model, and gives these matrices adapters of zeros."""
    model.requires_grad_(False)
    for path in dict.fromkeys(place.path for place in places):
        projection = model.get_submodule(path)
        assert isinstance(projection, AnyProjection)
        parts = (Adapter(place, projection, rank, alpha) for place in places if place.path == path)
        projection.update = Update(parts).train(model.training)


def add_lora(
    model: Decoder, rank: int = 8, *, alpha: float | None = None, targets: Sequence[str] | str | None = None
) -> Decoder:
    """Freezes the model and adds trainable adapters, which change nothing until they are trained.

    `targets` are published names of matrices, such as "q_proj" or "mlp.c_fc", or "all". The default is
    q_proj and v_proj, or c_attn for GPT-2. `alpha` defaults to twice the rank.
    """
    if not isinstance(rank, int) or rank < 1 or (alpha is not None and not 0 < alpha < math.inf):
        raise ValueError(f"add_lora: the rank and alpha must be positive, not {rank!r} and {alpha!r}")
    if adapters(model):
        raise ValueError("add_lora: the model already has adapters; start from its merged folder")
    known = list(dict.fromkeys(place.name.rpartition(".")[2] for place in adaptable(model)))
    usual = _families.family_of(model.config).usual_targets
    chosen = [targets] if isinstance(targets, str) else list(targets or usual)
    for target in chosen:
        if target != "all" and not matching(model, [target]):
            raise ValueError(
                f"add_lora: the model has no matrix {target!r}; choose among {', '.join(known)}, all"
            )
    attach(model, matching(model, known if "all" in chosen else chosen), rank, alpha or 2 * rank)
    for adapter in adapters(model):
        bound = 1 / math.sqrt(adapter.a.size(1))
        nn.init.uniform_(adapter.a, -bound, bound)
    return model
