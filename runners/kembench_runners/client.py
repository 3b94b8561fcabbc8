"""Sends run files to a service. A run's id is its hash, so sending it again is always safe."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, cast

import httpx
import tenacity
from pydantic import AnyHttpUrl

from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import one_line
from kembench_results.format.runfile import SHORT_ID, RunFile

# The service takes uploads in turn, so an answer may be long in coming.
TIMEOUT = httpx.Timeout(300, connect=10)
PASSING = {408, 425, 429}
# Scattered, so that a fleet does not return all at once.
_BACK_OFF = tenacity.wait_exponential(0.5, max=15) + tenacity.wait_random(0, 0.4)

Returned = TypeVar("Returned")


class TryLater(KembenchError):
    """The service could not be reached or was busy. The same call may yet succeed."""

    def __init__(self, message: str, pause: float = 0) -> None:
        super().__init__(message)
        self.pause = pause


class Refused(KembenchError):
    """The service said no, and would again."""


@dataclass(frozen=True)
class Receipt:
    """A stored run's page. `created` is False if the service had the run already."""

    id: str
    url: str
    created: bool
    retracted: bool = False


class Service:
    """The service at `url`, and the token to show it: by default KEMBENCH_TOKEN."""

    def __init__(self, url: str, token: str | None = None) -> None:
        try:
            # httpx would mend a malformed host, and try it.
            AnyHttpUrl(url.strip())
            parsed = httpx.URL(url.strip())
        except (httpx.InvalidURL, ValueError):
            parsed = httpx.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise UsageError("the service's URL must look like https://HOST or http://HOST:PORT")
        if parsed.userinfo or parsed.query or parsed.fragment:
            raise UsageError("the service's URL takes no user, password or query; set KEMBENCH_TOKEN")
        self.url = str(parsed).rstrip("/").removesuffix("/api/v1/runs").removesuffix("/api/v1")
        self._token = (token or os.environ.get("KEMBENCH_TOKEN", "")).strip()
        if not self._token:
            raise UsageError(
                "set KEMBENCH_TOKEN; the service's admin makes one with `kembench token create NAME`"
            )
        if not (self._token.isascii() and self._token.isprintable()):
            raise UsageError("KEMBENCH_TOKEN holds characters that no token has")

    def call(self, method: str, path: str, **options: Any) -> tuple[int, dict[str, Any]]:
        """Sends a request under /api/v1 and returns its status and JSON. Raises TryLater or Refused."""
        headers = {"Authorization": f"Bearer {self._token}"}
        if "content" in options:
            headers["Content-Type"] = "application/octet-stream"
        options.setdefault("timeout", TIMEOUT)
        try:
            response = httpx.request(method, f"{self.url}/api/v1{path}", headers=headers, **options)
        except httpx.RequestError as error:
            raise TryLater(f"cannot reach {self.url}: {error or type(error).__name__}") from None
        status, answer = response.status_code, _json(response)
        if response.is_success and answer:
            return status, answer
        if response.is_success:
            raise Refused(f"{self.url} does not answer as a kembench service")
        # The token is never sent on to another address.
        moved = f"it has moved to {response.headers.get('location')}" if response.is_redirect else ""
        cause = one_line(moved or str(answer.get("detail") or response.reason_phrase))
        if response.is_server_error or status in PASSING:
            pause = response.headers.get("retry-after", "")[:9]
            raise TryLater(f"{self.url} answered {status}: {cause}", int(pause) if pause.isdecimal() else 0)
        raise Refused(f"{self.url} answered {status}: {cause}")


def check_target(url: str, token: str | None = None) -> None:
    """Refuses a wrong URL or token, but not a service that is down for now."""
    try:
        Service(url, token).call("GET", "/token", timeout=5)
    except TryLater:
        return


def patiently(
    call: Callable[[], Returned],
    patience: float,
    say: Callable[[str], object],
    sleep: Callable[[float], None],
) -> Returned:
    """Repeats a call that raises TryLater, for `patience` seconds."""
    deadline = time.monotonic() + patience

    def pause(state: tenacity.RetryCallState) -> float:
        error = cast(TryLater, state.outcome and state.outcome.exception())
        seconds = min(max(error.pause, _BACK_OFF(state)), deadline - time.monotonic())
        if seconds > 0:
            say(f"{error}; trying again in {seconds:.1f} s")
        return seconds

    passing = tenacity.retry_if_exception_type(TryLater)
    return tenacity.Retrying(sleep, lambda state: not state.upcoming_sleep > 0, pause, passing, reraise=True)(
        call
    )


def submit(
    file: RunFile,
    url: str,
    token: str | None = None,
    *,
    patience: float = 60.0,
    progress: Callable[[str], object] = lambda _: None,
) -> Receipt:
    """Sends a run, and returns once the service has confirmed it. Retries for `patience` seconds."""
    service = Service(url, token)
    post = partial(service.call, "POST", "/runs", content=file.data)
    status, answer = patiently(post, patience, progress, time.sleep)
    if answer.get("id") != file.id:
        raise Refused(f"{service.url} did not confirm run {file.id[:SHORT_ID]}")
    page = f"{service.url}/runs/{file.id[:SHORT_ID]}"
    return Receipt(file.id, page, created=status == 201, retracted=bool(answer.get("retraction")))


def _json(response: httpx.Response) -> dict[str, Any]:
    try:
        answer = response.json()
    except (ValueError, RecursionError):
        return {}
    return answer if isinstance(answer, dict) else {}
