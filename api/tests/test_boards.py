"""Nobody can spoil the board, on purpose or by mistake. Through the API and the pages, on PostgreSQL."""

import socket
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from threading import Thread

import httpx
import pytest
import uvicorn
from fastapi.testclient import TestClient

from kembench_api import connections
from kembench_api.app import create_app
from kembench_dashboard import schemes
from kembench_results import suites
from kembench_results.format.model import Check, Machine, Sizes, SuiteCopy
from kembench_results.store import Store, backup
from support.cli import kembench
from support.made_up import made_up
from support.pages import parse
from support.postgres import wait_for
from support.server import Server

KEM, PLUS = "ml-kem-768", "ml-kem-plus-768-poly1305"
START = datetime(2025, 3, 1, tzinfo=UTC)
MACHINE = Machine(cpu="Example CPU", architecture="x86_64", microarchitecture="zen4", label="the lab")
MINE = {"sizes": Sizes(pk=10, sk=10, ct=10, ss=32), "known_answers": "a" * 64}


def run(day, times, variants=None, builds=None, **fields):
    """`times` gives each variant one figure for all three operations. The catalog describes its own."""
    figures = {
        f"{name}/ref": dict.fromkeys(("keygen", "encaps", "decaps"), time) for name, time in times.items()
    }
    described = {
        name: dict(schemes.catalog().get(name) or MINE) | (variants or {}).get(name, {}) for name in times
    }
    usual = {"origin": "measured", "machine": MACHINE, "created": START + timedelta(days=day)}
    return made_up(figures, described, {f"{name}/ref": builds or {} for name in times}, **usual | fields)


GOOD = run(0, {KEM: 5000, PLUS: 3000}, suite=suites.load("etm-ml-kem").copy)


class Site(TestClient):
    """The operator has stored GOOD, and `lab` has an ordinary token."""

    def __init__(self, store):
        super().__init__(create_app(store))
        self.store = store
        self.lab, self.admin = (
            {"Authorization": f"Bearer {store.tokens.create(name, [scope])}"}
            for name, scope in (("lab", "submit"), ("ops", "admin"))
        )
        store.add(GOOD)

    def upload(self, file, status=201):
        response = self.post("/api/v1/runs", content=file.data, headers=self.lab)
        assert response.status_code == status, response.text
        return response.json()

    def page(self, address):
        response = self.get(address)
        assert response.status_code == 200, response.text
        return parse(response.text)

    def figures(self, address="/"):
        table = self.page(address).exhibit()
        return dict(zip(table.column("Variant"), table.column("Decaps"), strict=True))

    def api(self, path):
        return self.get(f"/api/v1/{path}").json()

    def board_of(self, sender):
        return next(each["key"] for each in self.api("boards")["items"] if each["newest"]["sender"] == sender)

    def set_aside(self):
        table = self.page("/").exhibit("set-aside")
        return list(zip(table.column("Variant"), table.column("Why"), strict=True))


@pytest.fixture
def site(postgres_url):
    with Store(postgres_url) as store, Site(store) as client:
        yield client


def test_a_sender_replaces_only_its_own_figures_name_and_verdicts(site):
    pages = ["/", "/suites", "/suites/etm-ml-kem", "/api/v1/tables?suite=etm-ml-kem&format=csv"]
    before = [
        site.page(address).rows if "api" not in address else site.get(address).text for address in pages
    ]
    renamed = MACHINE.model_copy(update={"label": "mine now", "microarchitecture": "zen9"})
    site.upload(run(1, {KEM: 500, PLUS: 30}, machine=renamed, suite=GOOD.run.suite))
    site.upload(run(2, {KEM: 400}, machine=renamed))

    after = [site.page(address).rows if "api" not in address else site.get(address).text for address in pages]
    assert after == before and site.figures() == {KEM: "5,000", PLUS: "3,000"}
    assert "mine now" not in site.page("/").text + site.page("/suites").text
    (machine,) = site.api("machines")["items"]
    assert (machine["label"], machine["microarchitecture"], machine["runs"]) == ("the lab", "zen4", 3)
    assert site.api("suites/etm-ml-kem")["runs"] == {machine["key"]: GOOD.id}
    newest = site.api(f"results?newest=true&variant={KEM}&operation=decaps")["items"]
    assert [(row["sender"], row["median"]) for row in newest] == [("lab", 400), (None, 5000)]

    theirs = f"/leaderboard?machine={site.board_of('lab')}"
    assert site.figures(theirs) == {KEM: "400", PLUS: "30.00"}
    assert "sent by lab" in site.get(f"{theirs}&format=csv").text and "not featured" in site.page(theirs).text
    machines = site.page(f"/variants/{KEM}").exhibit("back-ends").all("tr", kind="section")
    assert [each.text for each in machines] == ["Zen 4", "Zen 9 (lab)"]


