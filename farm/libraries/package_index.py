"""Tells uv where pip gets its packages, since uv does not read pip's settings."""

import configparser
import os
import sys
from pathlib import Path

from platformdirs import site_config_dir, user_config_path

from farm.errors import UsageError
from farm.secrets import redact
from farm.settings import PREFIX

# pip's option, uv's variable for it, and what separates several values there.
_OPTIONS = (
    ("index-url", "UV_INDEX_URL", " "),
    ("extra-index-url", "UV_EXTRA_INDEX_URL", " "),
    ("find-links", "UV_FIND_LINKS", ","),
    ("trusted-host", "UV_INSECURE_HOST", " "),
    ("cert", "SSL_CERT_FILE", " "),
    ("client-cert", "SSL_CLIENT_CERT", " "),
    ("proxy", "ALL_PROXY", " "),
)
_UV_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_CONFIG_FILE")


def _pip_files() -> list[Path]:
    """In pip's order: later files win."""
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    system = [*site_config_dir("pip", multipath=True).split(os.pathsep), "/etc"]
    user = [] if Path(named).is_file() else [Path("~/.pip").expanduser(), user_config_path("pip")]
    folders: list[str | Path] = [*system, *user, sys.prefix]
    return [*(Path(folder, "pip.conf") for folder in folders), Path(named)]


def pip_settings() -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(_pip_files(), encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        raise UsageError(f"cannot read pip's settings: {redact(str(error))}") from None
    sections = [parser[name] for name in ("global", "install") if name in parser]
    from_variables = {name[4:]: value for name, value in os.environ.items() if name.startswith("PIP_")}
    return {
        name.lower().replace("_", "-"): value
        for section in (*sections, from_variables)
        for name, value in section.items()
        if value
    }


def uv_environment() -> dict[str, str]:
    """Variables, and not options, so that a password is in no list of processes. uv's own settings win."""
    pip = pip_settings()
    if any(map(os.environ.get, _UV_INDEX_VARIABLES)) or _uv_file_names_an_index():
        pip.pop("index-url", None)
    # pip passes over a folder of wheels that is missing, and uv would stop.
    links = [one for one in pip.pop("find-links", "").split() if "://" in one or Path(one).exists()]
    pip |= {"find-links": " ".join(links)} if links else {}
    translated = {
        variable: separator.join(pip[option].split())
        for option, variable, separator in _OPTIONS
        if option in pip
    }
    # Building a package runs its code. It may need the index's password, but none of the farm's settings.
    return translated | {
        name: value for name, value in os.environ.items() if not name.upper().startswith(PREFIX)
    }


def index_options() -> list[str]:
    return ["--no-index"] if pip_settings().get("no-index", "").lower() in ("1", "true", "yes", "on") else []


def _uv_file_names_an_index() -> bool:
    files = [folder / "uv.toml" for folder in (Path.cwd(), user_config_path("uv"), Path("/etc/uv"))]
    return any(path.is_file() and b"index" in path.read_bytes() for path in files)
