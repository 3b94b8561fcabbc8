"""Immutable records for what a page makes by the thousand. A frozen dataclass takes five times as long."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar, dataclass_transform

__all__ = ["changed", "immutable"]

T = TypeVar("T")


@dataclass_transform(field_specifiers=(field,), frozen_default=True)
def immutable(kind: type[T]) -> type[T]:
    """A dataclass that the type checker keeps frozen, and not each call of its constructor."""
    return dataclass(unsafe_hash=True)(kind)


if TYPE_CHECKING:
    from dataclasses import replace as changed
else:

    def changed(record, /, **changes):
        """`dataclasses.replace`, for a record that holds nothing but its fields."""
        made = object.__new__(type(record))
        object.__setattr__(made, "__dict__", vars(record) | changes)
        return made
