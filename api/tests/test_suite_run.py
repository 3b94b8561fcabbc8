"""The page, the API and the command draw a suite from the same run."""

import json
from datetime import UTC, datetime

import pytest
from fastapi.testclient import TestClient

from kembench_api.app import create_app
from kembench_results import suites
from kembench_results.format import runfile
from kembench_results.format.model import Machine
from kembench_results.settings import shipped
from kembench_results.store import Store
from support.cli import kembench
from support.made_up import for_suite

NAME = "etm-ml-kem"


def measured(cpu, day, backend="ref", made_for_it=True):
    file = for_suite(
        suites.load(NAME),
        [backend],
        origin="measured",
        machine=Machine(cpu=cpu, architecture="x86_64"),
        created=datetime(2026, 1, day, tzinfo=UTC),
    )
    return file if made_for_it else runfile.pack(file.run.model_copy(update={"suite": None}))


def chosen(store, files):
    """The run behind the page, the API's tables and the command's."""
    with TestClient(create_app(store)) as client:
        page = client.get(f"/suites/{NAME}", params={"format": "json"})
        api = client.get("/api/v1/tables", params={"suite": NAME})
    command = kembench("export", "--suite", NAME, "--format", "json")
    texts = (page.text, api.text, command.stdout)
    ids = [json.loads(text)["tables"][0]["provenance"]["Run"].partition(",")[0] for text in texts]
    return [next(file for file in files if file.id.startswith(id)) for id in ids]


@pytest.mark.parametrize("order", [1, -1])
def test_a_catalog_that_decides_the_claims_is_chosen_in_any_order_of_import(order):
    names = ["zen-5-vm-catalog", "skylake-vm-kyber2018"]
    catalog, _ = files = [runfile.read(shipped("results/runs") / f"{name}.json.gz") for name in names]
    with Store() as store:
        for file in files[::order]:
            store.add(file)
        assert [file.id for file in chosen(store, files)] == [catalog.id] * 3


def test_the_run_that_decides_more_claims_beats_a_newer_one_and_one_made_for_the_suite():
    deciding, extension = measured("Old", 1, made_for_it=False), measured("New", 2, "avx2")
    with Store() as store:
        store.tokens.create("lab", ["submit"])
        for file in (deciding, extension):
            store.add(file, "lab")
        store.feature("lab")
        assert [file.id for file in chosen(store, [deciding, extension])] == [deciding.id] * 3


def test_a_strangers_run_does_not_displace_the_operators_and_the_command_prefers_ones_own():
    own, strangers = measured("Ours", 1, "avx2"), measured("Theirs", 2)
    with Store() as store:
        store.add(own)
        store.add(strangers, "stranger")
        assert [file.id for file in chosen(store, [own, strangers])] == [own.id] * 3
