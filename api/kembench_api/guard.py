"""What holds for every request: the host names that are served, the security headers and the body's size."""

import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import HTTPException
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kembench_results.format import runfile

UPLOAD_PATH = "/api/v1/runs"
MAX_OTHER_BODY = 2 << 20

# Plotly and Swagger UI set styles inline, and draw icons and downloads from data: and blob: addresses.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


@dataclass(frozen=True)
class Hosts:
    """The host names that a server answers to.

    A web page can point its own name at 127.0.0.1 and then read a local server through the user's browser.
    Only the Host header gives that away.
    """

    listed: frozenset[str] = frozenset()
    loopback: bool = False  # Whether the server listens only there.

    @classmethod
    def of(cls, listed: str, loopback: bool) -> "Hosts":
        """Returns those of a list that commas or spaces separate. It may hold ports and whole URLs."""
        return cls(frozenset(map(_host_name, listed.replace(",", " ").split())), loopback)

    def allow(self, header: str) -> bool:
        name = _host_name(header)
        if not (self.loopback or self.listed) or {name, "*"} & self.listed:
            return True
        try:
            return ipaddress.ip_address(name).is_loopback or not self.loopback
        except ValueError:
            return name.rpartition(".")[2] == "localhost"


def _host_name(text: str) -> str:
    try:
        return (urlsplit(text if "//" in text else f"//{text}").hostname or text).removesuffix(".")
    except ValueError:
        return text


class Guard:
    def __init__(self, app: ASGIApp, hosts: Hosts) -> None:
        self._app, self._hosts = app, hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        limit = runfile.MAX_JSON_BYTES if scope["path"].endswith(UPLOAD_PATH) else MAX_OTHER_BODY
        declared = Headers(scope=scope).get("content-length", "")
        received = 0

        async def limited() -> Message:
            nonlocal received
            if not (declared.isdecimal() and int(declared) > limit):
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            raise HTTPException(413, f"the body is larger than the limit of {limit >> 20} MiB")

        async def secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if self._hosts.allow(Headers(scope=scope).get("host", "localhost")):
            await self._app(scope, limited, secured)
        else:
            cause = (
                "this server does not answer to that host name; its operator can list it in KEMBENCH_HOSTS"
            )
            await JSONResponse({"detail": cause}, 421)(scope, receive, secured)
