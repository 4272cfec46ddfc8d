"""The commands and code of the manual that are only parsed, each with the reason."""

import re
from importlib.util import find_spec

REASONS = {
    r"^farm demo$": "its five runs are long: tests/farm/mutation makes them once, with --json",
    r"^docker compose up farm$": "it never ends: tests/compose starts its stack so, with --detach",
    r"^(make|\.) ": "it sets up, tests or enters the checkout that the tests run in",
    r"^pip ": "it installs from the network: see tests/test_installing.py",
    r"^git pull ": "it changes the checkout that the tests run in",
    r"^(ssh|export) ": "it needs a second machine: tests/compose uses such URLs without the tunnel",
    r"^python (-m )?benchmarks": "it takes minutes",
    r"==\d|--versions \d": "it downloads releases",
    r"ctypes\.CDLL": "it is the example's adapter, which tests/farm/libraries runs and compares with it",
    r"import (mlx|openvino)": "it needs a release that is downloaded",
    r"--device ": "it needs a card",
    r'"constants": \{"w": array\}': "it shows the form of an argument",
}
if not find_spec("torch"):
    REASONS[r"--lib torch"] = "PyTorch is not installed"

# Options of other programs, which the text mentions.
FOREIGN_OPTIONS = {"--cce-auto-sync", "--local-dir", "--farm-lib", "--farm-chip", "--farm-suite"}


def reason(text):
    return next((why for pattern, why in REASONS.items() if re.search(pattern, text)), None)


def needs_compose(line):
    """tests/compose/test_manual.py runs these."""
    return line.startswith("docker compose ") and not reason(line)
