import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from npu.engine import loader


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """Counts compilations, which take too long to repeat for real, and moves the cache."""
    made = []
    monkeypatch.setattr(loader, "_compile", lambda: made.append(1) or b"machine\ncode")
    monkeypatch.setattr(loader.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
    return made


def test_the_engine_is_compiled_again_only_if_its_file_is_damaged(compilations, tmp_path):
    assert loader._object_code() == loader._object_code() == b"machine\ncode"
    assert len(compilations) == 1
    [file] = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert (loader._object_code(), len(compilations)) == (b"machine\ncode", 2)


def test_a_cache_that_cannot_be_written_is_no_error(compilations, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert loader._object_code() == b"machine\ncode"


def test_jobs_that_start_together_compile_once(compilations, monkeypatch):
    counted = loader._compile
    monkeypatch.setattr(loader, "_compile", lambda: time.sleep(0.2) or counted())
    with ThreadPoolExecutor(4) as jobs:
        assert set(jobs.map(lambda _: loader._object_code(), range(4))) == {b"machine\ncode"}
    assert len(compilations) == 1


def test_a_simulator_that_cannot_be_built_ends_the_run_with_one_message(tmp_path):
    attempts = tmp_path / "attempts"
    (tmp_path / "numba.py").write_text(
        f"open({str(attempts)!r}, 'a').write('x')\nraise ImportError('no LLVM')"
    )
    places = dict.fromkeys(["PYTHONPATH", "XDG_CACHE_HOME", "NPU_FARM_HOME"], str(tmp_path))
    command = [sys.executable, "-m", "farm", "run", "--op", "relu,add", "--cases", "20", "--jobs", "1"]
    done = subprocess.run(command, env=os.environ | places, capture_output=True, text=True, check=False)
    assert done.returncode == 3
    assert (done.stdout + done.stderr).count("the simulator does not compile") == 1
    assert "no LLVM" in done.stdout + done.stderr
    assert attempts.read_text() == "x"
