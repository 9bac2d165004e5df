"""How a step scales from one thread to two, and to ten times its size. Writes the manual's tables."""

from contest import Entrant, run
from manual import read_arguments, times, write_row

LIBRARIES = ("tapegrad", "torch")
THREADED = ("mlp", "gpt", "gpt_medium", "cnn", "pinn")
TENFOLD = {"chain": ("length", 2500), "mlp": ("batch", 1280), "cnn": ("batch", 640), "gpt": ("context", 640)}


def add_a_thread(name: str, rounds: int) -> None:
    entrants = [Entrant(library, "eager", {"OMP_NUM_THREADS": n}) for library in LIBRARIES for n in "12"]
    our_one, our_two, their_one, their_two = run(name, entrants, rounds)
    pairs = (our_two, our_one), (their_two, their_one), (our_one, their_one)
    write_row("2 threads against 1", f"`{name}`", *(times(a.speed_against(b)) for a, b in pairs))


def grow_tenfold(name: str, rounds: int) -> None:
    what, size = TENFOLD[name]
    specs = name, f"{name}:{what}={size}"
    entrants = [Entrant(library, spec=spec) for spec in specs for library in LIBRARIES]
    ours, theirs, our_large, their_large = run(name, entrants, rounds)
    growths = (ours, our_large), (theirs, their_large)
    write_row(
        "ten times the",
        f"{what} of `{name}`",
        *(f"{small.speed_against(large):.1f}x" for small, large in growths),
        times(our_large.speed_against(their_large)),
        *(f"{small.peak:.0f} to {large.peak:.0f}" for small, large in growths),
    )


def main() -> None:
    names, rounds = read_arguments(__doc__, dict.fromkeys([*TENFOLD, *THREADED]), 7)
    for name in names:
        if name in THREADED:
            add_a_thread(name, rounds)
        if name in TENFOLD:
            grow_tenfold(name, rounds)


if __name__ == "__main__":
    main()
