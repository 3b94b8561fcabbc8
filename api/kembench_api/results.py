"""Routes for results, and for the machines and variants that they are about."""

from typing import Annotated

from fastapi import APIRouter, Query

from kembench_api import shapes
from kembench_api.access import Stored
from kembench_api.paging import Filter, Window
from kembench_api.shapes import problems

router = APIRouter(tags=["results"])

NEWEST = "Only the newest result for each machine, sender, origin, variant, back end, toolchain and operation"


@router.get("/results", response_model=shapes.Page[shapes.Result], responses=problems(s404="No such run"))
def list_results(
    store: Stored,
    window: Window,
    run: Filter = None,
    machine: Filter = None,
    variant: Filter = None,
    backend: Filter = None,
    toolchain: Filter = None,
    operation: Filter = None,
    newest: Annotated[bool, Query(description=NEWEST)] = False,
) -> object:
    """The newest run's first. Only results of one run can be divided by each other."""
    found = store.results(
        run=run,
        newest=newest,
        machine=machine,
        variant=variant,
        backend=backend,
        toolchain=toolchain,
        operation=operation,
        **window.query,
    )
    return window.page(found)


@router.get("/machines", response_model=shapes.Page[shapes.Machine])
def list_machines(
    store: Stored, window: Window, architecture: Filter = None, feature: Filter = None
) -> object:
    """The one with the newest run first."""
    found = [
        machine
        for machine in store.machines()
        if architecture in (None, machine.architecture) and feature in (None, *machine.features)
    ]
    return window.page_of(found)


@router.get("/machines/{key}", response_model=shapes.Machine, responses=problems(s404="No such machine"))
def get_machine(store: Stored, key: str) -> object:
    return store.machine(key)


@router.get("/variants", response_model=shapes.Page[shapes.Variant])
def list_variants(
    store: Stored, window: Window, machine: Filter = None, kind: Filter = None, level: int | None = None
) -> object:
    """Those that have results, by name."""
    found = [
        variant
        for variant in store.variants(machine=machine)
        if kind in (None, variant.kind) and level in (None, variant.level)
    ]
    return window.page_of(found)


@router.get(
    "/variants/{name:path}", response_model=shapes.Variant, responses=problems(s404="No such variant")
)
def get_variant(store: Stored, name: str) -> object:
    return store.variant(name)
