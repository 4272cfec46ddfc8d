"""Keeps passwords and tokens out of messages and away from the library under test."""

import os
import re

from farm.settings import PREFIX

# Names, with commas between them, of variables that the library gets although they look like secrets.
PASS_ENV = f"{PREFIX}PASS_ENV"

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@|(?<=password=)[^&\s]+", re.IGNORECASE)
_FARM_SERVICES = re.compile(rf"{PREFIX}|PG[A-Z]+$|POSTGRES_|CELERY_|REDIS", re.IGNORECASE)
_SECRET_NAME = re.compile(r"PASS(WORD|WD|PHRASE)|._PWD$|SECRET|CREDENTIAL|API_?KEY", re.IGNORECASE)
# These words also name plain settings, such as TILING_KEY, MAX_TOKENS and FUSION_PASS.
_PERHAPS_SECRET_NAME = re.compile(
    r"_PASS$|TOKEN(?!IZER)|(^|_)(?<!TILING_)KEY($|_)|(^|_)AUTH($|_)", re.IGNORECASE
)
_PLAIN_SETTING = re.compile(r"-?\d{0,5}|true|false|on|off|yes|no", re.IGNORECASE)


def redact(text: str) -> str:
    """The text with the credentials of every URL in it hidden."""
    return _URL_CREDENTIALS.sub(lambda found: "***@" if found[0].endswith("@") else "***", text)


def _looks_secret(name: str, value: str) -> bool:
    if _SECRET_NAME.search(name) or redact(value) != value:
        return True
    return bool(_PERHAPS_SECRET_NAME.search(name)) and not _PLAIN_SETTING.fullmatch(value)


def environment_without_secrets() -> dict[str, str]:
    passed = os.environ.get(PASS_ENV, "").replace(",", " ").split()
    return {
        name: value
        for name, value in os.environ.items()
        if name in passed or not (_FARM_SERVICES.match(name) or _looks_secret(name, value))
    }


def withheld_notice() -> str:
    """Names the user's own variables that the library does not get. Empty if there are none."""
    withheld = os.environ.keys() - environment_without_secrets().keys()
    if names := ", ".join(sorted(name for name in withheld if not _FARM_SERVICES.match(name))):
        return f"Hidden from the library as possible secrets: {names}. List any that it needs in {PASS_ENV}."
    return ""
