"""The whole of a `farm.toml`, and its reader."""

import re
import tomllib
from codecs import BOM_UTF8
from collections.abc import Sequence
from functools import lru_cache
from unicodedata import normalize

from packaging.requirements import Requirement
from pydantic import PositiveFloat, ValidationError, field_validator

from cases.errors import unknown
from cases.text_files import decoded
from farm.errors import UsageError
from farm.project.ascendc import AscendCSettings
from farm.project.gate import Gate
from farm.project.scope import Numerics, Scope
from farm.project.table import Table, Texts, UnknownKeyError

FILENAME = "farm.toml"
MAX_BYTES = 2**20

# Pydantic names Python's types, and the user wrote TOML.
_EXPECTED = {
    "tuple_type": "must be a list",
    "list_type": "must be a list",
    "dict_type": "must be a table",
    "model_type": "must be a table",
    "string_type": "must be text in quotes",
}


class ProjectSettings(Table):
    name: str = ""
    # A Python file of the project, or a built-in adapter.
    adapter: str = ""
    # A shell command, run in a copy of the version.
    build: str = ""
    build_timeout: PositiveFloat = 3600
    requires: Texts = ()
    # Python files of the project, as for --spec.
    specs: Texts = ()
    scope: Scope = Scope()
    numerics: Numerics = Numerics()
    gate: Gate = Gate()
    ascendc: AscendCSettings = AscendCSettings()

    @field_validator("name")
    @classmethod
    def _compose_accents(cls, name: str) -> str:
        return normalize("NFC", name)

    @field_validator("requires")
    @classmethod
    def _check_requirements(cls, requires: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(str(Requirement(one)) for one in requires)


def text_of(content: bytes, filename: str) -> str:
    """The text of a valid file."""
    if len(content) > MAX_BYTES:
        raise UsageError(f"{filename} is too large: the limit is {MAX_BYTES >> 20} MiB")
    text = decoded(content)
    if content.strip() and not text and content != BOM_UTF8:
        raise UsageError(f"{filename}: not text. Save it as UTF-8.")
    parse(text, filename)
    return text


@lru_cache(maxsize=64)
def parse(text: str, filename: str = FILENAME) -> ProjectSettings:
    try:
        return ProjectSettings.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{filename}: not valid TOML: {error}") from None
    except RecursionError:
        raise UsageError(f"{filename}: its values are nested too deeply") from None
    except ValidationError as error:
        first = error.errors()[0]
    keys = [step for step in first["loc"] if isinstance(step, str)]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, UnknownKeyError):
        line, problem = _line_of([*keys, cause.key], text), _unknown_key(cause, in_table=bool(keys))
    else:
        line, problem = _line_of(keys, text), str(cause or _EXPECTED.get(first["type"], first["msg"]))
    raise UsageError(": ".join(filter(None, [f"{filename}:{line}", ".".join(keys), problem])))


def _unknown_key(error: UnknownKeyError, *, in_table: bool) -> str:
    if in_table and error.key in ProjectSettings.model_fields:
        return f"{error.key!r} is not a key of this table: move it above the first [table]"
    return unknown("key", error.key, error.known)


def _line_of(keys: Sequence[str], text: str) -> int:
    """tomllib keeps no positions, so each key is looked for after the one that holds it."""
    position = 0
    for key in keys:
        as_key = re.compile(
            rf"""^(?:[^#\n]*?[\[{{.,])?[ \t]*["']?({re.escape(key)})["']?[ \t]*[=.\]]""", re.M
        )
        if found := as_key.search(text, text.rfind("\n", 0, position) + 1):
            position = found.start(1)
    return text.count("\n", 0, position) + 1
