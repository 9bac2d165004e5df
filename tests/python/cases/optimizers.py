"""Optimizers and schedules, each with its defaults and with every other option."""

DECAY = {"weight_decay": 0.2, "maximize": True}
MOMENTS = {"lr": 0.05, "betas": (0.6, 0.7), "eps": 1e-2} | DECAY

FIRST_ORDER = [
    *((name, {}) for name in ("SGD", "Adam", "AdamW", "Adamax", "NAdam", "RAdam")),
    *((name, {}) for name in ("Adagrad", "Adadelta", "RMSprop", "ASGD", "Rprop")),
    ("SGD", {"lr": 0.05, "momentum": 0.9, "dampening": 0.3} | DECAY),
    ("SGD", {"lr": 0.05, "momentum": 0.5, "nesterov": True}),
    ("Adam", MOMENTS | {"amsgrad": True}),
    ("Adam", MOMENTS | {"decoupled_weight_decay": True}),
    ("AdamW", MOMENTS | {"amsgrad": True}),
    ("Adamax", MOMENTS),
    ("NAdam", MOMENTS | {"momentum_decay": 0.5}),
    ("NAdam", MOMENTS | {"decoupled_weight_decay": True}),
    ("RAdam", MOMENTS | {"betas": (0.6, 0.9)}),
    ("RAdam", MOMENTS | {"betas": (0.6, 0.5), "decoupled_weight_decay": True}),
    ("Adagrad", {"lr": 0.1, "lr_decay": 0.3, "initial_accumulator_value": 0.5, "eps": 0.1} | DECAY),
    ("Adadelta", {"lr": 0.5, "rho": 0.6, "eps": 1e-2} | DECAY),
    ("RMSprop", {"alpha": 0.7, "eps": 0.1, "momentum": 0.5} | DECAY),
    ("RMSprop", {"alpha": 0.7, "eps": 0.1, "centered": True}),
    ("RMSprop", {"centered": True, "momentum": 0.5}),
    ("ASGD", {"lr": 0.1, "lambd": 0.3, "alpha": 0.5, "t0": 2} | DECAY),
    ("Rprop", {"lr": 0.1, "etas": (0.3, 1.5), "step_sizes": (0.02, 0.2), "maximize": True}),
]


def _warm_up_then(make):
    return lambda s, o: s.SequentialLR(o, [s.LinearLR(o, 0.1, total_iters=3), make(s, o)], [3])


# Each takes the lr_scheduler module and an optimizer with two groups.
SCHEDULES = {
    "lambda": lambda s, o: s.LambdaLR(o, [lambda e: 1 / (1 + e), lambda e: 0.9**e]),
    "multiplicative": lambda s, o: s.MultiplicativeLR(o, lambda e: 1 - 1 / (2 + e)),
    "step": lambda s, o: s.StepLR(o, 3, 0.5),
    "multi_step": lambda s, o: s.MultiStepLR(o, [7, 0, 2, 2], 0.5),
    "constant": lambda s, o: s.ConstantLR(o, 0.2, 7),
    "linear": lambda s, o: s.LinearLR(o),
    "linear_down": lambda s, o: s.LinearLR(o, 1.0, 0.0, 9),
    "exponential": lambda s, o: s.ExponentialLR(o, 0.8),
    "polynomial": lambda s, o: s.PolynomialLR(o, 9, 2.5),
    "cosine": lambda s, o: s.CosineAnnealingLR(o, 4, 0.01),
    "restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 3),
    "slowing_restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 2, 2, 0.01),
    "cyclic": lambda s, o: s.CyclicLR(o, 0.01, [0.1, 0.2], 2, 3),
    "cyclic_halving": lambda s, o: s.CyclicLR(o, 0.01, 0.1, 2, mode="triangular2", max_momentum=[0.9, 0.95]),
    "cyclic_fading": lambda s, o: s.CyclicLR(
        o, 0.01, 0.1, 2, mode="exp_range", gamma=0.9, cycle_momentum=False
    ),
    "cyclic_custom": lambda s, o: s.CyclicLR(
        o, 0.01, 0.1, 2, scale_fn=lambda x: 1 / (1 + x), scale_mode="iterations"
    ),
    "one_cycle": lambda s, o: s.OneCycleLR(o, [0.1, 0.3], 14),
    "one_cycle_in_three": lambda s, o: s.OneCycleLR(
        o, 0.1, None, 4, 4, 0.25, "linear", True, 0.5, 0.7, 5, 10, True
    ),
    "warm_cosine": _warm_up_then(lambda s, o: s.CosineAnnealingLR(o, 9)),
    "warm_lambda": _warm_up_then(lambda s, o: s.LambdaLR(o, lambda e: 1 / (2 + e))),
    "warm_restarts": _warm_up_then(lambda s, o: s.CosineAnnealingWarmRestarts(o, 3, 2)),
    "three_in_turn": lambda s, o: s.SequentialLR(
        o, [s.ConstantLR(o, 0.1, 9), s.ExponentialLR(o, 0.5), s.LinearLR(o)], [2, 8]
    ),
    "chained": lambda s, o: s.ChainedScheduler(
        [s.LinearLR(o), s.StepLR(o, 2), s.CosineAnnealingLR(o, 20, 1e-3)]
    ),
    "plateau": lambda s, o: s.ReduceLROnPlateau(o, patience=1),
    "plateau_max": lambda s, o: s.ReduceLROnPlateau(o, "max", 0.5, 0, 0.3, "abs", 2, [0.02, 0.0], 0.03),
}
METRICS = [3, 2, 2.5, 1.99999, 2, 4, 4.2, 1, 1.5, 5, 1, 1, 1, 1]


def advance(schedule, epoch):
    schedule.optimizer.step()
    if type(schedule).__name__ == "ReduceLROnPlateau":
        schedule.step(METRICS[epoch])
    else:
        schedule.step()
