"""The database of runs, on SQLite or PostgreSQL."""

from kembench_results.store.database import Database, DatabaseError
from kembench_results.store.records import (
    Board,
    MachineInfo,
    NotFound,
    Retraction,
    RunInfo,
    StoredResult,
    Timing,
    TooHeavy,
    VariantInfo,
)
from kembench_results.store.runs import Store, resolve
from kembench_results.store.tokens import Scope, Token, Tokens

__all__ = [
    "Board",
    "Database",
    "DatabaseError",
    "MachineInfo",
    "NotFound",
    "Retraction",
    "RunInfo",
    "Scope",
    "Store",
    "StoredResult",
    "Timing",
    "Token",
    "Tokens",
    "TooHeavy",
    "VariantInfo",
    "resolve",
]
