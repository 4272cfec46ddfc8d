"""A version includes the code that it loads from its environment."""

import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from farm.libraries import fingerprints
from farm.libraries.dependencies import changes, fingerprint_modules
from farm.libraries.naming import snapshot_of
from farm.store import versions
from farm.store.database import Store
from farm.store.tables import Version

WAYS_TO_LOAD = {
    "import": "import kernels; y = y + kernels.offset()",
    "computed name": "import importlib; y = y + importlib.import_module('kernel' + 's').offset()",
    "shared library": "import ctypes; y = y + ctypes.CDLL('libkernels.so').offset()",
    "variable": "import ctypes; y = y + ctypes.CDLL(os.environ['KERNELS'] + '/libkernels.so').offset()",
}


@pytest.fixture
def use_kernels(tmp_path, monkeypatch):
    """Puts kernels that add an offset into the environment, in a folder of their own."""

    def use(offset, folder=None, distribution=False):
        folder = tmp_path / (folder or f"v{offset}")
        folder.mkdir(exist_ok=True)
        (folder / "kernels.py").write_text(f"def offset(): return {offset}\n")
        source = f"int offset(void) {{ return {offset}; }}"
        compiler = ["cc", "-shared", "-xc", "-o", folder / "libkernels.so", "-"]
        subprocess.run(compiler, input=source, text=True, check=True)
        if distribution:
            (info := folder / "my_kernels-1.0.dist-info").mkdir(exist_ok=True)
            (info / "RECORD").write_text("kernels.py,sha256=stale,23\n")
            (info / "INSTALLER").write_text("pip")
        for variable in ("PYTHONPATH", "LD_LIBRARY_PATH", "KERNELS"):
            monkeypatch.setenv(variable, str(folder))
        return folder

    return use


@pytest.mark.parametrize("way", WAYS_TO_LOAD)
def test_other_kernels_are_another_version_and_never_stand_in_for_it(farm, adapter, suite, use_kernels, way):
    run = ("run --json", suite(1), "--lib", adapter(WAYS_TO_LOAD[way]))
    use_kernels(1)
    faulty = farm(*run)
    use_kernels(0)
    for command in ("repro", "bisect"):
        refused = farm(command, faulty.finding["id"])
        assert (refused.status, refused.out) == (3, "")
        assert "cannot be run here" in refused.err
    sound = farm(*run)
    assert (sound.status, sound.json["library"]["digest"] != faulty.json["library"]["digest"]) == (0, True)

    use_kernels(1, "as on another machine")
    assert farm("repro", faulty.finding["id"]).status == 1
    store = Store.open()
    assert versions.register(store, snapshot_of("lib.py", store.settings)).id == 1


def test_a_link_that_is_turned_to_other_kernels_is_noticed_when_they_load(farm, adapter, suite, use_kernels):
    folders, link = [use_kernels(offset) for offset in (0, 1, 2)], Path("current").absolute()
    link.symlink_to(folders[0])
    run = (
        "run",
        suite(1),
        "--lib",
        adapter(f"import ctypes; y += ctypes.CDLL('{link}/libkernels.so').offset()"),
    )
    assert farm(*run).status == 0
    link.unlink()
    link.symlink_to(folders[1])
    assert [farm(*run).status for _ in range(2)] == [3, 1]


def test_shared_libraries_of_one_name_can_belong_to_one_version(farm, adapter, suite, use_kernels):
    paths = [str(use_kernels(offset) / "libkernels.so") for offset in (0, 1)]
    library = adapter(f"import ctypes; ctypes.CDLL({paths}[x.size - 1])")
    reports = [farm("run --json", suite(1, 2), "--lib", library).json for _ in range(2)]
    assert [(one["counts"], one["library"]) for one in reports] == [({"pass": 2}, reports[0]["library"])] * 2


