"""The processes that draw pages give what the server itself would, survive faults and end with it."""

import os
import signal
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

from kembench_api.app import create_app
from kembench_results import suites
from kembench_results.store import Store
from kembench_results.store.queries import LIGHT_RESULTS
from support.postgres import wait_for
from support.runs import synthetic_file
from support.server import Server, children

pytestmark = pytest.mark.full

SUITE = """
name = "in-ticks"
title = "In ticks"
unit = "ticks"
[[table]]
name = "times"
title = "Times"
rows = [{ variant = "ml-kem-768" }]
columns = [{ title = "Keygen", operation = "keygen" }]
"""


@pytest.fixture
def server(postgres_url):
    with Store(postgres_url) as store:
        store.add(synthetic_file(0))
        store.add(synthetic_file(1, suite=suites.load("etm-ml-kem").copy))
    with Server(postgres_url) as started:
        yield started


def get(server, path):
    return httpx.get(server.url + path, timeout=120)


def workers(server):
    """They are the children of the process that forks them."""
    return [pid for child in children(server.process.pid) for pid in children(child)]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_every_answer_equals_that_of_a_single_process(server, postgres_url, tmp_path):
    (tmp_path / "in-ticks.toml").write_text(SUITE)
    many = [f"variant-{number}" for number in range(LIGHT_RESULTS // 6 + 1)]
    large = synthetic_file(2, variants=many, launches=3, slices=1)
    converted = synthetic_file(3, suite=suites.load(str(tmp_path / "in-ticks.toml")).copy)
    with Store(postgres_url) as store, TestClient(create_app(store), base_url=server.url) as alone:
        store.add(large)
        store.add(converted)
        expected = {
            "/": 200,
            "/leaderboard?format=csv": 200,
            "/variants/ml-kem-768": 200,
            "/compare": 200,
            "/suites/etm-ml-kem": 200,
            "/suites/in-ticks": 200,
            f"/runs/{large.id}?show=resources": 200,
            "/variants/ml-kem-769": 404,
            "/leaderboard?format=docx": 400,
        }
        for path, status in expected.items():
            served, own = get(server, path), alone.get(path)
            assert (served.status_code, own.status_code) == (status, status), path
            assert served.content == own.content, path
    assert "ticks" in get(server, "/suites/in-ticks?format=csv").text
    assert workers(server)


def test_a_child_that_dies_costs_no_page_and_is_replaced(server):
    assert get(server, "/variants/ml-kem-512").status_code == 200
    killed = workers(server)
    for pid in killed:
        os.kill(pid, signal.SIGKILL)
    for name in ("ml-kem-768", "ml-kem-1024"):
        assert f"<h1>{name}" in get(server, f"/variants/{name}").text
    assert set(workers(server)) - set(killed)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_server(server, ending):
    assert get(server, "/").status_code == 200
    family = server.family()
    assert workers(server)
    server.process.send_signal(ending)
    wait_for(lambda: not any(map(alive, family)), "the processes to end")
    assert "Traceback" not in server.log
