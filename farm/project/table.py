"""What every table of `farm.toml` has in common."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


# A list of strings. A single string stands for a list of one.
Texts = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class UnknownKeyError(ValueError):
    def __init__(self, key: str, known: list[str]) -> None:
        super().__init__(key)
        self.key, self.known = key, known


class Table(BaseModel):
    """A validator may raise ValueError: the user reads its text after the file, the line and the key."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                raise UnknownKeyError(key, known)
        return given
