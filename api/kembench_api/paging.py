"""Parameters that the listing routes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Query, Request

from kembench_results.store.queries import MAX_OFFSET

MAX_LIMIT = 1000

Filter = Annotated[str | None, Query(max_length=200)]


@dataclass(frozen=True)
class _Window:
    request: Request
    limit: int
    offset: int

    @property
    def query(self) -> dict[str, Any]:
        """The store's limit and offset. It asks for one more than fits, to learn if a page follows."""
        return {"limit": self.limit + 1, "offset": self.offset}

    def page(self, fetched: Sequence[object]) -> dict[str, object]:
        """Returns the page, given what the store answered to `query`."""
        following = urlencode({**self.request.query_params, "offset": self.offset + self.limit})
        return {"items": fetched[: self.limit], "next": f"?{following}" if fetched[self.limit :] else None}

    def page_of(self, everything: Sequence[object]) -> dict[str, object]:
        return self.page(everything[self.offset :])


async def _window(
    request: Request,
    limit: Annotated[int, Query(ge=1, le=MAX_LIMIT)] = 100,
    offset: Annotated[int, Query(ge=0, le=MAX_OFFSET)] = 0,
) -> _Window:
    return _Window(request, limit, offset)


Window = Annotated[_Window, Depends(_window)]