def test_an_admin_chooses_whose_machines_are_featured(site, postgres_url, tmp_path):
    site.upload(run(1, {KEM: 500}))
    assert "Zen 4 (lab)" not in site.page("/").text
    assert site.put("/api/v1/featured/lab", headers=site.lab).status_code == 403
    assert "did you mean lab" in site.put("/api/v1/featured/labs", headers=site.admin).text
    assert site.put("/api/v1/featured/lab", headers=site.admin).json() == {"senders": ["lab"]}
    assert site.figures(site.page("/").link("Zen 4 (lab)")) == {KEM: "500"}

    backup.write(site.store, tmp_path / "backup.zip")
    with Store() as restored:
        backup.restore(restored, tmp_path / "backup.zip")
        assert restored.boards() == site.store.boards() and restored.featured() == ["lab"]
    assert kembench("feature", "lab", "--undo", env={"KEMBENCH_DATABASE_URL": postgres_url}).stdout == ""
    assert "Zen 4 (lab)" not in site.page("/").text


def test_a_date_in_the_future_is_refused_and_a_stored_one_can_be_displaced(site):
    future = run(0, {KEM: 500}, created=datetime(2062, 1, 1, tzinfo=UTC))
    assert "2062-01-01 00:00 UTC, in the future" in site.upload(future, 422)["detail"]
    site.store.add(future, received=START + timedelta(days=1))
    site.store.add(run(2, {KEM: 4000}))
    assert site.figures()[KEM] == "4,000"


def test_the_catalogs_caveat_and_the_shipped_suite_win_over_uploaded_copies(site):
    shipped = suites.load("etm-ml-kem")
    rewritten = shipped.copy.toml.replace(shipped.title, "Everything holds")
    assert rewritten != shipped.copy.toml
    whitewashed = {PLUS: {"caveat": "", "security": "IND-CCA2"}}
    id = site.upload(
        run(1, {KEM: 500, PLUS: 30}, whitewashed, suite=SuiteCopy(name=shipped.name, toml=rewritten))
    )["id"]
    caveat = schemes.catalog()[PLUS].caveat
    assert "key is reused" in caveat
    assert site.api(f"variants/{PLUS}")["caveat"] == caveat
    assert {row["caveat"] for row in site.api(f"results?variant={PLUS}")["items"]} == {caveat}
    board = f"machine={site.board_of('lab')}"
    for address in (
        f"/leaderboard?{board}",
        f"/variants/{PLUS}?{board}",
        f"/runs/{id}",
        f"/api/v1/tables?run={id}",
    ):
        assert "key is reused" in site.get(address).text, address
    page = site.page(f"/suites/etm-ml-kem?run={id}")
    assert page.all("h1")[0].text == shipped.title


def test_synthetic_figures_take_no_place_even_from_a_featured_sender(site):
    site.store.feature("lab")
    fast = run(1, {KEM: 5, PLUS: 3, "other": 1}, origin="synthetic")
    site.upload(fast)
    site.store.add(run(2, {KEM: 5, PLUS: 3, "other": 1}, origin="synthetic"))
    assert site.figures() == site.figures("/leaderboard") == {KEM: "5,000", PLUS: "3,000"}
    assert "synthetic" not in site.page("/").text
    assert "not measurements" in site.page(f"/leaderboard?machine={site.board_of('lab')}").text


UNCHECKED = {"checks": (Check(name="known answers", outcome="skipped", detail="its manifest has no digest"),)}
MISTAKES = {
    "It is noisier.": [run(1, {KEM: {"median": 900, "noisy": True}})],
    "It gave no figure.": [run(1, {KEM: "failed"})],
    "Its run was interrupted.": [run(1, {KEM: 900}, interrupted=True)],
    "It was built from another revision, or to judge a change.": [
        run(1, {KEM: 900}, builds={"revision": "v0.1"})
    ],
    "Its known answers or sizes are not those of the catalog's variant.": [
        run(1, {KEM: 900}, {KEM: {"known_answers": "0" * 64}}),
        run(2, {KEM: 900}, {KEM: MINE | {"known_answers": ""}}),
        run(3, {KEM: 900}, {KEM: {"known_answers": ""}}, UNCHECKED),
    ],
}


