"""Telling a suite from the other YAML and JSON files of a checkout."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Any

_SUITE_KEYS = ("name", "description", "seed", "rule", "generate", "cases", "waivers")
_LISTS = ("generate", "cases", "waivers")
_SUITE_NAME = re.compile(r"(atk|ttk)_.*|.*\.farm\.\w+", re.IGNORECASE)
_ATK_KEY = re.compile(r"""["'](aclnn_name|range_values)["']\s*:""")
_LIST_KEY = re.compile(r"""(^|["'])(generate|cases|waivers)["']?\s*:\s*($|[\[#])""", re.MULTILINE)
_OPERATOR_KEY = re.compile(r"""\bops?["']?\s*:""")


def _nearest(key: object, names: Collection[str]) -> str | None:
    return next(iter(get_close_matches(str(key).lower(), names, n=1, cutoff=0.75)), None)


def is_our_suite(data: Any) -> bool:
    """Also with misspelt keys, which must be an error and no reason to pass the file over."""
    if not isinstance(data, dict):
        return False
    given = {_nearest(key, _SUITE_KEYS): value for key, value in data.items()}
    lists = {key: given[key] for key in _LISTS if key in given}
    entries = [entry for value in lists.values() for entry in (value if isinstance(value, list) else [value])]
    mappings = [entry for entry in entries if isinstance(entry, dict)]
    if any(_nearest(key, ("op", "ops")) for entry in mappings for key in entry):
        return True
    return bool(lists) and None not in given and ("generate" in lists or not mappings)


def was_meant_as_suite(text: str, path: Path) -> bool:
    """For a file that cannot be parsed: whether its name or its words are those of a case file."""
    if _SUITE_NAME.fullmatch(path.name):
        return True
    if path.suffix.lower() == ".json" and _ATK_KEY.search(text):
        return True
    return bool(_LIST_KEY.search(text) and _OPERATOR_KEY.search(text))
