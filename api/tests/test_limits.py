"""Whom the server answers, and what becomes of a job whose process runs into a limit or is killed."""

import http.client
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from kembench_api import children, intake
from kembench_api.app import create_app
from kembench_api.children import Children
from kembench_api.guard import Hosts
from kembench_results.format.runfile import TooLarge
from kembench_results.store import Store
from support import jobs
from support.bad_files import GOOD
from support.server import Server


def test_a_server_on_loopback_gives_nothing_to_a_foreign_name():
    with Store() as store:
        store.add(GOOD)

    def get(path, host):
        with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)) as connection:
            connection.request("GET", path, headers={"Host": f"{host}:{server.port}"})
            response = connection.getresponse()
            return response.status, response.read()

    with Server(env={"KEMBENCH_HOSTS": "bench.invalid"}) as server:
        for path in ("/api/v1/runs/latest/file", "/runs/latest/run.json.gz"):
            for host in ("127.0.0.1", "localhost", "bench.invalid"):
                assert get(path, host) == (200, GOOD.data)
            for host in ("other.invalid", "192.0.2.1"):
                status, body = get(path, host)
                assert status == 421 and b"KEMBENCH_HOSTS" in body


@pytest.mark.parametrize(
    ("listed", "loopback", "allowed", "refused"),
    [
        (
            "",
            True,
            "LOCALHOST. [::1]:80 127.0.0.2 a.localhost",
            "a.invalid localhost.invalid 0.0.0.0 [ 127.0.0.1.a",
        ),
        ("", False, "a.invalid 192.0.2.1", ""),
        (
            "https://A.invalid/, b.invalid:443",
            True,
            "a.invalid:8000 b.invalid localhost",
            "c.invalid c.a.invalid",
        ),
        ("a.invalid", False, "a.invalid 192.0.2.1 localhost", "b.invalid"),
        ("*", True, "a.invalid", ""),
    ],
)
def test_the_names_that_are_served(listed, loopback, allowed, refused):
    hosts = Hosts.of(listed, loopback)
    assert [name for name in f"{allowed} {refused}".split() if hosts.allow(name)] == allowed.split()


@pytest.mark.parametrize("job", [jobs.exhaust_memory, jobs.exhaust_time])
def test_a_job_at_its_limits_is_too_large_and_the_next_one_runs(job):
    with Store() as store, closing(Children(store, 0)) as workers:
        with pytest.raises(TooLarge, match=f"takes more than 400 MiB or {children.MAX_SECONDS} s"):
            workers.write(job)
        assert workers.write(Store.count_runs) == 0


def test_an_upload_whose_process_is_killed_may_be_sent_again(monkeypatch):
    with Store() as store, TestClient(create_app(store)) as client:
        headers = {"Authorization": f"Bearer {store.tokens.create('lab')}"}
        with monkeypatch.context() as patch:
            patch.setattr(intake, "admit", jobs.be_killed)
            lost = client.post("/api/v1/runs", content=GOOD.data, headers=headers)
        assert (lost.status_code, lost.headers["Retry-After"]) == (503, "1")
        assert client.post("/api/v1/runs", content=GOOD.data, headers=headers).status_code == 201
