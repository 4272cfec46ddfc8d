"""The product works once it is installed, away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

CHECKOUT = Path(__file__).resolve().parents[1]

pytestmark = pytest.mark.xdist_group("installing")


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *map(str, arguments)], check=True)


def wheel(folder):
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def git_url(_folder):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("the checkout is not a git repository")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A virtual environment that has never seen the checkout. Both installs share its compiled bytecode."""
    folder = tmp_path_factory.mktemp("environment")
    uv("venv", "--python", sys.executable, folder)
    return folder


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_farm_runs_a_bundled_suite(source, environment, tmp_path):
    pinned = ["--constraints", CHECKOUT / "requirements.txt"]
    uv(
        "pip",
        "install",
        "--python",
        environment,
        "--reinstall-package",
        "npu-farm",
        *pinned,
        source(tmp_path),
    )

    ran = subprocess.run(
        [environment / "bin/farm", "run", "smoke", "--op", "sigmoid", "--jobs", "1", "--json"],
        cwd=tmp_path,
        env={**os.environ, "NPU_FARM_HOME": str(tmp_path / "home"), "PYTHONPATH": ""},
        capture_output=True,
        text=True,
    )

    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout)["operators"]["sigmoid"]["pass"] > 0
