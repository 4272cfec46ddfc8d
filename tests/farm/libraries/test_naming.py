import zipfile

import pytest

from farm.errors import UsageError
from farm.hosting import Hosts
from farm.libraries import snapshot
from farm.libraries.installing import install
from farm.libraries.naming import snapshot_of
from farm.libraries.snapshot import Snapshot
from farm.settings import Settings
from farm.store import versions
from farm.store.database import Store
from farm.store.run_options import RunOptions


@pytest.fixture
def named(home):
    return lambda text: snapshot_of(str(text), Settings())


def write_package(folder, number="1.0"):
    (folder / "opsnn").mkdir(parents=True, exist_ok=True)
    (folder / "opsnn" / "__init__.py").write_text(f'__version__ = "{number}"\n')


def test_the_same_content_has_one_digest_however_it_is_named(named, repository, tmp_path):
    write_package(repository.folder)
    commit = repository("v1")
    wheel = tmp_path / "opsnn-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.write(repository.folder / "opsnn" / "__init__.py", "opsnn/__init__.py")
    names = [
        "repo",
        "repo/opsnn",
        "repo@v1",
        "repo/opsnn@v1",
        f"repo@{commit[:8]}",
        f"{repository.folder.as_uri()}@main",
        wheel,
    ]
    assert len({named(name).digest for name in names}) == 1
    assert [named(name).label for name in ("repo", "repo@v1", "repo@HEAD")] == ["1.0", "v1", commit[:10]]


def test_a_folder_includes_uncommitted_edits_and_a_ref_does_not(named, repository):
    write_package(repository.folder)
    repository()
    write_package(repository.folder, "2.0")
    assert (named("repo").number, named("repo@main").number) == ("2.0", "1.0")


def test_a_snapshot_holds_only_the_librarys_own_files(named, tmp_path):
    write_package(tmp_path / "tree")
    for ignored in ("opsnn/.env", "opsnn/__pycache__/x.pyc", "notes.txt"):
        (tmp_path / "tree" / ignored).parent.mkdir(exist_ok=True)
        (tmp_path / "tree" / ignored).write_text("x")
    assert list(named("tree").files) == ["opsnn/__init__.py"]
    (tmp_path / "private").write_text("secret")
    (tmp_path / "tree" / "opsnn" / "link").symlink_to(tmp_path / "private")
    with pytest.raises(UsageError, match="link that leaves"):
        named("tree")


def test_an_adapter_brings_what_it_imports_and_opens(named, tmp_path):
    (tmp_path / "kernels").mkdir()
    files = {
        "lib.py": "import helper\nTABLE = 'table.bin'",
        "helper.py": "from kernels.relu import f",
        "kernels/relu.py": "",
        "table.bin": "",
        "unrelated.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    before = named("lib.py")
    assert set(before.files) == set(files) - {"unrelated.py"}
    (tmp_path / "kernels" / "relu.py").write_text("edited = True")
    assert named("lib.py").digest != before.digest


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("opsn", "Did you mean opsnn"),
        ("missing.py", "no library"),
        (".", "holds no opsnn/ package"),
        ("repo@nope", "no commit, tag or branch 'nope'"),
        ("repo@--output=x", "no commit, tag or branch"),
        ("repo@main", "holds no opsnn/ package"),
        ("nowhere@main", "no such folder"),
        ("x==1 ==", "not a list of requirements"),
    ],
)
def test_a_bad_name_says_what_is_wrong(named, repository, text, said):
    repository()
    with pytest.raises(UsageError, match=said):
        named(text)


def test_a_token_in_a_url_is_not_repeated(named):
    with pytest.raises(UsageError) as refused:
        named("file://me:hunter2@/no/such/repository@main")
    assert "hunter2" not in str(refused.value)


def test_a_library_over_the_limit_is_refused(named, tmp_path):
    write_package(tmp_path / "tree")
    with (tmp_path / "tree" / "opsnn" / "weights").open("wb") as sparse:
        sparse.truncate(snapshot.MAX_BYTES + 1)
    with pytest.raises(UsageError, match="too large to snapshot"):
        named("tree")


def test_a_snapshot_cannot_be_unpacked_outside_its_folder(home, tmp_path):
    hostile = Snapshot("x", "", "x", {"../../../../escaped": b"", f"{tmp_path}/absolute": b""})
    folder = install(hostile, Settings()).folder
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(written) == 2
    assert all(path.is_relative_to(folder) for path in written)


def test_a_wheel_runs_in_an_environment_of_its_own(farm, adapter, suite, tmp_path):
    wheel = tmp_path / "mylib-2.1-py3-none-any.whl"
    source = adapter("assert not importlib.util.find_spec('sqlmodel')", extra="import importlib.util")
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.write(source, "mylib.py")
        archive.writestr("mylib-2.1.dist-info/METADATA", "Metadata-Version: 2.1\nName: mylib\nVersion: 2.1\n")
        archive.writestr(
            "mylib-2.1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr("mylib-2.1.dist-info/RECORD", "")
    report = farm("run", suite(3), "--json --lib", wheel).json
    assert (report["counts"], report["library"]["name"], report["library"]["version"]) == (
        {"pass": 1},
        "mylib",
        "2.1",
    )


@pytest.mark.parametrize(
    "source", ['CDLL(HERE / "build" / "k.so")', 'CDLL(join(HERE, "build", "k.so"))', 'f"{HERE}/build/k.so"']
)
def test_an_adapter_brings_a_file_that_it_names_in_a_subfolder(named, tmp_path, source):
    (tmp_path / "build").mkdir()
    for name in ("build/k.so", "build/k.o", "helper.py"):
        (tmp_path / name).write_text("")
    (tmp_path / "lib.py").write_text(
        f"{source}\nimportlib.import_module('helper')\nUP = '../lib.py', 'build'"
    )
    assert set(named("lib.py").files) == {"lib.py", "build/k.so", "helper.py"}


def test_a_version_is_fetched_only_until_this_machine_has_it(named, adapter, monkeypatch):
    store = Store.open()
    version = versions.register(store, named(str(adapter())))
    first = Hosts(store).new(version.id, RunOptions()).installation
    monkeypatch.setattr(versions, "snapshot_of", lambda *_: pytest.fail("fetched again"))
    assert Hosts(store).new(version.id, RunOptions()).installation == first
    assert (first.folder / "lib.py").is_file()


def test_an_adapter_is_compared_and_bisected_over_its_commits(farm, adapter, suite, repository, named):
    path = adapter("y = y + kernels.OFFSET", name="repo/tests/lib.py", extra="import kernels")
    commits = []
    for offset in ("0", "0.0", "1", "1.0"):
        path.with_name("kernels.py").write_text(f"OFFSET = {offset}")
        commits.append(repository())
    assert named(f"{path}@main").digest == named(str(path)).digest
    finding = farm("run --json", suite(3), "--lib", path, f"--baseline {path}@main~3").finding
    assert finding["change"] == "new"
    assert commits[2].startswith(farm("bisect --json", finding["id"]).json["first_bad"].split()[0])
    with pytest.raises(UsageError, match="does not hold this file"):
        named(f"{path.with_name('other.py')}@main")
