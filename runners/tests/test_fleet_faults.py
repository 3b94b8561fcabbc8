"""Real workers, a real service and a real database, each killed in turn."""

import fcntl
import json
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from kembench_results.store import Store
from kembench_runners.fleet.admin import Fleet, FleetRequest
from support.cli import kembench
from support.containers import ROOT, containers_of, runner_image
from support.fleet import WorkerProcess
from support.postgres import Cluster, wait_for
from support.server import Server
from support.toy import toy

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("fleet")]

ORDER = FleetRequest(selectors=["ml-kem-512/ref"], operations=["encaps"], effort="quick", all_machines=True)


@pytest.fixture(scope="module")
def site():
    with Cluster() as cluster:
        url = cluster.create()
        with Store(url) as store, Server(url) as server:
            fleet = Fleet(store.database)
            fleet.grant("worker", "throwaway-secret")
            env = {
                "KEMBENCH_DATABASE_URL": url.replace("//kembench:", "//worker:"),
                "KEMBENCH_SERVER": server.url,
                "KEMBENCH_TOKEN": store.tokens.create("workers"),
            }
            yield SimpleNamespace(cluster=cluster, store=store, server=server, fleet=fleet, env=env)


@contextmanager
def machine_taken(folder):
    """While the machine's lock is held, a job cannot get past its start."""
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@pytest.fixture
def worker(site, tmp_path):
    env = site.env | {"KEMBENCH_LOCK": str(tmp_path / "lock")}
    return lambda name, *options, **more: WorkerProcess(tmp_path, name, *options, env=env | more)


def queue(site, name):
    return site.fleet.add(ORDER.model_copy(update={"all_machines": False, "machines": (name,)}))[0].id


def reports(site, number, text):
    wait_for(lambda: text in site.fleet.job(number).message, repr(text))


def assert_stored_once(site, number, name, attempts):
    job = wait_for(lambda: (job := site.fleet.job(number)).state in ("done", "failed") and job, "the end")
    assert (job.state, job.attempts) == ("done", attempts), job.message
    runs = [site.store.load(info.id) for info in site.store.runs()]
    (file,) = (file for file in runs if file.run.machine.label == name)
    assert file.id == job.run
    return file


def test_a_worker_killed_before_and_after_measuring(site, worker, tmp_path, home):
    with machine_taken(tmp_path), worker("killed", "--in-place"):
        number = queue(site, "killed")
        reports(site, number, "Waiting for another run")

    site.server.kill()
    try:
        with worker("killed", "--in-place") as second:
            second.says("its worker died; queued again")
            reports(site, number, "waiting for the service")
    finally:
        site.server.start()
    (kept,) = (path.read_bytes() for path in home.glob("fleet/killed/*.gz"))

    with worker("killed", "--in-place") as third:
        assert assert_stored_once(site, number, "killed", attempts=3).data == kept
        third.process.terminate()
        assert third.process.wait() == 0


def test_a_job_goes_on_while_the_database_is_away(site, worker, tmp_path, home):
    with worker("patient", "--in-place") as patient:
        with machine_taken(tmp_path):
            number = queue(site, "patient")
            reports(site, number, "Waiting for another run")
            site.cluster.stop()
        try:
            patient.says("trying again")
            wait_for(lambda: list(home.glob("fleet/patient/*.gz")), "the run")
        finally:
            site.cluster.start()
        assert_stored_once(site, number, "patient", attempts=1)


def test_a_worker_on_a_host_starts_a_container_for_each_job(site, worker, tmp_path):
    admin = {
        "KEMBENCH_SERVER": site.server.url,
        "KEMBENCH_TOKEN": site.store.tokens.create("boss", ["admin"]),
    }

    def job(*arguments, status=0):
        return json.loads(kembench("job", *arguments, "--json", env=admin, status=status).stdout)["jobs"]

    with worker("host", KEMBENCH_RUNNER_IMAGE=runner_image()) as host:
        (long,) = job("add", "ml-kem-*", "--effort", "thorough", "--machine", "host")
        wait_for(lambda: containers_of(host.process.pid), "a container")
        job("cancel", long["id"])
        wait_for(lambda: site.fleet.job(long["id"]).state == "cancelled", "the worker to stop it")
        assert containers_of(host.process.pid) == []

        contained = toy(tmp_path / "a b;$(x)", keypair="if (getuid() != 10001) abort();")
        what = ("--path", contained, "--operation", "encaps", "--effort", "quick")
        (short,) = job("add", *what, "--machine", "host", "--wait")
    file = assert_stored_once(site, short["id"], "host", attempts=1)
    assert file.run.builds[0].variant == "toy"
    assert file.run.environment.image == runner_image()
    assert len(file.run.environment.commit.removesuffix("-dirty")) == 40 or not (ROOT / ".git").exists()
    assert [each["state"] for each in job("list", "--machine", "host")] == ["done", "cancelled"]


@pytest.mark.parametrize(
    ("name", "changes", "status", "message"),
    [
        ("../up", {}, 2, "a machine's name is"),
        ("one", {"KEMBENCH_DATABASE_URL": ""}, 2, "the fleet needs PostgreSQL"),
        ("one", {"KEMBENCH_TOKEN": "kb_wrong"}, 1, "the token is unknown"),
    ],
)
def test_a_wrong_setting_stops_a_worker(site, name, changes, status, message):
    done = kembench("worker", "--name", name, "--in-place", env=site.env | changes, status=status)
    assert message in done.stderr
