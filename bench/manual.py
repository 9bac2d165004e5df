"""Writes a benchmark's figures into the tables of the manual, so that nobody copies them by hand."""

import argparse
import functools
from collections.abc import Callable, Iterable
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 10 else 0}f}x"


def print_row(name: str, *cells: str) -> None:
    """For a measurement with other settings than the manual's."""
    print(" | ".join([name, *cells]), flush=True)


def write_row(heading: str, name: str, *cells: str, page: str = "performance") -> None:
    """Prints the cells, and puts them at the end of the row that starts with `name`.

    The table is the page's one with a column of this heading. The row's earlier cells, which describe it, are kept.
    """
    print_row(name, *cells)
    path = DOCS / f"{page}.md"
    lines = path.read_text("utf-8").split("\n")
    headers = [i for i, line in enumerate(lines) if f"| {heading} |" in line]
    if len(headers) != 1:
        raise LookupError(f"{path} has {len(headers)} tables with the heading {heading!r}")
    for i in range(headers[0], lines.index("", headers[0])):
        if lines[i].startswith(f"| {name} |"):
            described = lines[i].rsplit("|", len(cells) + 1)[0]
            lines[i] = f"{described}| {' | '.join(cells)} |"
            path.write_text("\n".join(lines), "utf-8")
            return
    raise LookupError(f"the table of {heading!r} in {path} has no row {name!r}")


def row_writer(page: str, heading: str, is_usual: bool = True) -> Callable[..., None]:
    """`write_row` for one table, if the settings are those that the manual states. Otherwise the rows are only printed."""
    return functools.partial(write_row, heading, page=page) if is_usual else print_row


def read_arguments(description: str | None, names: Iterable[str], rounds: int) -> tuple[list[str], int]:
    """The rows to measure and the number of rounds: all and `rounds`, unless the command line says otherwise."""
    known = list(names)
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=known, help=f"some of {', '.join(known)}")
    parser.add_argument("--rounds", type=int, default=rounds, help=f"default: {rounds}")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"no row for {', '.join(unknown)}; there are {', '.join(known)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments.names, arguments.rounds
