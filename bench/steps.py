"""Times a training step of every workload beside eager PyTorch, and writes the manual's table and the README's chart.

PyTorch takes the faster of its two layouts for the classifiers. We run the program as it is written.
"""

from typing import NamedTuple

from contest import BUILDERS, Entrant, run
from manual import DOCS, read_arguments, times, write_row

SMALL = ("chain", "mlp_tiny", "pinn", "mlp", "cnn", "gpt")
HAVE_TWO_LAYOUTS = ("resnet", "mobilenet")
# Each mode's name in the chart, and its colour.
MODES = {
    "eager": ("float32", "#56b4e9"),
    "replay": ("float32, under replay", "#0072b2"),
    "high": ('precision "high": 16-bit products', "#e69f00"),
}


class Row(NamedTuple):
    ms: float
    speeds: list[float]  # of each mode
    memory: float


def measure(name: str, rounds: int) -> Row:
    specs = [name, f"{name}:last=True"] if name in HAVE_TWO_LAYOUTS else [name]
    entrants = [Entrant("tapegrad", mode) for mode in MODES] + [Entrant("torch", spec=spec) for spec in specs]
    results = run(name, entrants, rounds)
    ours, peer = results[: len(MODES)], min(results[len(MODES) :], key=lambda result: result.ms)
    return Row(ours[0].ms, [result.speed_against(peer) for result in ours], ours[0].peak / peer.peak)


def draw(rows: dict[str, Row]) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    groups = {
        "small models": SMALL,
        "published architectures": [name for name in rows if name not in SMALL],
    }
    figure = Figure((11, 3.6), layout="constrained")
    panels = figure.subplots(1, 2, width_ratios=[len(names) for names in groups.values()])
    for axes, (title, names) in zip(panels, groups.items(), strict=True):
        for number, (label, colour) in enumerate(MODES.values()):
            speeds = [rows[name].speeds[number] for name in names]
            places = [i + (number - 1) * 0.3 for i in range(len(names))]
            bars = axes.bar(places, [speed - 1 for speed in speeds], 0.28, 1, color=colour, label=label)
            axes.bar_label(
                bars, [f"{speed:.{0 if speed >= 10 else 1}f}" for speed in speeds], fontsize=7, padding=2
            )
        axes.axhline(1, color="black", linewidth=0.8)
        axes.set(title=title, yscale="log" if names is groups["small models"] else "linear")
        axes.set_xticks(range(len(names)), names, fontsize=8)
        axes.yaxis.set_major_formatter("{x:g}x")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("speed against eager PyTorch in float32")
    panels[0].legend(frameon=False, fontsize=9)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tapegrad"}):
        figure.savefig(DOCS / "speed.svg", metadata={"Date": None})


def main() -> None:
    names, rounds = read_arguments(__doc__, BUILDERS, 11)
    rows = {}
    for name in names:
        ms, speeds, memory = rows[name] = measure(name, rounds)
        write_row("eager", f"`{name}`", f"{ms:.3g}", *map(times, speeds), times(memory))
    if rows.keys() == BUILDERS.keys():
        draw(rows)


if __name__ == "__main__":
    main()
