import subprocess

import pytest

from farm.libraries.naming import snapshot_of
from farm.settings import Settings


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("variable", "target"),
    [("GIT_DIR", ""), ("GIT_COMMON_DIR", ""), ("GIT_OBJECT_DIRECTORY", "objects"), ("GIT_WORK_TREE", "..")],
)
def test_a_hooks_variables_never_turn_git_on_the_users_repository(
    home, repository, tmp_path, monkeypatch, variable, target
):
    (repository.folder / "opsnn").mkdir()
    (repository.folder / "opsnn" / "__init__.py").write_text('__version__ = "1.0"\n')
    repository("v1")
    subprocess.run(["git", "clone", "--quiet", repository.folder, "mine"], check=True)
    subprocess.run(["git", "-C", "mine", "branch", "unpushed"], check=True)
    (repository.folder / "opsnn" / "__init__.py").write_text('__version__ = "2.0"\n')
    repository("v2")
    before = files_of(tmp_path / "mine")

    monkeypatch.setenv(variable, str(tmp_path / "mine" / ".git" / target))
    for place in (repository.folder.as_uri(), repository.folder):
        assert snapshot_of(f"{place}@v2", Settings()).number == "2.0"
    assert files_of(tmp_path / "mine") == before
