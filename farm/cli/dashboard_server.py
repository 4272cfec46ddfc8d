"""How the dashboard is started."""

import os
import socket
import sys

from farm.errors import UsageError
from farm.identity import package_folder

UPLOAD_MEGABYTES = 64
# Streamlit's own variable: the names under which a proxy or another machine reaches the dashboard.
ALLOWED_HOSTS = "STREAMLIT_SERVER_ALLOWED_HOSTS"


def _require_free(address: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        socket.create_server((address, port), family=family).close()
    except OSError as error:
        why = error.strerror.partition(" (")[0] if error.strerror else error
        raise UsageError(
            f"cannot listen on {address}:{port}: {why}. Choose another --port or --address."
        ) from None


def command(address: str, port: int) -> list[str]:
    """By default Streamlit listens on every interface, sends telemetry and shows tracebacks."""
    _require_free(address, port)
    options = {
        "server.address": address,
        "server.port": port,
        "server.headless": "true",
        "server.fileWatcherType": "none",
        "server.maxUploadSize": UPLOAD_MEGABYTES,
        "browser.gatherUsageStats": "false",
        "browser.serverAddress": "127.0.0.1",
        "client.toolbarMode": "viewer",
        "client.showErrorDetails": "none",
        "client.showErrorLinks": "false",
        "runner.magicEnabled": "false",
        "runner.postScriptGC": "false",
        "theme.baseFontSize": 15,
        "theme.light.primaryColor": "#1f5fbf",
        "theme.light.backgroundColor": "#ffffff",
        "theme.light.secondaryBackgroundColor": "#f2f4f7",
        "theme.dark.primaryColor": "#3573c9",
        "theme.dark.backgroundColor": "#0e1117",
        "theme.dark.secondaryBackgroundColor": "#1d222c",
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    # Any other name could be a web page's own, pointed at this machine so as to drive the dashboard.
    hosts = [
        "localhost",
        "127.0.0.1",
        "::1",
        address,
        *os.environ.get(ALLOWED_HOSTS, "").replace(",", " ").split(),
    ]
    flags += [f"--server.allowedHosts={host}" for host in hosts]
    return [
        sys.executable,
        "-P",
        "-m",
        "npu_farm.dashboard",
        "run",
        str(package_folder("dashboard") / "app.py"),
        *flags,
    ]
