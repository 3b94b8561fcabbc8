"""The server's peak memory on PostgreSQL, as synthetic files at each limit are uploaded and then viewed.

One server takes them all, so each figure is the peak so far. It is sampled, and counts the child processes.
"""

import gzip
import json
import sys
import time
from collections.abc import Callable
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

TARGET_MIB = 500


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


def most_rows() -> bytes:
    variants = [f"synthetic-{number}" for number in range(MAX_ROWS // 4)]
    return text(
        synthetic_run(variants=variants, operations=["encaps", "decaps"], launches=12, slices=7, calls=8)
    )


def most_text() -> bytes:
    """One emoji makes Python hold a whole string at four bytes a character."""
    run = synthetic_run(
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


def main() -> None:
    with (
        Cluster() as cluster,
        Server(url := cluster.create()) as server,
        Store(url) as store,
        server.watched() as held,
    ):
        headers = {"Authorization": f"Bearer {store.tokens.create('benchmark')}"}
        client = httpx.Client(base_url=server.url, headers=headers, timeout=600)
        print(f"{'':40}{'MiB sent':>9}{'status':>7}{'seconds':>8}{'peak MiB':>9}{'viewed':>7}")

        def case(name: str, body: bytes, status: int, copies: int = 1) -> None:
            start = time.perf_counter()
            with ThreadPoolExecutor(copies) as pool:
                answers = list(pool.map(lambda _: client.post("/api/v1/runs", content=body), range(copies)))
                seconds, uploaded = time.perf_counter() - start, max(held)
                if max(answer.status_code for answer in answers) != status:
                    sys.exit(f"{name}: {answers[0].status_code} {answers[0].text}")
            if status == 201:
                id = json.loads(answers[0].text)["id"]
                paths = [f"/runs/{id}", f"/api/v1/tables?run={id}", "/", *[f"/api/v1/runs/{id}/file"] * 7]
                with ThreadPoolExecutor(len(paths)) as pool:
                    list(pool.map(lambda path: client.get(path).raise_for_status().status_code, paths))
            figures = f"{len(body) / 2**20:9.1f}{status:7}{seconds:8.1f}{uploaded:9.0f}{max(held):7.0f}"
            print(f"{name:40}{figures}", flush=True)

        for name, (make, status) in CASES.items():
            case(name, gzip.compress(make(), 3), status)
        case("the most samples, plain, twice at once", most_samples(1), 201, copies=2)
        print(f"Peak memory of the server: {max(held):.0f} MiB (target {TARGET_MIB} MiB)")


if __name__ == "__main__":
    main()