def test_a_replay_does_not_load_what_the_version_lacked(farm, adapter, suite, use_kernels):
    finding = farm("run --json", suite(1), "--lib", adapter(WAYS_TO_LOAD["import"])).finding
    use_kernels(0)
    assert (finding["kind"], farm("repro", finding["id"]).status) == ("error", 3)


def test_a_version_that_an_earlier_farm_stored_replays_in_any_environment(farm, adapter, suite, use_kernels):
    use_kernels(1)
    finding = farm("run --json", suite(1), "--lib", adapter(WAYS_TO_LOAD["import"])).finding
    with Store.open().write() as session:
        row = session.get_one(Version, 1)
        fields = ("module", "requirements", "installed", "number", "commit", "commit_time", "origin")
        row.digest, row.recipe = row.recipe["content_digest"], {name: row.recipe[name] for name in fields}
    use_kernels(0)
    assert farm("repro", finding["id"]).status == 0


@pytest.mark.parametrize("always_read", [0, 2**20], ids=["large", "small"])
def test_an_edit_of_an_installed_package_is_seen(use_kernels, monkeypatch, tmp_path, always_read):
    monkeypatch.setattr(fingerprints, "ALWAYS_READ_BYTES", always_read)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = use_kernels(0, distribution=True)
    [before] = fingerprint_modules(["kernels", "json", "no_such_module"])
    assert (before.title, list(changes([before]))) == ("my-kernels 1.0", [])
    subprocess.run(["sed", "-i", "s/0/1/", folder / "kernels.py"], check=True)
    assert list(changes([before])) == ["it loaded my-kernels 1.0, whose files here are different"]
    assert not list(changes([replace(before, platform="linux-aarch64")]))
    assert list(changes([replace(before, platform="linux-aarch64", release="2.0")]))


def test_sources_that_the_farm_does_not_build_are_not_what_ran(farm, adapter, suite, repository, use_kernels):
    use_kernels(0)
    adapter(WAYS_TO_LOAD["import"], "repo/adapter.py").with_name("farm.toml").touch()
    for source in ("int a;", "int b;"):
        (repository.folder / "kernels.c").write_text(source)
        repository()
        farm("run", suite(1), "--lib repo@main")
    ran = farm("compare 1 2")
    assert (ran.status, "Both sides load kernels" in ran.out) == (3, True)


OWN_KERNELS = "import own; y = y + own.OFFSET"


@pytest.mark.parametrize(
    ("fault", "edited", "published", "is_shared"),
    [
        (WAYS_TO_LOAD["import"], None, False, True),
        (WAYS_TO_LOAD["import"], "lib.py", False, True),
        (WAYS_TO_LOAD["import"], None, True, True),
        (WAYS_TO_LOAD["shared library"], None, False, True),
        (WAYS_TO_LOAD["import"], "lib.py", True, False),
        (f"import kernels; {OWN_KERNELS}", "own.py", False, False),
        (OWN_KERNELS, None, False, False),
        ("", "lib.py", False, False),
    ],
    ids=range(8),
)
def test_two_sides_that_load_one_copy_of_their_kernels_compare_nothing(
    farm, adapter, suite, repository, use_kernels, fault, edited, published, is_shared
):
    use_kernels(0, distribution=published)
    adapter(fault, "repo/lib.py").with_name("own.py").write_text("OFFSET = 0\n")
    repository()
    if edited:
        with (repository.folder / edited).open("a") as file:
            file.write("EDITED = True\n")
    store = Store.open()
    # Run one by one, which avoids the timing that a baseline adds.
    for text in ("repo/lib.py", "repo/lib.py@main"):
        farm("run", suite(1), "--lib", text)
    problem = versions.shared_code_problem(store, versions.get(store, 1), versions.get(store, 2))
    assert bool(problem) == is_shared
    assert not problem or "kernels" in problem
    assert ("kernels, which both sides load" in farm("compare 1 2").out) == ("import kernels" in fault)
