"""The API in process, on SQLite. test_service.py has the real server on PostgreSQL."""

import csv
import gzip
import io
import json
import random
import re
import time
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from kembench_api.app import create_app
from kembench_dashboard import schemes
from kembench_results import render, suites
from kembench_results.format import runfile
from kembench_results.format.model import SuiteCopy
from kembench_results.report import Report
from kembench_results.store import Store
from support.bad_files import BAD_FILES, GOOD, edited
from support.made_up import made_up
from support.runs import cost, synthetic_file

DOCS = Path(__file__).parents[2] / "docs"
RUNS = "/api/v1/runs"


class Service(TestClient):
    def __init__(self, store):
        super().__init__(create_app(store))
        self.store = store

    def token(self, name, scope="submit"):
        return {"Authorization": f"Bearer {self.store.tokens.create(name, [scope])}"}

    def items(self, path, **filters):
        response = self.get(f"/api/v1/{path}", params=filters)
        assert response.status_code == 200, response.text
        return response.json()["items"]


def serving(folder):
    with Store(f"sqlite:///{folder / 'test.sqlite'}") as store, Service(store) as service:
        service.lab = service.token("lab")
        yield service


@pytest.fixture
def service(tmp_path):
    yield from serving(tmp_path)


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    yield from serving(tmp_path_factory.mktemp("empty"))


FILES = [synthetic_file(seed, cpu=f"CPU {seed % 2}") for seed in range(3)]


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    for service in serving(tmp_path_factory.mktemp("filled")):
        for file in FILES:
            service.store.add(file, "lab" if file is FILES[0] else None)
        yield service


def refusal(response, status):
    assert response.status_code == status, response.text
    return response.json()["detail"]


def test_a_run_is_stored_once_and_shows_its_sender(service):
    first = service.post(RUNS, content=GOOD.data, headers=service.lab)
    again = service.post(RUNS, content=gzip.decompress(GOOD.data), headers=service.token("other"))
    assert (first.status_code, again.status_code) == (201, 200)
    assert (first.json()["id"], first.json()["sender"]) == (GOOD.id, "lab")
    assert service.items("runs") == [first.json()] == [again.json()]
    assert service.get(first.url.join(first.headers["location"])).json() == first.json()
    assert service.get(f"{RUNS}/{GOOD.id[:8]}/file").content == GOOD.data


def test_every_write_needs_a_token_in_force(service):
    service.store.tokens.revoke("lab")
    paths = service.get("/api/v1/openapi.json").json()["paths"]
    writes = [(method, path) for path, methods in paths.items() for method in methods if method != "get"]
    assert len(writes) >= 3
    for method, path in writes:
        for headers in ({}, service.lab, {"Authorization": "Basic bGFi"}, {"Authorization": b"Bearer \xff"}):
            response = service.request(method, re.sub(r"\{\w+\}", "1234", path), headers=headers, json={})
            assert "token" in refusal(response, 401)
            assert response.headers["www-authenticate"] == "Bearer"


def test_only_the_sender_or_an_admin_retracts(service):
    other, admin = service.token("other"), service.token("admin", "admin")
    service.post(RUNS, content=GOOD.data, headers=service.lab)
    run = f"{RUNS}/{GOOD.id}"
    assert "only its sender or an admin" in refusal(service.delete(run, headers=other), 403)
    for name, headers in [("lab", service.lab), ("admin", admin)]:
        assert service.get("/api/v1/tables").status_code == 200
        retraction = service.delete(run, params={"reason": "turbo\0on"}, headers=headers).json()["retraction"]
        assert (retraction["by"], retraction["reason"]) == (name, "turbo on")
        assert [service.items(path) for path in ("runs", "results", "machines", "variants")] == [[]] * 4
        for path in (run, f"{run}/file", f"/api/v1/tables?run={GOOD.id}", f"/api/v1/results?run={GOOD.id}"):
            assert "was retracted" in refusal(service.get(path), 404)
        assert service.post(RUNS, content=GOOD.data, headers=other).json()["retraction"] == retraction
        assert "scope admin" in refusal(service.post(f"{run}/reinstate", headers=service.lab), 403)
        assert service.post(f"{run}/reinstate", headers=admin).json()["retraction"] is None
        assert len(service.items("results")) == 3


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause_and_stores_nothing(empty, name):
    make, cause = BAD_FILES[name]
    response = empty.post(RUNS, content=make(), headers=empty.lab)
    assert cause in refusal(response, 413 if name == "compression bomb" else 422)
    assert empty.store.generation() == 0


