"""The queue, its routes and its page on real PostgreSQL, with real workers whose measuring is scripted."""

import csv
import gzip
import random
import threading
from contextlib import ExitStack, contextmanager

import psycopg
import pytest
from fastapi.testclient import TestClient

from kembench_api.app import create_app
from kembench_harness.job import Job
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import Machine
from kembench_results.store import Database, DatabaseError, Store
from kembench_runners.client import Refused
from kembench_runners.fleet.admin import Fleet, FleetRequest, WrongState
from kembench_runners.fleet.packed_job import PackedJob
from kembench_runners.fleet.worker import FleetWorker, Registration
from support.cli import kembench
from support.postgres import wait_for
from support.runs import synthetic_run
from support.toy import toy

PASSWORD = "it's 100% a password"


class Lab:
    """Workers run in threads, under the workers' role. A job for the selector `forever` never ends."""

    def __init__(self, url, folder):
        self.store = Store(url)
        self.fleet = Fleet(self.store.database)
        self.fleet.grant("worker", PASSWORD)
        address = self.store.database.url.set(drivername="postgresql", username="worker", password=PASSWORD)
        self.worker_url = address.render_as_string(hide_password=False).replace(" ", "%20")
        self.folder, self.log, self.measured = folder, [], []
        self.deliver = self.store.add
        self.client = TestClient(create_app(self.store))

    def measure(self, job, attempt):
        self.measured.append(job)
        self.sources, progress, cancelled = attempt.sources, attempt.progress, attempt.cancelled
        selectors = job.selections[0].selectors
        if selectors == ("forever",):
            progress.stage("Measuring", 4)
            progress.reach(1)
            cancelled.wait()
        if selectors in (("forever",), ("broken",)):
            raise KembenchError("<b>no</b> result")
        return synthetic_run(len(self.measured))

    @contextmanager
    def worker(self, name, *features, mode="in-place", ready="is waiting for jobs"):
        identity = Registration(
            name, Machine(cpu="Test CPU", architecture="x86_64", features=features), mode, "1"
        )
        database = Database(self.worker_url)
        worker = FleetWorker(
            identity,
            database,
            self.folder,
            self.measure,
            lambda file: self.deliver(file),
            self.log.append,
            0.02,
        )
        stop, seen = threading.Event(), len(self.log)
        thread = threading.Thread(target=worker.serve, args=(stop,))
        thread.start()
        try:
            wait_for(lambda: any(ready in line for line in self.log[seen:]), "the worker", 30)
            yield
        finally:
            stop.set()
            thread.join()

    def add(self, selector="ml-kem-768", machine="one"):
        return self.fleet.add(FleetRequest(selectors=[selector], machines=[machine]))[0].id

    def reaches(self, number, state):
        return wait_for(lambda: (job := self.fleet.job(number)).state == state and job, state, 30)

    def sql(self, statement):
        with self.store.database.writing() as connection:
            connection.exec_driver_sql(f"SET LOCAL search_path = queue; {statement}")

    def token(self, scope):
        return {"Authorization": f"Bearer {self.store.tokens.create(scope, [scope])}"}


@pytest.fixture
def lab(postgres_url, tmp_path):
    lab = Lab(postgres_url, tmp_path)
    with lab.store:
        yield lab


def test_jobs_go_to_the_chosen_machines(lab):
    with pytest.raises(UsageError, match="no machine has registered"):
        lab.add()
    with ExitStack() as workers:
        for name, *features in (("arm", "asimd"), ("old", "aes"), ("new", "aes", "avx2")):
            workers.enter_context(lab.worker(name, *features))

    def targets(**where):
        return [job.machine for job in lab.fleet.add(FleetRequest(suite="etm-ml-kem", **where))]

    assert targets(features=["aes"]) == ["new", "old"]
    assert targets(features=["aes", "avx2"]) == ["new"]
    assert targets(machines=["old", "arm", "old"]) == ["old", "arm"]
    assert targets(all_machines=True) == ["arm", "new", "old"]
    with pytest.raises(UsageError, match="did you mean new"):
        targets(machines=["arm", "nwe"])
    with pytest.raises(UsageError, match="no machine has sve"):
        targets(features=["sve"])
    assert [(m.name, m.state, m.queued) for m in lab.fleet.machines()] == [
        ("arm", "offline", 2),
        ("new", "offline", 3),
        ("old", "offline", 3),
    ]
    with lab.worker("arm"):
        lab.reaches(lab.fleet.jobs("arm")[0].id, "done")
    assert [job.suite.name for job in lab.measured] == ["etm-ml-kem"] * 2
    assert len(lab.fleet.jobs(state="queued")) == 6


