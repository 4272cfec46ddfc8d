"""Values that came from a user's file. A case names them by content, and a store keeps the bytes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import ClassVar

from cases.errors import SuiteError


@dataclass(frozen=True)
class SavedValues:
    name: str  # the dtype and the digest of the bytes, such as float16-9f2c...
    # Flat and row-major. Only the process that read the file holds them; others fetch them.
    held: bytes | None = field(default=None, compare=False, repr=False)

    # A store sets this. It gives the bytes of a name, or raises KeyError.
    fetch: ClassVar[Callable[[str], bytes]] = dict[str, bytes]().__getitem__

    @classmethod
    def of(cls, content: bytes, dtype: str) -> "SavedValues":
        return cls(f"{dtype}-{sha256(content).hexdigest()}", content)

    @property
    def dtype(self) -> str:
        return self.name.partition("-")[0]

    def content(self) -> bytes:
        try:
            return SavedValues.fetch(self.name) if self.held is None else self.held
        except KeyError:
            raise SuiteError(
                f"this farm does not hold the saved values {self.name}: give them as a `file`"
            ) from None
