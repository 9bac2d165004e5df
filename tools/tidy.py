"""Runs clang-tidy on every C++ file of a build, whichever compiler the build used."""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

KEPT_FLAGS = ("-D", "-I", "-std=", "-m", "-W")


def flags_of(command: str) -> tuple[str, ...]:
    words = shlex.split(command)
    kept = [
        word
        for word in words
        if word.startswith(KEPT_FLAGS)
        and word not in ("-Winvalid-pch", "-Werror")
        and not word.startswith("-mmemset")
    ]
    return (*kept, *(f"-isystem{words[i + 1]}" for i, word in enumerate(words) if word == "-isystem"))


def check(job: tuple[str, tuple[str, ...]]) -> str:
    file, flags = job
    done = subprocess.run(
        ["clang-tidy", "--quiet", file, "--", *flags], capture_output=True, text=True, check=False
    )
    return done.stdout + done.stderr if done.returncode else ""


def main(build: Path) -> int:
    # A file that is compiled for several instruction sets is checked once, for the last and widest.
    entries = json.loads((build / "compile_commands.json").read_text())
    jobs = {e["file"]: flags_of(e["command"]) for e in entries if e["file"].endswith(".cpp")}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        reports = [report for report in pool.map(check, jobs.items()) if report]
    print("".join(reports) or f"clang-tidy: {len(jobs)} compiled files are clean")
    return len(reports) > 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
