"""Routes that send, list, fetch and retract runs."""

from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from kembench_api import shapes
from kembench_api.access import Admin, Sender, Stored, Workers
from kembench_api.intake import Intake
from kembench_api.paging import Filter, Window
from kembench_api.shapes import problems
from kembench_dashboard.app import run_file_response
from kembench_results.format.runfile import STORED_ROOM
from kembench_results.store import Store

router = APIRouter(tags=["runs"])

RunId = Annotated[str, Path(description="A run's id, or its first four or more digits")]
FILE = {"schema": {"type": "string", "format": "binary"}}
NO_RUN = problems(s404="No such run, or it was retracted")
NO_TOKEN = problems(s401="No token, or one that is unknown or revoked", s403="The token may not do this")


@router.post(
    "/runs",
    status_code=201,
    response_model=shapes.RunSummary,
    response_description="The run is stored",
    responses={
        200: {"model": shapes.RunSummary, "description": "It was stored already; nothing changed"},
        **NO_TOKEN,
        **problems(
            s408="The upload took too long",
            s413="The file is too large, packed or unpacked",
            s422="Not a run file that this version can read",
            s429="Too many uploads; see Retry-After",
            s507="The server's disk is full",
        ),
    },
    openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": FILE}}},
)
async def submit_run(request: Request, response: Response, store: Stored, token: Sender) -> object:
    """The body is the run file, gzipped or plain. Sending it twice is harmless."""
    intake: Intake = request.app.state.intake
    id, created = await intake.receive(request, token.name)
    response.status_code = 201 if created else 200
    response.headers["Location"] = f"runs/{id}"
    return await run_in_threadpool(store.info, id, retracted=True)


@router.get("/runs", response_model=shapes.Page[shapes.RunSummary])
def list_runs(
    store: Stored,
    window: Window,
    machine: Filter = None,
    suite: Filter = None,
    sender: Filter = None,
    origin: Literal["measured", "imported", "synthetic"] | None = None,
) -> object:
    """Newest first."""
    return window.page(store.runs(machine=machine, suite=suite, sender=sender, origin=origin, **window.query))


@router.get("/runs/{run}", response_model=shapes.RunSummary, responses=NO_RUN)
def get_run(store: Stored, run: RunId) -> object:
    """`latest` names the run that was stored last."""
    return store.info(run)


@router.get(
    "/runs/{run}/file",
    response_class=Response,
    responses={200: {"content": {"application/gzip": FILE}}, **NO_RUN},
)
def get_run_file(store: Stored, run: RunId) -> Response:
    """The file as it was sent, with every sample; gzipped if it came plain."""
    return run_file_response(store, run)


@router.delete("/runs/{run}", response_model=shapes.RunSummary, responses=NO_RUN | NO_TOKEN)
def retract_run(
    store: Stored, token: Sender, run: RunId, reason: Annotated[str, Query(max_length=2000)] = ""
) -> object:
    """Hides the run everywhere, and erases nothing. For its sender or an admin."""
    info = store.info(run, retracted=True)
    if info.sender != token.name and not token.allows("admin"):
        raise HTTPException(403, f"only its sender or an admin can retract run {info.short_id}")
    store.retract(info.id, token.name, reason)
    return store.info(info.id, retracted=True)


@router.post("/runs/{run}/reinstate", response_model=shapes.RunSummary, responses=NO_RUN | NO_TOKEN)
def reinstate_run(store: Stored, children: Workers, _: Admin, run: RunId) -> object:
    """Undoes a retraction. For an admin."""
    id = store.info(run, retracted=True).id
    children.write(Store.reinstate, id, room=STORED_ROOM)
    return store.info(id, retracted=True)


@router.get("/token", response_model=shapes.Identity, responses=NO_TOKEN)
async def get_token(token: Sender) -> object:
    """Whose token this is. Ask before a long measurement."""
    return token
