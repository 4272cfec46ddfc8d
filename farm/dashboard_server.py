"""How the dashboard is started."""

import sys

from farm.identity import package_folder


def command(address: str, port: int) -> list[str]:
    """By default Streamlit listens on every interface, sends telemetry and shows tracebacks."""
    options = {
        "server.address": address,
        "server.port": port,
        "server.headless": "true",
        "server.fileWatcherType": "none",
        "browser.gatherUsageStats": "false",
        "browser.serverAddress": "127.0.0.1",
        "client.toolbarMode": "viewer",
        "client.showErrorDetails": "none",
    }
    app = package_folder("dashboard") / "app.py"
    return [
        sys.executable,
        "-P",
        "-m",
        "streamlit",
        "run",
        str(app),
        *(f"--{k}={v}" for k, v in options.items()),
    ]
