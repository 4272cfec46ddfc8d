"""How the dashboard is started."""

import sys

from farm.identity import package_folder

UPLOAD_MEGABYTES = 64


def command(address: str, port: int) -> list[str]:
    """By default Streamlit listens on every interface, sends telemetry and shows tracebacks."""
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
        "theme.baseFontSize": 15,
        "theme.light.primaryColor": "#1f5fbf",
        "theme.dark.primaryColor": "#4d8fe8",
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    return [
        sys.executable,
        "-P",
        "-m",
        "dashboard",
        "run",
        str(package_folder("dashboard") / "app.py"),
        *flags,
    ]
