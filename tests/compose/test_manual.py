"""The manual's compose commands, as they are written."""

import json
import shutil

import pytest

from farm.identity import package_folder
from tests.compose.stack import CHECKOUT, Stack
from tests.docs.not_run import needs_compose
from tests.docs.pages import PAGES

pytestmark = pytest.mark.xdist_group("compose")

SUITE = "cases:\n  - {op: sigmoid, inputs: [{dtype: float16, shape: [1000]}]}\n"


def block_with(words, page="operations.md"):
    [block] = [one for one in PAGES[page].blocks if words in one.text]
    return [one.line for one in block.commands if needs_compose(one.line)]


SUBMITTING = block_with("cli submit")
OPENING, BACKING_UP = block_with("remote-workers.yml"), block_with("pg_dump")


def test_no_compose_command_is_left_out():
    every = [one.line for page in PAGES.values() for one in page.commands if needs_compose(one.line)]
    assert sorted(every) == sorted([*SUBMITTING, *OPENING, *BACKING_UP])


@pytest.mark.parametrize("line", SUBMITTING)
def test_one_command_submits_from_the_users_disk(stack, tmp_path, line):
    shutil.copytree(package_folder("opsnn"), tmp_path / "my-kernels/opsnn")
    (tmp_path / "suite.yaml").write_text(SUITE)

    printed = stack.shell(f"{line} --op sigmoid --json --junit report.xml", tmp_path)

    assert json.loads(printed)["counts"]["pass"] > 0
    assert "<testsuite" in (tmp_path / "report.xml").read_text()


def test_the_passwords_for_other_machines_can_be_read(stack):
    *_, printed = [stack.shell(line, CHECKOUT) for line in OPENING]

    assert printed.split() == stack.passwords


def test_a_backup_brings_the_runs_into_a_new_farm(stack, tmp_path):
    stack.compose("exec", "-T", "farm", "farm", "submit", "--op", "relu", "--cases", "2", "--wait")
    listing = ("exec", "-T", "farm", "farm", "runs", "--json", "--limit", "1")
    dump, *restore = BACKING_UP
    stack.shell(dump, tmp_path)
    new = Stack(tmp_path, 0, {})
    try:
        for line in restore:
            new.shell(line, tmp_path)
        assert new.compose(*listing) == stack.compose(*listing)
    finally:
        new.remove()
