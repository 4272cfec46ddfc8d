import os
import subprocess
import sys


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