def places(value, path=""):
    inner = (
        value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    )
    return [place for key, item in inner for place in (f"{path}{key}", *places(item, f"{path}{key}."))]


@pytest.mark.full
def test_any_value_in_any_field_is_refused_or_can_be_shown(monkeypatch, request):
    monkeypatch.setenv("KEMBENCH_UPLOADS_PER_MINUTE", "10000")
    service, chance, stored = request.getfixturevalue("service"), random.Random(1), 0
    values = [None, 0, 1, 1e-9, 5e-324, 1e19, 2**63 - 1, "", "😀/%", [], {}, "9000-12-31T23:59:59-23:59"]
    for place in places(json.loads(gzip.decompress(GOOD.data))):
        for value in chance.sample(values, 4):
            response = service.post(RUNS, content=edited(place, value), headers=service.lab)
            assert response.status_code in (200, 201, 422), (place, value)
            if response.status_code == 201:
                stored += 1
                id = response.json()["id"]
                for path in (f"/api/v1/results?run={id}", f"/api/v1/tables?run={id}", f"/runs/{id}"):
                    assert service.get(path).status_code == 200, (place, value, path)
    assert stored > 30


def test_an_oversized_body_is_refused_whether_or_not_it_says_so(empty, monkeypatch):
    monkeypatch.setattr(runfile, "MAX_JSON_BYTES", 1 << 20)
    body = bytes((1 << 20) + 1)
    for content in (body, iter([body])):
        assert "body is larger" in refusal(empty.post(RUNS, content=content, headers=empty.lab), 413)
    assert "2 MiB" in refusal(empty.post("/api/v1/fleet/jobs", content=body * 2), 413)


def test_the_rate_is_limited_for_each_token(monkeypatch, request):
    monkeypatch.setenv("KEMBENCH_UPLOADS_PER_MINUTE", "2")
    service = request.getfixturevalue("service")
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    sent = [service.post(RUNS, content=GOOD.data, headers=service.lab) for _ in range(3)]
    assert [response.status_code for response in sent] == [201, 200, 429]
    assert (sent[2].headers["retry-after"], "2 uploads a minute" in sent[2].text) == ("60", True)
    assert service.post(RUNS, content=GOOD.data, headers=service.token("other")).status_code == 200
    now[0] += 61
    assert service.post(RUNS, content=GOOD.data, headers=service.lab).status_code == 200


def test_listings_filter(filled):
    machine = FILES[0].run.machine_key
    assert [run["id"] for run in filled.items("runs", machine=machine)] == [FILES[2].id, FILES[0].id]
    assert [run["id"] for run in filled.items("runs", sender="lab")] == [FILES[0].id]
    assert filled.items("runs", origin="measured") == filled.items("runs", suite="\0") == []
    wanted = {"variant": "ml-kem-768", "backend": "ref", "operation": "encaps"}
    rows = filled.items("results", newest=True, toolchain="gcc -O3", **wanted)
    assert [row["run"] for row in rows] == [FILES[2].id, FILES[1].id, FILES[0].id]
    assert rows[0]["median"] == pytest.approx(cost(**wanted), rel=0.01)
    assert len(filled.items("results", run=FILES[0].id[:6])) == 18
    assert [each["cpu"] for each in filled.items("machines", feature="avx2")] == ["CPU 0", "CPU 1"]
    assert filled.items("machines", architecture="aarch64") == filled.items("variants", level=4) == []
    assert filled.get(f"/api/v1/machines/{machine}").json()["runs"] == 2
    assert filled.get("/api/v1/variants/ml-kem-768").json()["backends"] == ["avx2", "ref"]


