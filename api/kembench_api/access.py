"""What a route asks for by annotation: the store, the child processes, and the token behind a write."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from kembench_api.children import Children
from kembench_results.store import Store, Token

_bearer = HTTPBearer(scheme_name="token", description="From `kembench token create NAME`", auto_error=False)


async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


Stored = Annotated[Store, Depends(_store)]


async def _children(request: Request) -> Children:
    children: Children = request.app.state.children
    return children


Workers = Annotated[Children, Depends(_children)]


def _sender(store: Stored, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> Token:
    token = store.tokens.verify(given.credentials) if given else None
    if token is None:
        cause = "the token is unknown or revoked" if given else "send a token: Authorization: Bearer TOKEN"
        raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})
    if not token.allows("submit"):
        raise HTTPException(403, f"the token of {token.name} lacks the scope submit")
    return token


Sender = Annotated[Token, Depends(_sender)]


async def _admin(token: Sender) -> Token:
    if not token.allows("admin"):
        raise HTTPException(403, f"the token of {token.name} lacks the scope admin")
    return token


Admin = Annotated[Token, Depends(_admin)]
