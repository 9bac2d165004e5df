from .._C import Var

def losses_and_slopes(
    log_probs: Var, labels: Var, spans: tuple[list[int], list[int], list[int]], blank: int, wants_slopes: bool
) -> tuple[Var, Var | None]: ...
