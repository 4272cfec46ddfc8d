"""The commands and code of the manual that are only parsed, each with the reason."""

import re
from importlib.util import find_spec

REASONS = {
    r"\bfarm (serve|worker|dashboard|demo)\b": "it serves until it is stopped",
    r"--wait": "it needs workers: see tests/farm/workers",
    r"^docker compose ": "it needs the images: see tests/compose",
    r"^make ": "it sets up the checkout that the tests run in",
    r"^(pip|git pull|ssh|export|\.) ": "it changes the reader's own machine",
    r"^python (-m )?benchmarks": "it takes minutes",
    r"==\d|--versions \d": "it downloads releases",
    r"--device ": "it needs a card",
    r'"constants": \{"w": array\}': "it shows the form of an argument",
}
if not find_spec("torch"):
    REASONS[r"--lib torch"] = "PyTorch is not installed"

# Options of other programs, which the text mentions.
FOREIGN_OPTIONS = {"--local-dir", "--farm-lib", "--farm-chip", "--farm-suite"}


def reason(text):
    return next((why for pattern, why in REASONS.items() if re.search(pattern, text)), None)
