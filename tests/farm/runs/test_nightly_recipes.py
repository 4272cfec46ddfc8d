"""The manual's nightly jobs, each over a good night and a bad one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.docs.pages import PAGES
from tests.farm.runs.receiving import receiving

BLOCKS = PAGES["ci.md"].blocks
SMALLER = "--op relu --dtype float32 --cases 6 --max-elements 50 --jobs 1"
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture
def two_nights(repository, adapter):
    def check(night):
        """`night(url)` runs the job, and returns the ended process."""
        (repository.folder / "farm.toml").write_text('name = "kernels"\n')
        with receiving() as receiver:
            for fault, status, said in [("", 0, "has no baseline"), ("y += 1", 1, "with a good verdict")]:
                adapter(fault, "repo/adapter.py")
                repository()
                ended = night(receiver.url)
                assert (ended.returncode, said in ended.stdout) == (status, True), ended
        [message] = receiver.messages
        assert "1 new finding" in message["text"]

    return check


def shell(line, folder, **variables):
    return subprocess.run(line, shell=True, cwd=folder, env=variables, capture_output=True, text=True)


def test_the_cron_job(two_nights, repository, tmp_path):
    [script] = [block for block in BLOCKS if block.filename == "nightly.sh"]
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "--quiet", f"file://{repository.folder}", clone], check=True)
    (clone / script.filename).write_text(script.text)

    def night(url):
        (tmp_path / ".npu-farm.env").write_text(f"PATH='{PATH}'\nNPU_FARM_WEBHOOK_URL={url}\n")
        return shell(f"sh {clone / script.filename} {SMALLER}", "/", HOME=str(tmp_path), PATH="/usr/bin:/bin")

    two_nights(night)
    assert list(clone.glob("reports/*.html"))


def test_the_github_job_on_a_runner_that_keeps_only_its_cache(two_nights, repository, tmp_path):
    [workflow] = [block for block in BLOCKS if block.is_workflow and "schedule:" in block.text]
    job = YAML(typ="safe").load(workflow.text)["jobs"]["nightly"]
    restore, run, save, _ = job["steps"][-4:]
    assert save["if"] == "always()" and save["with"]["key"].startswith(restore["with"]["restore-keys"])
    home, cache = tmp_path / "runner", tmp_path / "cache.tar"

    def night(url):
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
        variables = job["env"] | dict.fromkeys(run["env"], url) | {"HOME": str(home), "PATH": PATH}
        shell(f'tar -xPf {cache} --wildcards "$HOME{restore["with"]["path"][1:]}"', home, **variables)
        ended = shell(
            f"{run['run']} {SMALLER}", repository.folder, GITHUB_STEP_SUMMARY=f"{home}/s.md", **variables
        )
        shell(f"tar -cPf {cache} {save['with']['path']}", home, **variables).check_returncode()
        return ended

    two_nights(night)
