import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from npu_jit import objects

CODE = b"machine\ncode"


@pytest.fixture
def compiler(monkeypatch, tmp_path):
    """Counts compilations, and moves the cache."""
    monkeypatch.setattr(objects.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")

    def object_code(source=b"source", seconds=0):
        return objects.cached(
            "test", source, lambda: time.sleep(seconds) or object_code.made.append(1) or CODE
        )

    object_code.made = []
    return object_code


def test_code_is_compiled_again_only_if_its_file_is_damaged_or_its_source_changes(compiler, tmp_path):
    assert (compiler(), compiler(), len(compiler.made)) == (CODE, CODE, 1)
    [file] = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert (compiler(), len(compiler.made)) == (CODE, 2)
    assert (compiler(b"other"), len(compiler.made)) == (CODE, 3)


def test_a_cache_that_cannot_be_written_is_no_error(compiler, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert compiler() == CODE


def test_jobs_that_start_together_compile_once(compiler):
    with ThreadPoolExecutor(4) as jobs:
        assert set(jobs.map(lambda _: compiler(seconds=0.2), range(4))) == {CODE}
    assert len(compiler.made) == 1
