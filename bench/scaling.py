"""How a step scales: from one thread to two, and to ten times the graph length, the batch and the context."""

from contest import Entrant, run

LIBRARIES = ("tapegrad", "torch")
ROUNDS = 7
TENFOLD = {"chain": "length=2500", "mlp": "batch=1280", "cnn": "batch=640", "gpt": "context=640"}


def main() -> None:
    print(f"{'2 threads against 1':24}{'ours':>8}{'torch':>8}{'speed on 1':>12}")
    for spec in ("mlp", "gpt", "gpt_medium", "cnn", "pinn"):
        entrants = [
            Entrant(library, "eager", {"OMP_NUM_THREADS": count}) for library in LIBRARIES for count in "12"
        ]
        our_one, our_two, their_one, their_two = run(spec, entrants, ROUNDS)
        print(
            f"{spec:24}{our_two.speed_against(our_one):7.2f}x{their_two.speed_against(their_one):7.2f}x"
            f"{our_one.speed_against(their_one):11.2f}x",
            flush=True,
        )

    print(
        f"\n{'ten times the size':24}{'our time':>10}{'torch time':>12}{'speed':>8}{'our MB':>14}{'torch MB':>14}"
    )
    for name, size in TENFOLD.items():
        entrants = [Entrant(library, spec=spec) for spec in (name, f"{name}:{size}") for library in LIBRARIES]
        ours, theirs, our_large, their_large = run(name, entrants, ROUNDS)
        print(
            f"{name + ':' + size:24}{ours.speed_against(our_large):9.1f}x{theirs.speed_against(their_large):11.1f}x"
            f"{our_large.speed_against(their_large):7.2f}x"
            f"{ours.peak:6.0f} -> {our_large.peak:4.0f}{theirs.peak:6.0f} -> {their_large.peak:4.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
