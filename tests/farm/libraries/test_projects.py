"""Projects that the farm builds, with a real compiler."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from farm.errors import UsageError
from farm.libraries.naming import snapshot_of
from farm.settings import Settings
from tests.farm.libraries.c_project import BROKEN, CMAKE, DROPS_TAIL, KERNEL, SOUND, CProject

EXAMPLE = Path(__file__).parents[3] / "examples" / "c_library"


@pytest.fixture
def project(repository, tmp_path):
    return CProject(repository.folder, counter=tmp_path / "builds.txt")


def git(folder, *arguments):
    options = ("user.name=t", "user.email=t@example.org", "protocol.file.allow=always")
    command = ["git", "-C", folder, *(word for one in options for word in ("-c", one)), *arguments]
    subprocess.run(command, check=True, capture_output=True)


def test_commits_are_built_once_and_bisection_steps_over_one_that_fails(farm, suite, project, repository):
    commits = []
    for number, count in enumerate([SOUND, SOUND, BROKEN, SOUND, DROPS_TAIL]):
        project.set_count(count, number)
        commits.append(repository())
    finding = farm("run", suite(8, 9), "--json --jobs 2 --lib repo@main --baseline repo@main~4").finding
    assert (finding["change"], len(project.builds)) == ("new", 2)

    found = farm("bisect --json", finding["id"]).json
    assert (found["commit"], found["last_good"]) == (commits[4], commits[3])
    assert [one["bad"] for one in found["tried"] if "does not build" in one["reading"]] == [None]
    assert farm("repro", finding["id"]).status == farm("run", suite(9), "--lib repo").status == 1
    assert len(project.builds) == len(set(project.builds))
    assert not list(project.folder.glob("*.so"))


@pytest.mark.parametrize(
    ("count", "relu", "symptom"),
    [(DROPS_TAIL, "< 0 ? 0 : x[i]", "tail"), (SOUND, "> 0 ? x[i] : 0", "lost_nan")],
)
def test_a_nan_that_is_lost_at_the_end_goes_with_its_cause(farm, project, count, relu, symptom):
    project.set_count(count)
    project.write({"k.c": KERNEL.replace("< 0 ? 0 : x[i]", relu)})
    ran = farm("run --json --lib repo --op relu --dtype float32 --cases 100 --max-elements 5000")
    assert ran.finding["symptom"] == symptom


@pytest.mark.parametrize(
    ("build", "more", "said"),
    [("make", "", "k.c:3"), ("echo waiting; sleep 600", "build_timeout = 0.3", "raise build_timeout")],
    ids=["error", "time limit"],
)
def test_a_failed_build_is_no_verdict_and_shows_its_log(farm, suite, project, home, build, more, said):
    project.configure(build, more)
    project.set_count(BROKEN)
    ran = farm("run", suite(3), "--jobs 2 --lib repo")
    [log] = home.glob("builds/*.log")
    assert (ran.status, len(project.builds)) == (3, 1)
    assert all(text in ran.out + ran.err for text in (said, str(log), log.read_text().splitlines()[-1]))


def test_a_stale_library_among_the_sources_is_built_again(farm, suite, tmp_path):
    project = CProject(tmp_path / "no-git")
    subprocess.run(["make"], cwd=project.folder, check=True, capture_output=True)
    project.set_count(DROPS_TAIL)
    assert farm("run", suite(9), "--lib no-git").status == 1


def test_cmake_builds_a_url_with_its_submodule_and_scripts(farm, suite, project, repository, tmp_path):
    headers = tmp_path / "headers"
    shutil.move(project.folder / "include", headers)
    for command in (["init"], ["add", "."], ["commit", "-m", "sound"]):
        git(headers, *command)
    git(project.folder, "submodule", "add", "../headers", "include")
    project.write({"build.sh": f"#!/bin/sh\n{CMAKE}\n", ".gitattributes": "k.c export-ignore\n"})
    (project.folder / "build.sh").chmod(0o755)
    project.configure("./build.sh")
    repository("v1")
    (headers / "count.h").write_text(f"#define COUNT {DROPS_TAIL}\n")
    git(headers, "commit", "-am", "faulty")
    git(project.folder, "submodule", "update", "--remote")
    repository("v2")

    url = project.folder.as_uri()
    ran = farm("run", suite(9), f"--json --lib {url}@v2 --baseline repo@v1")
    assert (ran.status, ran.finding["change"], ran.json["library"]["name"]) == (1, "new", "repo")
    assert len({snapshot_of(text, Settings()).digest for text in (f"{url}@v2", "repo@v2", "repo")}) == 1


def test_a_commit_older_than_the_farm_toml_uses_the_newer_sides(farm, suite, project, repository):
    git(project.folder, "add", "k.c", "Makefile", "include")
    git(project.folder, "commit", "-m", "before the farm")
    project.set_count(DROPS_TAIL)
    repository()
    assert farm("run", suite(9), "--lib repo@main~1").status == 0
    git(project.folder, "checkout", "--detach", "main~1")
    assert farm("run", suite(9), "--json --lib repo@main --baseline repo@main~1").finding["change"] == "new"


def test_what_a_build_installs_stays_with_its_version(farm, suite, adapter, tmp_path):
    adapter(name="project/adapter.py", extra="import installed_by_the_build")
    install = "import site; open(site.getsitepackages()[0] + '/installed_by_the_build.py', 'w')"
    (tmp_path / "project/farm.toml").write_text(f"build = '''python -c \"import numpy; {install}\"'''")
    assert farm("run", suite(3), "--lib project").status == 0
    assert subprocess.run(
        [sys.executable, "-c", "import installed_by_the_build"], capture_output=True
    ).returncode


def test_neither_a_build_nor_a_host_finds_the_users_repository(
    farm, suite, project, repository, monkeypatch, adapter
):
    adapter(name="repo/tests/adapter.py", extra="assert 'GIT_DIR' not in os.environ")
    project.configure("! git rev-parse --git-dir")
    repository()
    monkeypatch.setenv("GIT_DIR", str(project.folder / ".git"))
    monkeypatch.setenv("NPU_FARM_HOME", str(project.folder / "data"))
    assert farm("run", suite(3), "--lib repo").status == 0


def test_a_project_leaves_out_what_git_ignores_and_secrets(project, repository, home):
    project.write({".env": "TOKEN=1", ".clang-tidy": ""})
    (project.folder / "link.c").symlink_to("k.c")
    repository()
    project.write({"libk.so": "", ".netrc": "", "new.c": "", "out/CMakeCache.txt": "", "out/k.o": ""})
    working, committed = (snapshot_of(text, Settings()).files for text in ("repo", "repo@main"))
    assert working == committed | {"new.c": b""}
    assert (".env" in working, ".clang-tidy" in working, working["link.c"]) == (False, True, working["k.c"])


def test_a_project_in_a_subfolder_imports_from_its_top_and_from_src(farm, suite, adapter, repository):
    adapter(name="repo/lib/tests/adapter.py", extra="import at_top, in_src")
    project = CProject(repository.folder / "other")
    project.write({"../lib/at_top.py": "", "../lib/src/in_src.py": ""})
    project.write({"../lib/farm.toml": 'adapter = "tests/adapter.py"'})
    repository()
    assert farm("run", suite(3), "--lib repo/lib@main").status == 0
    assert len(snapshot_of("repo/lib/farm.toml", Settings()).files) == 4


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('adapter = "missing.py"', "farm.toml: adapter: there is no file missing.py"),
        ('adapter = "pytorch"', "must be the relative path"),
        ('adapter = "torch"\nspecs = ["/etc/x.py"]', "specs: '/etc/x.py' must be"),
    ],
)
def test_a_farm_toml_that_names_nothing_says_so(home, tmp_path, text, said):
    (tmp_path / "farm.toml").write_text(text)
    with pytest.raises(UsageError, match=said):
        snapshot_of(".", Settings())


def test_a_finding_of_a_built_project_becomes_a_test(farm, suite, project):
    project.set_count(DROPS_TAIL)
    farm("repro", farm("run", suite(9), "--json --lib repo").finding["id"], "--pytest test_it.py")
    script = "import test_it; [test() for name, test in vars(test_it).items() if name.startswith('test_')]"
    assert b"AssertionError" in subprocess.run([sys.executable, "-c", script], capture_output=True).stderr


def test_the_example_passes_all_that_it_claims(farm):
    report = farm("run --json --cases 30 --max-elements 3000 --lib", EXAMPLE).json
    assert (report["findings"], sorted(report["operators"])) == ([], ["relu", "sigmoid", "softmax"])
    assert len((EXAMPLE / "farm.toml").read_text().splitlines()) < 10
    manual = (EXAMPLE.parents[1] / "docs/projects.md").read_text()
    assert all((EXAMPLE / name).read_text() in manual for name in ("farm.toml", "adapter.py"))
