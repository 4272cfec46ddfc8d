"""Keeps passwords and tokens out of messages and away from the library under test."""

import os
import re

from farm.settings import PREFIX

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@|(?<=password=)[^&\s]+", re.IGNORECASE)
_SECRET_NAME = re.compile(
    rf"^({PREFIX}|PG[A-Z]+$|POSTGRES_|CELERY_|REDIS)|PASS(WORD|WD|PHRASE)|_PASS$|_PWD$"
    r"|TOKEN(?!IZER)|SECRET|CREDENTIAL|(^|_)(API)?KEY($|_)|(^|_)AUTH($|_)",
    re.IGNORECASE,
)


def redact(text: str) -> str:
    """The text with the credentials of every URL in it hidden."""
    return _URL_CREDENTIALS.sub(lambda found: "***@" if found[0].endswith("@") else "***", text)


def environment_without_secrets() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if not _SECRET_NAME.search(name) and redact(value) == value
    }
