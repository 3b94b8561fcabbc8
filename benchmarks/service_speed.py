"""Times the service's pages, API and ingestion on PostgreSQL, with 100 and with 1,000 synthetic runs.

Each run has 400 rows. At each size the eight newest, of 2,304 samples a row, are uploaded; the older ones
are copies of those made in SQL, with their own id, time and commit and without a file, which no page reads.
"""

import argparse
import http.client
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import sqlalchemy as sa

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from kembench_results import suites
from kembench_results.format import runfile
from kembench_results.store import Store, schema
from kembench_runners.client import submit
from support.postgres import Cluster
from support.runs import full_run
from support.server import Server

CLIENTS, MACHINES, UPLOADED, VARIANTS = 10, 4, 8, 50
TARGET_MS, TARGET_GROWTH, TARGET_INGEST_S = 200, 2, 5


def variant_names() -> list[str]:
    """Those of the shipped suites, so that their tables and claims have figures."""
    selections = [each for name in suites.names() for each in suites.load(name).selections()]
    named = [selector.partition("/")[0] for selectors, _ in selections for selector in selectors]
    preferred = sorted(dict.fromkeys(named), key=lambda name: not name.startswith("ml-kem"))
    return [*preferred, *(f"synthetic-{number}" for number in range(VARIANTS))][:VARIANTS]


