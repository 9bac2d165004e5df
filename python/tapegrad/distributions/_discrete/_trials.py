"""What the distributions that are built on a `Bernoulli` or a `Categorical` share."""

from ..._C import Var
from ..._types import Size
from ..distribution import Distribution
from .bernoulli import Bernoulli
from .categorical import Categorical


class OverTrials(Distribution):
    """Leaves `probs` and `logits` to the distribution of a single trial, which converts and checks them."""

    _trial: Bernoulli | Categorical

    def _has_parameter(self, name: str) -> bool:
        return name not in ("probs", "logits")

    @property
    def probs(self) -> Var:
        """The probabilities of a single trial."""
        return self._trial.probs

    @property
    def logits(self) -> Var:
        """A single trial's log-odds, or its log-probabilities if it has categories."""
        return self._trial.logits

    @property
    def param_shape(self) -> Size:
        """The shape of `probs`."""
        return self._trial.param_shape