def test_one_job_at_a_time_and_cancelling_lets_the_next_start(lab):
    with lab.worker("one"):
        first, second, third = lab.add("forever"), lab.add(), lab.add()
        wait_for(lambda: lab.fleet.job(first).message == "Measuring: 25%", "progress")
        assert [job.state for job in lab.fleet.jobs()] == ["queued", "queued", "running"]
        assert lab.fleet.machines()[0].state == "busy"
        assert lab.fleet.cancel(second).state == "cancelled"
        lab.fleet.cancel(first)
        done = lab.reaches(third, "done")
        assert [job.state for job in lab.fleet.jobs()] == ["done", "cancelled", "cancelled"]
        assert [run.id for run in lab.store.runs()] == [done.run]
        for change in (lab.fleet.cancel, lab.fleet.retry):
            with pytest.raises(WrongState, match="is done"):
                change(third)
        lab.fleet.retry(second)
        lab.reaches(second, "done")


def test_a_refused_run_is_kept_and_a_retry_sends_it_without_measuring(lab):
    def refuse(file):
        raise Refused("the token is revoked")

    lab.deliver = refuse
    with lab.worker("one"):
        number = lab.add()
        assert "the token is revoked" in lab.reaches(number, "failed").message
        lab.deliver = lab.store.add
        lab.fleet.retry(number)
        assert lab.reaches(number, "done").attempts == 2
    assert len(lab.measured) == lab.store.count_runs() == 1
    assert list(lab.folder.glob("*.gz")) == []


def test_a_stopped_worker_hands_its_job_back(lab):
    with lab.worker("one"):
        number = lab.add("forever")
        lab.reaches(number, "running")
    assert (lab.fleet.job(number).state, lab.fleet.machines()[0].state) == ("queued", "offline")


def test_a_second_worker_of_one_name_leaves_the_job_alone(lab):
    with lab.worker("one"):
        number = lab.add("forever")
        lab.reaches(number, "running")
        with lab.worker("one", ready="another worker is connected as one"):
            pass
        job = lab.fleet.job(number)
        assert (job.state, job.attempts, lab.fleet.machines()[0].state) == ("running", 1, "busy")


def test_a_job_that_keeps_killing_its_worker_is_given_up(lab):
    with lab.worker("one"):
        pass
    deadly, following = lab.add(), lab.add()
    lab.sql(f"UPDATE procrastinate_jobs SET status = 'doing', attempts = 2 WHERE id = {deadly}")
    with lab.worker("one"):
        lab.reaches(following, "done")
    job = lab.fleet.job(deadly)
    assert (job.state, job.message) == ("failed", "its worker died; given up after 3 attempts")


def test_a_silent_machine_is_offline_and_can_be_forgotten(lab):
    with lab.worker("one"), pytest.raises(WrongState, match="stop its worker first"):
        lab.fleet.forget("one")
    stuck, _ = lab.add(), lab.add()
    lab.sql(f"UPDATE procrastinate_jobs SET status = 'doing' WHERE id = {stuck}")
    lab.sql("UPDATE machines SET stopped = false")
    lab.sql("UPDATE procrastinate_workers SET last_heartbeat = now() - interval '3 minutes'")
    assert "3 min ago" in lab.client.get("/fleet").text
    lab.fleet.forget("one")
    assert lab.fleet.machines() == []
    assert [job.state for job in lab.fleet.jobs()] == ["cancelled", "cancelled"]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [("job,paths", '["/etc"]', "may not name folders"), ("key", '"../escaped"', "key")],
)
def test_a_worker_refuses_a_job_that_names_its_files(lab, path, value, message):
    with lab.worker("one"):
        pass
    number = lab.add()
    lab.sql(f"UPDATE procrastinate_jobs SET args = jsonb_set(args, '{{{path}}}', '{value}')")
    with lab.worker("one"):
        assert message in lab.reaches(number, "failed").message
    assert lab.measured == []


