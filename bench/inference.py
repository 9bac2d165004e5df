"""Times a forward pass under replay beside ONNX Runtime in float32, and writes the manual's table."""

import statistics

from contest import Entrant, run
from manual import read_arguments, times, write_row

NAMES = ("resnet", "mobilenet", "encoder")
BATCHES = (8, 1)
HEADING = "inference"


def main() -> None:
    names, rounds = read_arguments(__doc__, NAMES, 11)
    entrants = [Entrant("tapegrad", "replay"), Entrant("tapegrad", "replay+high"), Entrant("torch", "onnx")]
    speeds = []
    for name in names:
        for batch in BATCHES:
            *ours, peer = run(f"{name}:train=False,batch={batch}", entrants, rounds)
            speeds.append([result.speed_against(peer) for result in ours])
            write_row(HEADING, f"`{name}`, batch {batch}", f"{ours[0].ms:.3g}", *map(times, speeds[-1]))
    if set(names) == set(NAMES):
        means = map(statistics.geometric_mean, zip(*speeds, strict=True))
        write_row(HEADING, "geometric mean", *map(times, means))


if __name__ == "__main__":
    main()
