"""Quicker forms of a frozen dataclass and a cached property, for what is made anew for every case."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """Frozen only to the type checker: a guard at run time makes one four times as slow to create."""
    return dataclass(unsafe_hash="__hash__" not in vars(cls))(cls)


class once(Generic[T]):  # noqa: N801
    """`functools.cached_property` without the lock that it has in Python 3.11."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, _: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = self.compute(instance)
        setattr(instance, self.compute.__name__, value)
        return value