def test_the_workers_role_reaches_only_the_queue(lab):
    with psycopg.connect(lab.worker_url, autocommit=True) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        assert {("runs",), ("tokens",)} <= set(tables)
        for statement in (
            *(f"SELECT FROM public.{name}" for (name,) in tables),
            "DELETE FROM queue.procrastinate_jobs",
            "INSERT INTO queue.procrastinate_jobs (queue_name, task_name) VALUES ('one', 'task')",
            "CREATE TABLE queue.mine ()",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(statement)
    with pytest.raises(UsageError, match="more rights"):
        lab.fleet.grant("kembench", PASSWORD)
    with pytest.raises(UsageError, match="at least 12 characters"):
        lab.fleet.grant("worker", "")


def test_a_wrong_password_stops_a_worker_at_once(lab):
    database = Database(lab.worker_url.replace("password@", "wrong@"))
    worker = FleetWorker(None, database, lab.folder, lab.measure, lab.deliver, print)
    with pytest.raises(DatabaseError, match="password authentication failed"):
        worker.serve(threading.Event())


def test_routes(lab):
    with lab.worker("one", "avx2"):
        pass
    client, admin, sender = lab.client, lab.token("admin"), lab.token("submit")
    jobs = "/api/v1/fleet/jobs"
    order = {"selectors": ["ml-kem-*"], "features": ["avx2"], "cc": "clang"}
    for path in (jobs, f"{jobs}/1/cancel", f"{jobs}/1/retry"):
        assert [client.post(path, json=order, headers=h).status_code for h in ({}, sender)] == [401, 403]
    assert client.get(jobs).json() == {"jobs": []}

    (job,) = client.post(jobs, json=order, headers=admin).json()["jobs"]
    assert (job["machine"], job["work"], job["state"]) == ("one", "ml-kem-* (clang)", "queued")
    assert client.post(f"{jobs}/{job['id']}/retry", headers=admin).status_code == 409
    assert client.post(f"{jobs}/{job['id']}/cancel", headers=admin).json()["state"] == "cancelled"
    assert client.post(f"{jobs}/{job['id']}/retry", headers=admin).json()["state"] == "queued"
    assert client.post(f"{jobs}/99/cancel", headers=admin).status_code == 404
    assert client.get("/api/v1/fleet/machines").json()["machines"][0]["queued"] == 1
    for wrong in (
        {"selectors": ["a"]},
        {"all_machines": True},
        {"all_machines": True, "suite": "results/suites/etm-ml-kem.toml"},
        {"all_machines": True, "selectors": ["a\0"]},
        {"all_machines": True, "selectors": ["a"], "paths": ["/etc"]},
    ):
        assert client.post(jobs, json=wrong, headers=admin).status_code == 422
    assert len(client.get(jobs).json()["jobs"]) == 1


def test_page(lab):
    assert "kembench worker --name" in lab.client.get("/fleet").text
    with lab.worker("one", "avx2"):
        lab.add("broken")
        done = lab.reaches(lab.add(), "done")
        page = lab.client.get("/fleet").text
    assert "Machines online: 1 of 1" in page
    assert f'href="/runs/{done.run[:12]}"' in page
    assert "&lt;b&gt;no&lt;/b&gt; result" in page
    exported = lab.client.get("/fleet?state=failed&table=fleet-jobs&format=csv").text
    assert [(row["Work"], row["State"]) for row in csv.DictReader(exported.splitlines())] == [
        ("broken", "failed")
    ]
    assert "Machines online: 0 of 1" in lab.client.get("/fleet").text


def test_sqlite_has_no_fleet():
    with Store() as store:
        client = TestClient(create_app(store))
        assert "A fleet needs PostgreSQL" in client.get("/fleet").text
        assert client.get("/api/v1/fleet/machines").json() == {"machines": []}
        with pytest.raises(UsageError, match="needs PostgreSQL"):
            Fleet(store.database)


def test_a_bundle_goes_only_to_workers_with_containers(lab, tmp_path):
    packed = PackedJob.of(Job(paths=[toy(tmp_path)]), print)
    order = FleetRequest(bundle=packed, all_machines=True).model_dump(mode="json")
    with lab.worker("bare"), lab.worker("boxed", mode="container"):
        with pytest.raises(UsageError, match="bare measures in place"):
            lab.fleet.add(FleetRequest(bundle=packed, machines=["bare", "boxed"]))
        (job,) = lab.client.post("/api/v1/fleet/jobs", json=order, headers=lab.token("admin")).json()["jobs"]
        assert (job["machine"], job["work"]) == ("boxed", "bundle: toy")
        lab.reaches(job["id"], "done")
    assert (lab.measured, lab.sources) == ([packed.job], packed.archives)

    (waiting,) = lab.fleet.add(FleetRequest(bundle=packed, machines=["boxed"]))
    with lab.worker("boxed"):
        assert "only in a container" in lab.reaches(waiting.id, "failed").message
    (tmp_path / "toy/table.bin").write_bytes(random.Random(1).randbytes(1 << 20))
    PackedJob.of(Job(paths=[tmp_path / "toy"]), print)
    toy(tmp_path, more='#if 0\n#include "table.bin"\n#endif')
    with pytest.raises(UsageError, match="limit is 1 MiB"):
        PackedJob.of(Job(paths=[tmp_path / "toy"]), print)


def test_job_add_sends_the_sources_of_an_artifact(lab, postgres_url, tmp_path):
    kembench("run", "--path", toy(tmp_path), "--operation", "encaps", "--effort", "quick", "--budget", "0.1")
    kembench("bundle", "latest", "--out", tmp_path / "artifact.zip")
    with lab.worker("boxed", mode="container"):
        env = {"KEMBENCH_DATABASE_URL": postgres_url}
        kembench("job", "add", "--bundle", tmp_path / "artifact.zip", "--all", "--wait", env=env)
    sent = b"".join(map(gzip.decompress, lab.sources))
    assert (tmp_path / "toy/toy.c").read_bytes() in sent
    assert lab.measured[0].selections[0].selectors == ("toy/ref",)
