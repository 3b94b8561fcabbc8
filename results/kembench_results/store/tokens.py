"""Tokens for the API. Only a hash is kept; 256 random bits need no salt or slow hash."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, get_args

import sqlalchemy as sa

from kembench_results.errors import UsageError, unknown
from kembench_results.store.database import Database
from kembench_results.store.queries import matching
from kembench_results.store.records import NotFound
from kembench_results.store.schema import tokens

Scope = Literal["submit", "admin"]

PREFIX = "kb_"
NAME = r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}"
IN_FORCE = tokens.c.revoked.is_(None)


@dataclass(frozen=True)
class Token:
    """The name is the sender's identity: a new token of the same name takes over its runs."""

    name: str
    scopes: tuple[str, ...]
    created: datetime
    revoked: datetime | None
    digest: str

    def allows(self, scope: Scope) -> bool:
        return scope in self.scopes or "admin" in self.scopes


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, scopes: Iterable[str] = ("submit",)) -> str:
        """Makes a token and returns its secret, which cannot be shown again."""
        if not re.fullmatch(NAME, name):
            raise UsageError("a token's name is a letter or digit, then up to 63 of those or of . _ @ -")
        chosen = tuple(sorted(set(scopes)))
        for scope in chosen:
            if scope not in get_args(Scope):
                raise unknown("scope", scope, get_args(Scope))
        secret = PREFIX + secrets.token_urlsafe(32)
        if not self.add(Token(name, chosen, datetime.now(UTC), None, _digest(secret))):
            raise UsageError(f"{name} has a token already; first `kembench token revoke {name}`")
        return secret

    def add(self, token: Token) -> bool:
        """Stores a token. Returns False, with no change, if it is known or its name has one in force."""
        with self._database.writing() as connection:
            try:
                with connection.begin_nested():
                    connection.execute(tokens.insert(), {**vars(token), "scopes": " ".join(token.scopes)})
            except sa.exc.IntegrityError:
                return False
        return True

    def verify(self, secret: str) -> Token | None:
        """The token with this secret, unless it was revoked."""
        with self._database.reading() as connection:
            query = sa.select(tokens).where(tokens.c.digest == _digest(secret), IN_FORCE)
            row = connection.execute(query).first()
        return _token(row) if row else None

    def all(self) -> list[Token]:
        """Returns every token, the revoked ones included, oldest first."""
        with self._database.reading() as connection:
            query = sa.select(tokens).order_by(tokens.c.created, tokens.c.digest)
            return [_token(row) for row in connection.execute(query)]

    def revoke(self, name: str) -> None:
        change = tokens.update().where(*matching(tokens, name=name), IN_FORCE)
        with self._database.writing() as connection:
            if connection.execute(change.values(revoked=datetime.now(UTC))).rowcount:
                return
        raise NotFound(str(unknown("token", name, (token.name for token in self.all() if not token.revoked))))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _token(row: Any) -> Token:
    return Token(row.name, tuple(row.scopes.split()), row.created, row.revoked, row.digest)
