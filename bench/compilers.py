"""Sets tapegrad, eager and replayed, beside torch.compile and jax.jit, and draws the README's chart.

Each figure is a speed against eager PyTorch. In brackets are the seconds that the first three steps took,
with no compiler cache, and the peak resident size in MB.
"""

import argparse
import tempfile
from pathlib import Path

from contest import Entrant, run
from workloads import WORKLOADS, parse

COLOURS = {
    "torch.compile": "#e69f00",
    "jax.jit": "#999999",
    "tapegrad": "#56b4e9",
    "tapegrad.replay": "#0072b2",
}


def measure(spec: str, rounds: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        entrants = {
            "torch.compile": Entrant("torch", "compile", {"TORCHINDUCTOR_CACHE_DIR": cache}),
            "jax.jit": Entrant("jax", "jit"),
            "tapegrad": Entrant("tapegrad"),
            "tapegrad.replay": Entrant("tapegrad", "replay"),
        }
        if parse(spec)[0] == "pinn":
            del entrants["torch.compile"]  # it refuses second derivatives
        eager, *others = run(spec, [Entrant("torch"), *entrants.values()], rounds)
    results = dict(zip(entrants, others, strict=True))
    cells = {
        name: f"{r.speed_against(eager):.2f}x ({r.first_seconds:.2f}, {r.peak:.0f})"
        for name, r in results.items()
    }
    print(f"{spec:12}" + "".join(f"{cells.get(name, 'refused'):>24}" for name in COLOURS), flush=True)
    return {name: result.speed_against(eager) for name, result in results.items()}


def draw(speeds: dict[str, dict[str, float]], path: Path) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    figure = Figure((9, 3.6), layout="constrained")
    axes = figure.subplots()
    for number, (name, colour) in enumerate(COLOURS.items()):
        places = {i + (number - 1.5) * 0.22: row.get(name) for i, row in enumerate(speeds.values())}
        bars = {place: speed for place, speed in places.items() if speed}
        for place in places.keys() - bars.keys():
            axes.text(place, 1.08, "refused", rotation=90, ha="center", fontsize=8, color=colour)
        drawn = axes.bar(
            list(bars), [speed - 1 for speed in bars.values()], 0.21, 1, color=colour, label=name
        )
        labels = [f"{speed:.{0 if speed >= 10 else 1}f}" for speed in bars.values()]
        axes.bar_label(drawn, labels, fontsize=8, padding=2)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(yscale="log", ylabel="speed against eager PyTorch")
    axes.use_sticky_edges = False
    axes.margins(y=0.08)
    axes.set_xticks(range(len(speeds)), list(speeds))
    axes.yaxis.set_major_formatter("{x:g}x")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=2)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tapegrad"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("specs", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--chart", type=Path, help="where to write the chart, as .svg or .png")
    arguments = parser.parse_args()
    print(f"{'workload':12}" + "".join(f"{name:>24}" for name in COLOURS))
    speeds = {spec: measure(spec, arguments.rounds) for spec in arguments.specs}
    if arguments.chart:
        draw(speeds, arguments.chart)


if __name__ == "__main__":
    main()
