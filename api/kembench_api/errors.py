"""Every error leaves the API as `{"detail": "the cause"}`."""

import logging

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import one_line
from kembench_results.store import DatabaseError, NotFound

log = logging.getLogger("uvicorn.error")


def handle_errors(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, ClientDisconnect, KembenchError):
        app.add_exception_handler(kind, _answer)


async def _answer(_: Request, error: Exception) -> JSONResponse:
    headers = None
    match error:
        case HTTPException():
            status, cause, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"][1:] or fault["loc"]))
            status, cause = 422, f"{place}: {fault['msg']}"
        case ClientDisconnect():
            status, cause = 400, "the body is cut short"
        case DatabaseError():
            # The message names the database's host and user, which are not for the public.
            log.error("%s", error)
            status, cause, headers = 503, "the database does not answer", {"Retry-After": "2"}
        case NotFound():
            status, cause = 404, str(error)
        case UsageError():
            status, cause = 422, str(error)
        case _:
            status, cause = 409, str(error)
    return JSONResponse({"detail": one_line(cause)}, status, headers)
