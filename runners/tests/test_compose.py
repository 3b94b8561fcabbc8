"""The Compose stack, from nothing to two workers, through an outage, and down and up again."""

import json
import os
import secrets
import time

import httpx
import pytest

from support.containers import ROOT, base_image, docker, runner_image
from support.postgres import free_port, wait_for
from support.tools import lacking

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("compose")]

OUTAGE_SECONDS = 60
WORK = {"selectors": ["ml-kem-512/ref"], "operations": ["encaps"], "effort": "quick"}


class Stack:
    def __init__(self):
        self.name = f"kembench-test-{secrets.token_hex(4)}"
        self.url = f"http://127.0.0.1:{free_port()}"
        self.env = {
            "KEMBENCH_DATABASE_PASSWORD": f"{secrets.token_hex(8)}@:/%#",
            "KEMBENCH_WORKER_PASSWORD": secrets.token_hex(8),
            "KEMBENCH_LISTEN": self.url.removeprefix("http://"),
            "KEMBENCH_SERVICE_IMAGE": f"{self.name}-service",
            "KEMBENCH_RUNNER_IMAGE": f"{self.name}-runner",
            "KEMBENCH_WORKER_NAME": "first",
        }

    def __call__(self, *arguments, check=True, **variables):
        files = ["--env-file", os.devnull, "--file", ROOT / "docker/compose.yaml"]
        return docker("compose", "-p", self.name, *files, *arguments, check=check, env=self.env | variables)

    def kembench(self, *arguments):
        return self("exec", "-T", "service", "kembench", *arguments).stdout.strip()

    def get(self, path):
        return httpx.get(self.url + path, timeout=60).raise_for_status()

    def fleet(self, what):
        time.sleep(0.5)
        return self.get(f"/api/v1/fleet/{what}").json()[what]

    def ended(self):
        jobs = self.fleet("jobs")
        return all(job["state"] not in ("queued", "running") for job in jobs) and jobs


@pytest.fixture
def stack():
    base_image("KEMBENCH_BASE_IMAGE")
    if docker("compose", "version", check=False).returncode:
        lacking("needs Docker's Compose plugin")
    return Stack()


@pytest.fixture
def running(stack):
    stack.env |= {name: base_image(name) for name in ("KEMBENCH_BASE_IMAGE", "KEMBENCH_POSTGRES_IMAGE")}
    runner_image()  # Compose then finds the slow layers built, and does not race another test for them.
    try:
        stack("up", "--wait")
        yield stack
    finally:
        print(stack("--profile", "worker", "logs", "--tail=40", check=False).stdout)
        stack("--profile", "worker", "down", "--volumes", "--remove-orphans", "--timeout=1")
        docker("rmi", stack.env["KEMBENCH_SERVICE_IMAGE"], stack.env["KEMBENCH_RUNNER_IMAGE"], check=False)


def test_no_default_password_and_no_open_database(stack):
    refused = stack("config", check=False, KEMBENCH_DATABASE_PASSWORD="")
    assert refused.returncode
    assert "KEMBENCH_DATABASE_PASSWORD" in refused.stderr

    services = json.loads(stack("--profile", "worker", "config", "--format=json", KEMBENCH_LISTEN="").stdout)
    services = services["services"]
    assert {name: each["ports"][0]["host_ip"] for name, each in services.items() if "ports" in each} == {
        "service": "127.0.0.1"
    }
    assert {volume["type"] for each in services.values() for volume in each.get("volumes", ())} == {"volume"}
    assert stack.env["KEMBENCH_DATABASE_PASSWORD"] not in json.dumps(services["worker"])

    lab = ("--file", ROOT / "docker/compose.lab.yaml", "config", "--format=json")
    assert stack(*lab, check=False).returncode
    opened = json.loads(stack(*lab, KEMBENCH_DATABASE_LISTEN="127.0.0.2:5432").stdout)
    assert opened["services"]["database"]["ports"][0]["host_ip"] == "127.0.0.2"


def test_two_workers_an_outage_and_a_restart(running):
    stack = running
    stack.env["KEMBENCH_WORKER_TOKEN"] = stack.kembench("token", "create", "workers")
    admin = {"Authorization": f"Bearer {stack.kembench('token', 'create', 'boss', '--scope', 'admin')}"}
    stack("--profile", "worker", "up", "--wait")
    stack("run", "--detach", "--no-deps", "--env", "KEMBENCH_WORKER_NAME=second", "worker")
    wait_for(lambda: len(stack.fleet("machines")) == 2, "both workers")

    stack.kembench("job", "add", "ml-kem-512/ref", "--operation", "encaps", "--effort", "quick", "--all")
    jobs = wait_for(stack.ended, "both jobs", 300)
    assert {job["machine"]: job["state"] for job in jobs} == {"first": "done", "second": "done"}, jobs
    for job in jobs:
        page = f"/runs/{job['run'][:12]}"
        assert page in stack.get("/fleet").text
        assert page in stack.get("/runs").text
        assert job["machine"] in stack.get(page).text
        assert "kembench-runner:" in stack.get(page).text

    # The workers share this lock, so holding it keeps the job from ending before the outage begins.
    hold = "flock /var/lib/kembench/lock sh -c 'touch /tmp/held; while [ -e /tmp/held ]; do sleep 1; done'"
    worker = f"{stack.name}-worker-1"
    docker("exec", "--detach", worker, "sh", "-c", hold)
    wait_for(
        lambda: not docker("exec", worker, "test", "-e", "/tmp/held", check=False).returncode, "the lock"
    )
    order = WORK | {"machines": ["first"]}
    httpx.post(f"{stack.url}/api/v1/fleet/jobs", json=order, headers=admin, timeout=60).raise_for_status()
    wait_for(lambda: stack.fleet("jobs")[0]["state"] == "running", "the third job")
    stack("stop", "service", "database")
    docker("exec", worker, "rm", "/tmp/held")
    time.sleep(OUTAGE_SECONDS)
    stack("up", "--wait", "service")
    jobs = wait_for(stack.ended, "the third job's run", 300)
    assert [(job["state"], job["attempts"]) for job in jobs] == [("done", 1)] * 3, jobs

    stack("--profile", "worker", "down", "--remove-orphans")
    stack("up", "--wait")
    assert stack.fleet("jobs") == jobs
    assert {run["id"] for run in stack.get("/api/v1/runs").json()["items"]} == {job["run"] for job in jobs}
