"""The workers' image has what a project's build needs."""

import json
import subprocess

import pytest

from tests.farm.libraries.c_project import CMAKE, DROPS_TAIL, CProject

pytestmark = pytest.mark.xdist_group("compose")

COMMIT = "git add -A && git -c user.name=t -c user.email=t@example.org commit -qm change"
CLI = 'docker compose run --rm -T --user "$(id -u)" cli'


def test_workers_build_two_commits_with_cmake_and_the_fault_is_bisected(stack, tmp_path):
    project = CProject(tmp_path, CMAKE)
    subprocess.run(f"git init -qb main && {COMMIT}", shell=True, cwd=tmp_path, check=True)
    project.set_count(DROPS_TAIL)
    subprocess.run(COMMIT, shell=True, cwd=tmp_path, check=True)

    submit = "submit --lib .@main --baseline .@main~1 --name built --op relu --dtype float32 --cases 60"
    report = json.loads(
        stack.shell(f"{CLI} {submit} --max-elements 99 --wait --json || [ $? = 1 ]", tmp_path)
    )
    [finding] = [one for one in report["findings"] if one["kind"] == "wrong"]
    found = json.loads(stack.shell(f"{CLI} bisect {finding['id']} --run {report['run']} --json", tmp_path))

    assert (finding["change"], found["commit"]) == ("new", report["library"]["commit"])