@pytest.mark.parametrize("reason", MISTAKES)
def test_an_honest_mistake_displaces_nothing_and_is_announced(site, reason):
    for file in MISTAKES[reason]:
        site.store.add(file)
    assert site.figures()[KEM] == site.figures(site.page("/").permalink)[KEM] == "5,000"
    assert site.set_aside() == [(KEM, reason)] * len(MISTAKES[reason])
    assert [table["name"] for table in site.get("/leaderboard?format=json").json()["tables"]] == [
        "leaderboard"
    ]
    shown = site.api(f"boards/{site.board_of(None)}/results")["items"]
    assert {row["run"] for row in shown} == {GOOD.id}
    assert site.page(f"/variants/{KEM}").exhibit("back-ends").column("Decaps") == ["5,000"]

    site.store.add(run(5, {KEM: 4000}))
    assert site.figures()[KEM] == "4,000"


def test_a_board_that_holds_only_a_borrowed_name_shows_nothing_under_it(site):
    other = "ml-kem-512"
    site.upload(run(1, {other: 9}, {other: MINE}))
    key = site.board_of("lab")
    assert site.page(f"/leaderboard?machine={key}").exhibit().rows == []
    assert "not the catalog's variant" in site.page(f"/variants/{other}").text
    for address in ("/machines", f"/versus?machine={key}", f"/?machine={key}", "/variants"):
        assert "9.00" not in site.page(address).text


def test_a_variant_whose_bytes_have_changed_leaves_the_board_and_says_so(site):
    site.store.add(run(1, {"mine": 700}))
    changed = run(2, {"mine": {"median": 900, "noisy": True}}, {"mine": {"known_answers": "b" * 64}})
    site.store.add(changed)
    assert site.figures("/?folded=show")["mine"] == "~900"
    assert site.set_aside() == [("mine", "The variant's bytes have changed since.")]
    site.store.retract(changed.id, "test")
    assert site.figures("/?folded=show")["mine"] == "700"


@pytest.mark.full
def test_the_151st_run_hides_nothing_and_can_be_cited(site):
    for day in range(1, 151):
        site.store.add(run(day, {f"mine-{day}": 100}))
    page = site.page("/leaderboard?rows=builds")
    assert len(page.exhibit().rows) == 152 and site.figures()[KEM] == "5,000"
    site.store.add(run(200, {KEM: 1}))
    assert site.page(page.permalink).exhibit().rows == page.exhibit().rows


@pytest.mark.parametrize("toml", ["a" + ".a" * 30_000 + " = 1", "a = " + "[" * 30_000], ids=["key", "list"])
def test_a_suite_that_is_nested_too_deeply_is_refused_at_the_door(site, toml):
    file = run(1, {KEM: 500}, suite=SuiteCopy(name="deep", toml=toml))
    assert "line 1: nested too deeply" in site.upload(file, 422)["detail"]
    site.store.add(file)  # As an earlier version would have.
    assert "cannot be read" in site.page("/suites").text


HALVES = [
    b"",
    b"GET /healthz HTTP/1.1\r\nHost: x",
    b"POST /api/v1/fleet/jobs HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{",
]


def test_half_sent_requests_do_not_stop_the_health_check(postgres_url):
    resource = pytest.importorskip("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    with Server(postgres_url) as server, ExitStack() as held:
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (1024, 1024))
        for number in range(1100):
            connection = held.enter_context(socket.create_connection(("127.0.0.1", server.port), 120))
            connection.sendall(HALVES[number % 3])
        assert httpx.get(f"{server.url}/healthz", timeout=120).status_code == 200
        assert "Too many open files" not in server.log and "Traceback" not in server.log


def test_a_half_sent_request_is_ended_however_it_trickles(site, monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.3)
    server = uvicorn.Server(uvicorn.Config(site.app, http=connections.TimedProtocol, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_for(lambda: server.started, "the server")
            for half in (HALVES[1], HALVES[2].replace(b"9", b"99999")):
                with (
                    socket.create_connection(listener.getsockname()) as connection,
                    pytest.raises(ConnectionError),
                ):
                    connection.sendall(half)
                    for _ in range(2000):
                        time.sleep(0.03)
                        connection.sendall(b"x")
        finally:
            server.should_exit = True
            thread.join()