def upload(server: Server, token: str, first: int) -> list[float]:
    """Seconds that each upload took."""
    names, variants, seconds = ["etm-ml-kem", "forro-xote"], variant_names(), []
    for number in range(UPLOADED):
        suite = suites.load(names[number // MACHINES]).copy
        run = full_run(
            first + number, variants=variants, cpu=f"Synthetic CPU {number % MACHINES}", suite=suite
        )
        file = runfile.pack(run)
        start = time.perf_counter()
        submit(file, server.url, token, patience=0)
        seconds.append(time.perf_counter() - start)
    return seconds


def copy_runs(store: Store, total: int) -> None:
    """Adds copies of the first uploads, each older than all before, until there are `total` runs."""
    created = "timestamptz '2025-01-01 00:00+00' - n * interval '1 hour'"
    numbers = f"generate_series({store.count_runs() + 1}, {total}) n"
    replaced = {
        "number": "n",
        "run": "n",
        "id": "encode(sha256(n::text::bytea), 'hex')",
        "commit": "md5(n::text)",
        "created": created,
        "dated": created,
        "newest": "false",
        "founded": "false",
    }
    with store.database.writing() as connection:
        for table in (schema.runs, schema.outlines, schema.variants, schema.builds, schema.results):
            names = [column.name for column in table.c]
            values = ", ".join(replaced.get(name, f'old."{name}"') for name in names)
            columns = ", ".join(f'"{name}"' for name in names)
            source = f"{numbers} JOIN {table.name} old ON old.{names[0]} = 1 + mod(n, {UPLOADED})"
            connection.execute(
                sa.text(f"INSERT INTO {table.name} ({columns}) SELECT {values} FROM {source} ORDER BY n")
            )
        connection.execute(sa.text(f"SELECT setval('runs_number_seq', {total})"))
        connection.execute(sa.text("ANALYZE"))


def addresses(store: Store) -> dict[str, str]:
    head = store.runs(suite="etm-ml-kem", limit=1)[0]
    base = store.runs(machine=head.machine, suite="etm-ml-kem", limit=2)[1]
    paths = [
        *("/", "/suites", "/suites/etm-ml-kem", "/leaderboard", "/variants", "/variants/ml-kem-768"),
        *(
            "/versus",
            "/machines",
            "/runs",
            "/runs/HEAD",
            "/runs/HEAD/builds/0",
            "/compare?base=BASE&head=HEAD",
        ),
        *("/api/v1/runs", "/api/v1/runs/HEAD", "/api/v1/runs/HEAD/file", "/api/v1/results"),
        "/api/v1/results?newest=true&machine=MACHINE",
        "/api/v1/results?variant=ml-kem-768&operation=encaps",
        *("/api/v1/machines", "/api/v1/variants", "/api/v1/suites", "/api/v1/tables?suite=etm-ml-kem"),
    ]
    return {
        path: path.replace("HEAD", head.id).replace("BASE", base.id).replace("MACHINE", head.machine)
        for path in paths
    }


def fetch(server: Server, paths: list[str]) -> list[float]:
    """Milliseconds for each, one after another on one connection."""
    connection = http.client.HTTPConnection(urlsplit(server.url).netloc)
    taken = []
    for path in paths:
        start = time.perf_counter()
        connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
        response = connection.getresponse()
        body = response.read()
        taken.append(1000 * (time.perf_counter() - start))
        if response.status != 200:
            sys.exit(f"{path}: {response.status} {body[:200]!r}")
    connection.close()
    return taken


def p95(server: Server, paths: list[str]) -> float:
    """The clients share out `paths`, and ask without a pause."""
    with ThreadPoolExecutor(CLIENTS) as pool:
        taken = pool.map(lambda client: fetch(server, paths[client::CLIENTS]), range(CLIENTS))
        return float(np.percentile(np.concatenate(list(taken)), 95))


def measure(services: list[tuple[Server, Store]], requests: int) -> list[dict[str, tuple[float, float]]]:
    """For each address, the first request since an upload, which no cache can answer, and the p95.

    The services take turns, address by address, so that the machine's drift hits both alike.
    """
    figures: list[dict[str, tuple[float, float]]] = [{} for _ in services]
    paths = [
        {name: [path] * (1 + requests) for name, path in addresses(store).items()} for _, store in services
    ]
    for (_, store), asked in zip(services, paths, strict=True):
        unseen = store.runs(offset=2 * UPLOADED, limit=1 + min(requests, 60))
        asked["uncached /runs/ID"] = [f"/runs/{run.id}" for run in unseen]
        asked["uncached /runs/ID/builds/3"] = [f"/runs/{run.id}/builds/3" for run in unseen]
        count, names = range(len(unseen)), [variant.name for variant in store.variants()]
        asked["uncached /?weight=N"] = [f"/?weight={n + 1}" for n in count]
        asked["uncached /leaderboard?rows=builds"] = [
            f"/leaderboard?rows=builds&weight={n + 1}" for n in count
        ]
        asked["uncached /variants/NAME"] = [f"/variants/{name}?operation=encaps" for name in names]
        asked["uncached /versus"] = [f"/versus?variants={names[0]},{name}" for name in names]
        asked["uncached /machines"] = [f"/machines?q={'+' * (n + 1)}" for n in count]
        asked["uncached /compare?head=ID"] = [f"/compare?head={run.id}" for run in unseen]
        asked["uncached /suites/NAME?run=ID"] = [
            f"/suites/etm-ml-kem?run={run.id}" for run in unseen if run.suite == "etm-ml-kem"
        ]
    for name in paths[0]:
        for (server, _), asked, found in zip(services, paths, figures, strict=True):
            found[name] = fetch(server, asked[name][:1])[0], p95(server, asked[name][1:])
    return figures


def report(services: list[tuple[Server, Store]], requests: int, runs: int) -> None:
    with services[-1][0].watched(seconds=1) as held:
        small, large = measure(services, requests)

    print(f"Synthetic runs of 400 rows on PostgreSQL; milliseconds; p95 with {CLIENTS} clients.")
    print(f"{'':52}{'first request':>16}{'p95':>16}")
    print(f"{'runs:':>52}" + f"{100:8}{runs:8}" * 2 + "  growth")
    for name, (first, late) in large.items():
        growth = late / small[name][1]
        miss = "  MISSED" if late >= TARGET_MS or growth > TARGET_GROWTH else ""
        print(
            f"{name:52}{small[name][0]:8.0f}{first:8.0f}{small[name][1]:8.0f}{late:8.0f}{growth:8.2f}{miss}"
        )
    print(f"Targets: p95 under {TARGET_MS} ms, growth at most {TARGET_GROWTH}.")
    print(f"Peak memory of the server and its children while pages were asked for: {max(held):.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100, help="for each address and size")
    parser.add_argument("--runs", type=int, default=1000, help="the larger size")
    options = parser.parse_args()
    with Cluster(durable=True) as cluster, ExitStack() as stack:
        services = []
        for size in (100, options.runs):
            url = cluster.create()
            server, store = stack.enter_context(Server(url)), stack.enter_context(Store(url))
            token = store.tokens.create("benchmark")
            upload(server, token, 0)
            copy_runs(store, size - UPLOADED)
            ingest = upload(server, token, UPLOADED)
            print(f"{store.count_runs():,} runs are stored", file=sys.stderr)
            services.append((server, store))
        cluster.execute("CHECKPOINT")
        report(services, options.requests, options.runs)
    print(f"Slowest of {UPLOADED} uploads of a full run: {max(ingest):.2f} s (target {TARGET_INGEST_S} s)")


if __name__ == "__main__":
    main()
