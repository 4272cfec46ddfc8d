import pytest

from farm.errors import UsageError
from farm.libraries.snapshot import Snapshot
from farm.project.settings import ProjectSettings, parse, text_of
from farm.store import versions
from farm.store.database import Store
from farm.store.tables import Version


def test_a_file_from_windows_reads_as_a_clean_one():
    saved = '\ufeffname = "k"\r\n\r\nrequires = "mlx == 0.29.4"\r\n'.encode()
    assert parse(text_of(saved, "farm.toml")) == ProjectSettings(name="k", requires=("mlx==0.29.4",))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (
            b'name = "k"\n# biuld = 1\nbiuld = "make"',
            "farm.toml:3: unknown key 'biuld': did you mean 'build'",
        ),
        (b'\n[scopes]\nops = ["relu"]', "farm.toml:2: unknown key 'scopes'"),
        (b'name = "k"\nbuild = ["make"]', "farm.toml:2: build: must be text"),
        (b'requires = ["a ==="," =="]', "farm.toml:1: requires: "),
        (b"name = k", "not valid TOML.*line 1"),
        (b"\x81\xff\x8d", "not text"),
        (b"a = " + b"[" * 5000, "nested too deeply|not valid TOML"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_with_its_place(content, said):
    with pytest.raises(UsageError, match=said):
        text_of(content, "farm.toml")


def test_a_stored_version_keeps_its_settings_and_an_old_one_has_the_defaults(home):
    version = versions.register(Store.open(), Snapshot("k", "", "k", project_text='build = "make"'))
    assert version.project.build == versions.recipe_of(version).project.build == "make"
    assert Version(recipe={}).project == ProjectSettings()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_any_ordinary_encoding_gives_the_same_text(encoding):
    assert text_of('name = "算子库"'.encode(encoding), "farm.toml") == 'name = "算子库"'
