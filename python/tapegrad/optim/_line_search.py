"""The strong Wolfe line search: algorithms 3.5 and 3.6 of Nocedal and Wright, Numerical Optimization."""

import math
from collections.abc import Callable
from typing import NamedTuple

from .._C import Var

_DECREASE = 1e-4  # the share of the first slope's promise that a step must keep
_CURVATURE = 0.9  # the share of the first slope that may remain
_NARROWEST = 1e-9  # a bracket across which no parameter moves by this much is a point


class Trial(NamedTuple):
    """The loss, its slope along the line and its gradient, at distance `t`."""

    t: float
    loss: float
    slope: float
    gradient: Var


def _cubic_minimum(a: Trial, b: Trial, low: float, high: float) -> float:
    """Where in [low, high] the cubic through two trials is least; the middle if it has no minimum."""
    a, b = (a, b) if a.t <= b.t else (b, a)
    try:
        d1 = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t)
        d2 = math.sqrt(d1 * d1 - a.slope * b.slope)
        t = b.t - (b.t - a.t) * (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2)
    except (ValueError, ZeroDivisionError):
        t = math.nan
    return (low + high) / 2 if math.isnan(t) else min(max(t, low), high)


def strong_wolfe(
    evaluate: Callable[[float], Trial], start: Trial, t: float, reach: float, most_retries: int
) -> Trial:
    """A trial where the loss has fallen enough and the slope has flattened, or else the best one seen.

    It tries `t` first. `reach` is the most that a parameter moves for each unit of `t`. A loss that is not
    finite counts as too high, so the search backs away from it.
    """

    def falls_enough(trial: Trial) -> bool:
        return math.isfinite(trial.loss) and trial.loss <= start.loss + _DECREASE * trial.t * start.slope

    def improves(trial: Trial, best: Trial) -> bool:
        return falls_enough(trial) and trial.loss < best.loss

    def is_flat(trial: Trial) -> bool:
        return abs(trial.slope) <= -_CURVATURE * start.slope

    # Lengthen the step until a minimum lies between two trials.
    previous, trial, retries = start, evaluate(t), 0
    while retries < most_retries:
        if not falls_enough(trial) or (retries > 1 and trial.loss >= previous.loss):
            break
        if is_flat(trial):
            return trial
        if trial.slope >= 0:
            break
        t = _cubic_minimum(previous, trial, trial.t + 0.01 * (trial.t - previous.t), 10 * trial.t)
        previous, trial, retries = trial, evaluate(t), retries + 1
    else:
        previous = start

    # Narrow that bracket. `best` is its lower end, and has always fallen enough.
    best, other = (trial, previous) if improves(trial, previous) else (previous, trial)
    was_near_an_end = False
    for _ in range(retries, most_retries):
        low, high = sorted((best.t, other.t))
        if (high - low) * reach < _NARROWEST:
            break
        t, margin = _cubic_minimum(best, other, low, high), 0.1 * (high - low)
        is_near_an_end = min(high - t, t - low) < margin
        if is_near_an_end and (was_near_an_end or t in (low, high)):
            t, is_near_an_end = min(max(t, low + margin), high - margin), False
        trial, was_near_an_end = evaluate(t), is_near_an_end
        if not improves(trial, best):
            other = trial
        elif is_flat(trial):
            return trial
        else:
            best, other = trial, (best if trial.slope * (other.t - best.t) >= 0 else other)
    return best
