"""The peak memory of the server and its children on PostgreSQL, with synthetic files at each limit.

Each file is uploaded and then viewed. At the end four uploads, ten views and 32 downloads come at once.
The memory is sampled, and pages that processes share count once.
"""

import argparse
import gzip
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from kembench_results.format import runfile
from kembench_results.format.model import MAX_LOG, MAX_ROWS, MAX_SAMPLES, Row, Run
from kembench_results.format.runfile import BOUNDS, MAX_JSON_BYTES
from kembench_results.store import Store
from support.bad_files import edited
from support.postgres import Cluster
from support.runs import full_run, synthetic_run
from support.server import Server

TARGET_MIB = 600


def text(run: Run) -> bytes:
    return run.model_dump_json().encode()


def most_samples(seed: int = 0) -> bytes:
    """Rows of the greatest length, random so that they hardly compress, with the most launches."""
    random, rows = np.random.default_rng(seed), BOUNDS.integers // MAX_SAMPLES
    slices = runfile.MAX_ROW_LAUNCHES // rows
    calls = MAX_SAMPLES // slices - 2
    shape = {"build": 0, "launch": np.arange(slices), "calls": np.full(slices, calls)}
    made = [
        Row(operation=f"op-{n}", samples=random.integers(95_000, 110_000, slices * calls), **shape)
        for n in range(rows)
    ]
    return text(synthetic_run(seed, rows=made)).ljust(MAX_JSON_BYTES)


def most_rows(seed: int = 0) -> bytes:
    variants = [f"synthetic-{number}" for number in range(MAX_ROWS // 4)]
    return text(
        synthetic_run(
            seed, variants=variants, operations=["encaps", "decaps"], launches=12, slices=7, calls=8
        )
    )


def most_text(seed: int = 0) -> bytes:
    """One emoji makes Python hold a whole string at four bytes a character."""
    run = synthetic_run(
        seed,
        variants=[f"v{n}" for n in range(BOUNDS.other_bytes // (MAX_LOG + 1000))],
        backends=["ref"],
        operations=["encaps"],
    )
    builds = tuple(build.model_copy(update={"log": "😀".ljust(MAX_LOG, "x")}) for build in run.builds)
    return text(run.model_copy(update={"builds": builds}))


def filled(piece: bytes) -> bytes:
    return b"[" + piece * (MAX_JSON_BYTES // len(piece) - 2) + b"0]"


CASES: dict[str, tuple[Callable[[], bytes], int]] = {
    "a full run": (lambda: text(full_run()), 201),
    "ten times a full run": (lambda: text(full_run(times=10)), 201),
    "the most samples and bytes": (most_samples, 201),
    "the most rows": (most_rows, 201),
    "the most text": (most_text, 201),
    "96 MiB of empty lists": (lambda: filled(b"[],"), 422),
    "96 MiB of fractions": (lambda: filled(b"0.5,"), 422),
    "96 MiB of zeros": (lambda: filled(b"[" + b"0," * 99_999 + b"0],"), 422),
    "441,000 unknown keys": (
        lambda: edited("variants", {f"v{n}": dict.fromkeys(map(str, range(49))) for n in range(9000)}),
        422,
    ),
    "a bomb of 400 MiB": (lambda: bytes(400 << 20), 413),
}


AT_THE_LIMITS = ("the most samples and bytes", "the most rows", "the most text")


def views(id: str) -> list[str]:
    return [f"/runs/{id}?format=json", f"/api/v1/tables?run={id}&format=latex", f"/runs/{id}?show=builds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limits", action="store_true", help="only the files that are at a limit")
    names = AT_THE_LIMITS if parser.parse_args().limits else CASES
    with (
        Cluster() as cluster,
        Server(url := cluster.create()) as server,
        Store(url) as store,
        server.watched() as held,
    ):
        headers = {"Authorization": f"Bearer {store.tokens.create('benchmark')}"}
        client = httpx.Client(base_url=server.url, headers=headers, timeout=1800)
        print(f"{'':48}{'seconds':>8}{'peak MiB':>9}")

        def ask(request: bytes | str, status: int) -> str:
            if isinstance(request, str):
                with client.stream("GET", request) as download:
                    # Slowly, so that the downloads overlap.
                    for _ in download.raise_for_status().iter_raw(1 << 20):
                        time.sleep(0.1)
                return ""
            answer = client.post("/api/v1/runs", content=request)
            if answer.status_code != status:
                sys.exit(f"{answer.status_code} {answer.text}")
            return str(answer.json().get("id", ""))

        def at_once(name: str, requests: Sequence[bytes | str], status: int = 201) -> str:
            start, first = time.perf_counter(), len(held) - 1
            with ThreadPoolExecutor(len(requests)) as pool:
                ids = list(pool.map(lambda request: ask(request, status), requests))
            print(f"{name:48}{time.perf_counter() - start:8.1f}{max(held[first:]):9.0f}", flush=True)
            return ids[0]

        stored = {}
        for name in names:
            make, status = CASES[name]
            if id := at_once(name, [gzip.compress(make(), 3)], status):
                stored[name] = id
                at_once("  viewed", [f"/runs/{id}", f"/api/v1/tables?run={id}", "/"])
        uploads = [
            most_samples(1),
            *(gzip.compress(make(2), 3) for make in (most_samples, most_rows, most_text)),
        ]
        pages = [
            "/leaderboard?rows=builds",
            *(path for name in AT_THE_LIMITS for path in views(stored[name])),
        ]
        downloads = [f"/api/v1/runs/{stored[AT_THE_LIMITS[0]]}/file"] * 32
        at_once("four uploads, ten views and 32 downloads", [*uploads, *pages, *downloads])
        print(f"Peak memory of the server: {max(held):.0f} MiB (target {TARGET_MIB} MiB)")
    sys.exit(max(held) > TARGET_MIB)


if __name__ == "__main__":
    main()
