from .._C import Var

def losses_and_slopes(
    log_probs: Var, states: Var, input_lengths: Var, target_lengths: Var, wants_slopes: bool
) -> tuple[Var, Var]: ...
