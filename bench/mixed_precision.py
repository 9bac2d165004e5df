"""Times a step under autocast to bfloat16 beside PyTorch's and our own float32, and writes the manual's table."""

from contest import Entrant, run
from manual import read_arguments, times, write_row


def main() -> None:
    names, rounds = read_arguments(__doc__, ("gpt", "gpt_medium", "cnn"), 11)
    entrants = [Entrant("tapegrad", "bf16"), Entrant("torch", "bf16"), Entrant("tapegrad")]
    for name in names:
        ours, peer, float32 = run(name, entrants, rounds)
        ratios = ours.speed_against(peer), ours.peak / peer.peak, ours.speed_against(float32)
        write_row("against our float32", f"`{name}`", *map(times, ratios))


if __name__ == "__main__":
    main()
