"""The database of runs, on SQLite or PostgreSQL. All but `resolve` is imported at its first use."""

from importlib import import_module
from typing import TYPE_CHECKING

from kembench_results.store.references import resolve

if TYPE_CHECKING:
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
    from kembench_results.store.runs import Store
    from kembench_results.store.tokens import Scope, Token, Tokens
else:

    def __getattr__(name: str) -> object:
        for module in ("records", "database", "tokens", "runs") if name in __all__ else ():
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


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