@pytest.mark.parametrize("path", ["runs", "results", "machines", "variants", "suites"])
def test_pages_add_up_to_the_whole(filled, path):
    filters = {"backend": "ref", "operation": "keygen"} if path == "results" else {}
    response = filled.get(f"/api/v1/{path}", params={"limit": 1, **filters})
    items = response.json()["items"]
    while following := response.json()["next"]:
        response = filled.get(response.url.join(following))
        items += response.json()["items"]
    assert items == filled.items(path, **filters)
    assert len(items) > 1


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("runs?limit=1001", 422, "limit: Input should be less than or equal to 1000"),
        ("results?offset=-1", 422, "offset: "),
        ("tables?format=pdf", 422, "format: "),
        ("runs/0000", 404, "no stored run starts with 0000"),
        ("runs/%00", 404, "is not a run's id"),
        ("variants/mlkem-768", 404, "did you mean ml-kem-768"),
        ("suites/etm-mlkem", 404, "did you mean etm-ml-kem"),
        ("tables?run=latest&suite=results/suites/etm-ml-kem.toml", 404, "unknown suite"),
        ("tables?suite=etm-ml-kem", 404, "there is no run of the suite"),
        ("tables?backend=neon", 404, "no results"),
        ("tables?table=absent", 404, "unknown table"),
        ("nothing", 404, "/api/docs"),
        ("runs/latest/reinstate", 405, "Method Not Allowed"),
    ],
)
def test_a_wrong_request_names_its_cause(filled, path, status, cause):
    assert cause in refusal(filled.get(f"/api/v1/{path}"), status)


def test_a_suite_is_drawn_from_its_newest_run(service):
    figures = {"ml-kem-768/ref": {"decaps": 200_000}, "ml-kem-plus-768-poly1305/ref": {"decaps": 54_321}}
    described = {name: dict(variant) for name, variant in schemes.catalog().items()}
    file = made_up(figures, described, suite=suites.load("etm-ml-kem").copy)
    service.store.add(file)
    report = Report(suites.load("etm-ml-kem"), file)
    assert service.get("/api/v1/suites/etm-ml-kem").json()["runs"] == {file.run.machine_key: file.id}
    for format, media_type in [("json", "json"), ("csv", "csv"), ("latex", "tex"), ("markdown", "markdown")]:
        response = service.get("/api/v1/tables", params={"suite": "etm-ml-kem", "format": format})
        assert response.text == render.render([*report.tables, *report.claims], format)
        assert media_type in response.headers["content-type"]
        assert re.search(r"54\D{0,3}3\d\d", response.text), response.text


def test_a_faulty_suite_in_a_run_spoils_only_its_own_tables(service):
    service.store.add(synthetic_file(suite=SuiteCopy(name="mine", toml="= not TOML")))
    assert [suite["name"] for suite in service.items("suites") if not suite["shipped"]] == ["mine"]
    assert "the run's suite mine" in refusal(service.get("/api/v1/tables?suite=mine"), 409)
    assert service.get("/api/v1/tables").status_code == 200


def test_submitted_text_stays_text(service):
    text = "=1+1 <script>alert(1)</script> \\input{x}"
    run = service.post(RUNS, content=edited("builds.0.backend", text), headers=service.lab).json()["id"]
    service.post(RUNS, content=edited("rows.0.operation", text), headers=service.lab)
    assert service.items("results", run=run)[0]["backend"] == text
    exported = {f: service.get(f"/api/v1/tables?format={f}").text for f in ("csv", "latex", "markdown")}
    assert all("alert" in export for export in exported.values())
    assert not [cell for row in csv.reader(io.StringIO(exported["csv"])) for cell in row if cell[:1] == "="]
    assert "\\input{" not in exported["latex"]
    assert not re.search(r"(?<!\\)<script>", exported["markdown"])
    for page in ("/", "/leaderboard", f"/runs/{run}", "/variants/ml-kem-768"):
        assert "<script>alert" not in service.get(page).text


@pytest.mark.parametrize("path", ["/", "/absent", "/healthz", "/api/docs", RUNS, "/api/v1/nothing"])
def test_every_answer_carries_the_policy(empty, path):
    headers = empty.get(path).headers
    assert headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
    assert headers["x-content-type-options"] == "nosniff"


def test_the_manual_lists_every_route(empty):
    paths = empty.get("/api/v1/openapi.json").json()["paths"]
    routes = {
        f"{m.upper()} {path.removeprefix('/api/v1')}" for path, methods in paths.items() for m in methods
    }
    assert set(re.findall(r"^\| `([A-Z]+ /\S*)`", (DOCS / "api.md").read_text(), re.MULTILINE)) == routes
