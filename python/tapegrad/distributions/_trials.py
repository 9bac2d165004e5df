"""What the distributions that are built on a `Bernoulli` or a `Categorical` share."""

from .._C import Var
from .._types import Size
from .bernoulli import Bernoulli
from .categorical import Categorical
from .distribution import Distribution


class OverTrials(Distribution):
    """Leaves `probs` and `logits` to the distribution of a single trial, which converts and checks them."""

    _trial: Bernoulli | Categorical

    def _has_parameter(self, name: str) -> bool:
        return name not in ("probs", "logits")

    @property
    def probs(self) -> Var:
        return self._trial.probs

    @property
    def logits(self) -> Var:
        return self._trial.logits

    @property
    def param_shape(self) -> Size:
        return self._trial.param_shape
