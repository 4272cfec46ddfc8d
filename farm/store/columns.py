"""Column types that hide where SQLite and PostgreSQL disagree."""

import json
import zlib
from dataclasses import asdict
from typing import Any

from sqlalchemy import Dialect, LargeBinary, Text, TypeDecorator

from farm.store.run_options import RunOptions


class AnyText(TypeDecorator[str]):
    """PostgreSQL refuses NUL, and both refuse lone surrogates; a library's message may hold either."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\\0").encode(errors="backslashreplace").decode()


class Json(TypeDecorator[Any]):
    """JSON as text, because the native types refuse NaN."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str:
        return json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


class Options(Json):
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str:
        return super().process_bind_param(asdict(value), dialect)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else RunOptions(**json.loads(value))


class PackedJson(TypeDecorator[Any]):
    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes:
        return zlib.compress(json.dumps(value, separators=(",", ":")).encode(), 3)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(zlib.decompress(value))
