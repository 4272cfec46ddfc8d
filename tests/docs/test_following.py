"""Follows each page in a reader's folder: saves its files, makes its changes, and runs its commands."""

import re
import subprocess
import sys

import numpy as np
import pytest

import cases
from farm.project import settings
from tests.docs import not_run
from tests.docs.pages import PAGES, SHELLS, patched
from tests.docs.serving import serve_until_ready, server_in
from tests.docs.workspace import prepared

pytestmark = pytest.mark.xdist_group("docs")

# tests/farm/runs/test_nightly_recipes.py runs the block in bash.
ONLY_SHOWN = ("text", "nginx", "cpp", "cmake", "json", "bash")
# Added to a command whose output the page does not quote, so that it ends in seconds.
SMALLER = {
    r"^farm (run|mutate)\b": "--cases 4 --jobs 1",
    r"^farm (run|submit)( smoke| nightly)?(?!.* --op)( --|$)": "--op softmax",
    r"^farm mutate\b": "--mutants 1 --live-cases 4",
    r"--search\b": "--search 1",
}


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    return prepared(tmp_path_factory.mktemp("reader"))


def run(command, workspace):
    line = command.line
    assert re.match(r"(farm|pytest) ", line), f"give a reason in not_run.py: {line}"
    if not command.says:
        line = " ".join([line, *(more for pattern, more in SMALLER.items() if re.search(pattern, line))])
    ran = workspace.shell(line)
    shown = f"{line}\n{ran.stdout}\n{ran.stderr}"
    if command.says:
        assert ran.returncode == (not re.match("No (new )?findings", command.says)), shown
        assert all(words in ran.stdout for words in command.says.split(": ")), shown
    else:
        findings = ran.returncode == 1 and line.startswith("farm")
        # The one mutant that is tried may be harmless.
        harmless = "0 of 0 live mutants" in ran.stdout
        # The runs before it were made smaller than their baseline's.
        too_small = line == "farm verdict" and re.match(
            "No verdict .* cases, against", ran.stdout.splitlines()[-1]
        )
        assert ran.returncode == 0 or findings or harmless or too_small, shown
        assert "Traceback" not in ran.stderr, shown


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if page.blocks])
def test_a_reader_can_follow_the_page(name, template, tmp_path, request):
    workspace, saved, python = template.copy(tmp_path / "reader"), None, []
    for block in PAGES[name].blocks:
        if block.filename:
            workspace.write(saved := block.filename, block.text)
        if block.language in SHELLS or block.is_workflow:
            for command in block.commands:
                if not_run.reason(command.line) or not_run.needs_compose(command.line):
                    continue
                if server_in(command.line):
                    serve_until_ready(command.line, workspace, request.getfixturevalue("redis_server").url)
                else:
                    run(command, workspace)
        elif block.language == "diff":
            # A first line `--- NAME` says which file, where that is not the one saved last.
            named, diff = re.fullmatch(r"(?:--- (.*?)\n)?(.*)", block.text, re.DOTALL).groups()
            workspace.write(named or saved, patched((workspace.folder / (named or saved)).read_text(), diff))
        elif block.language == "python":
            compile(block.text, name, "exec")
            python += [] if not_run.reason(block.text) else [block.text]
        elif block.language == "yaml":
            cases.parse_suite(block.text.encode(), name)
        elif block.language == "toml":
            settings.parse(block.text, name)
        else:
            assert block.language in ONLY_SHOWN, f"a block in {block.language!r} is not checked"
    if python:
        # In one process, since a block may use what those before it import.
        subprocess.run([sys.executable, "-c", "\n".join(python)], cwd=tmp_path, check=True)


def test_many_cores_are_as_much_quicker_as_the_tutorial_says():
    times = []
    for block in PAGES["tutorial.md"].blocks:
        if block.language == "python":
            source = block.text
        elif block.language == "diff":
            source = patched(source, block.text)
        elif block.commands[0].says == "No findings":
            exec(source, library := {})
            library["run"]("sigmoid", [np.zeros(4_000_000, np.float16)], {})
            times.append(library["last_report"]()["time_us"])
    one_core, many_cores = times
    assert one_core > 30 * many_cores
