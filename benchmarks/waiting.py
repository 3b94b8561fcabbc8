"""How long the everyday commands take in this checkout, against another, and how wide their intervals are.

Each checkout is used through its own .venv, with an empty home, and the two take turns.
"""

import argparse
import csv
import os
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from kembench_harness.host import machine

BACKEND = "avx512" if "avx512vl" in machine.features() else "avx2"
BUILD = f"ml-kem-768/{BACKEND}"
EDITED = (f"implementations/lattice/{BACKEND}/ntt.c", "void poly_ntt(poly *p)\n{")
Seconds = tuple[float, float]


class Checkout:
    def __init__(self, root: Path, scratch: Path) -> None:
        self._root, self._scratch, self._homes, self._edits = root, scratch, 0, 0
        scratch.mkdir()

    def call(self, *arguments: str) -> str:
        kept = {key: value for key, value in os.environ.items() if not key.startswith("KEMBENCH_")}
        own = {
            "KEMBENCH_HOME": f"{self._scratch}/home-{self._homes}",
            "KEMBENCH_LOCK": f"{self._scratch}/lock",
        }
        command = [str(self._root / ".venv/bin/kembench"), *arguments]
        done = subprocess.run(command, cwd=self._scratch, env=kept | own, capture_output=True, text=True)
        if done.returncode > 1 or not done.stdout:
            raise SystemExit(done.stderr)
        return done.stdout

    def timed(self, *arguments: str) -> Seconds:
        """Returns the wall time and the CPU time."""
        start, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        self.call(*arguments)
        return time.monotonic() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used

    def warm(self, *arguments: str) -> Seconds:
        if not (self._scratch / arguments[0]).exists():
            (self._scratch / arguments[0]).touch()
            self.call(*arguments)
        return self.timed(*arguments)

    def half_widths(self) -> list[float]:
        """Returns those of the medians in the latest run."""
        rows = [row for row in csv.DictReader(self.call("export").splitlines()) if row["ci_low"]]
        return [(float(row["ci_high"]) - float(row["ci_low"])) / 2 / float(row["median"]) for row in rows]

    def compare(self) -> Seconds:
        """After an edit to a function that all three operations call."""
        if not self._edits:
            shutil.copytree(self._root / "implementations", self._scratch / "implementations")
            git = "git init -q && git add implementations && git -c user.name=a -c user.email=a commit -qm a"
            subprocess.run(git, shell=True, cwd=self._scratch, check=True)
        for _ in range(1 if self._edits else 2):
            self._edits += 1
            path = self._scratch / EDITED[0]
            path.write_text(path.read_text().replace(EDITED[1], f'{EDITED[1]} __asm__ volatile("nop");'))
            took = self.timed("compare", BUILD, "--base", "HEAD")
        return took

    def cold(self) -> Seconds:
        self._homes += 1
        return self.timed("run")

    def profile(self) -> Seconds:
        return self.warm("profile", BUILD)

    def listing(self) -> Seconds:
        return self.warm("list")

    def table(self) -> Seconds:
        if not (self._scratch / "table").exists():
            self.call("run", BUILD, "--effort", "quick")
        return self.warm("table")


def trial(name: str, take: Callable[[Checkout], Seconds], sides: list[Checkout], count: int) -> None:
    times: list[list[Seconds]] = [[], []]
    widths: list[list[float]] = [[], []]
    for _ in range(count):
        for side, own, intervals in zip(sides, times, widths, strict=True):
            own.append(take(side))
            intervals += side.half_widths() if name not in ("listing", "table", "profile") else []
    for index, clock in enumerate(("wall", "CPU")):
        other, ours = (median(one[index] for one in own) for own in times)
        print(f"{name}, {clock}: {ours:.2f} s against {other:.2f} s, ratio {ours / other:.2f}", flush=True)
    if all(widths):
        theirs, own_widths = (f"{median(one):.2%} (widest {max(one):.2%})" for one in widths)
        print(f"{name}, half-width of the medians: {own_widths} against {theirs}", flush=True)


def main() -> None:
    usual = {name: getattr(Checkout, name) for name in ("compare", "cold", "profile", "listing", "table")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the checkout to compare with")
    parser.add_argument("--only", action="append", choices=usual, help="time this command; repeats")
    parser.add_argument(
        "--run", nargs="+", metavar="SELECTOR", help="time `run` of these instead, once built"
    )
    parser.add_argument("--count", type=int, default=3, help="of the trials")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        roots = given.other.resolve(), Path(__file__).resolve().parents[1]
        sides = [Checkout(root, Path(folder, str(index))) for index, root in enumerate(roots)]
        if given.run:
            for side in sides:
                side.call("check", *given.run)
            trial("run", lambda side: side.timed("run", *given.run), sides, given.count)
        for name in given.only or (() if given.run else usual):
            trial(name, usual[name], sides, given.count)


if __name__ == "__main__":
    main()
