import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from farm.errors import LoadError
from farm.host.calls import HostCall
from farm.host.host import Manner
from tests.services import wait_for


def call(*inputs, op="relu", **attrs):
    return HostCall(op, [], attrs, list(inputs))


def test_arrays_arrive_writable_with_their_strides_and_dtypes(host_of):
    host = host_of("""
def run(op, inputs, attrs):
    x, (a, b), absent = inputs
    assert absent is None and x.flags.writeable and attrs["eps"] != attrs["eps"]
    return [x, np.array(x.strides), a, b]
""")
    view = np.arange(60, dtype=np.float32).astype(ml_dtypes.bfloat16).reshape(6, 10)[1::2, 3:9:2].T
    scalar, empty = np.array(2**62 + 1), np.zeros((2, 0), np.float16)
    [answer] = host.run([call(view, [scalar, empty], None, eps=float("nan"))])
    assert not answer.changed_inputs
    for got, sent in zip(answer.outputs, [view, np.array(view.strides), scalar, empty], strict=True):
        np.testing.assert_array_equal(got, sent, strict=True)


def test_a_write_between_the_elements_of_a_view_is_a_changed_input(host_of):
    host = host_of("""
def run(op, inputs, attrs):
    np.lib.stride_tricks.as_strided(inputs[1], (2,), (4,))[1] = 7
    return []
""")
    [answer] = host.run([call(np.zeros(3), np.zeros(8, np.float32)[::2])])
    assert list(answer.changed_inputs) == [1]


@pytest.mark.parametrize(
    ("deed", "failure", "cause"),
    [
        ("raise KeyError('k')", "error", "KeyError"),
        ("raise NotImplementedError", "unsupported", "NotImplementedError"),
        ("return inputs[0]", "error", "ProtocolError"),
        ("return [np.array(['a'])]", "error", "ProtocolError"),
        ("np.ones(2**33, np.uint8)", "error", "MemoryError"),
        ("sys.exit(0)", "crash", "exit status 0"),
        ("os.abort()", "crash", "SIGABRT"),
        ("os.kill(os.getpid(), 9)", "crash", "SIGKILL"),
        ("os.fork() and os._exit(4); time.sleep(600)", "crash", "exit status 4"),
        ("while True: print('noise')", "timeout", "timeout"),
    ],
)
def test_a_misdeed_costs_only_its_own_call(host_of, deed, failure, cause):
    source = f"def run(op, inputs, attrs):\n if op == 'bad':\n  {deed}\n return inputs"
    host = host_of(source, timeout=1 if failure == "timeout" else None, memory_gb=2)
    first, bad, last = host.run([call(np.ones(1)), call(np.ones(1), op="bad"), call(np.full(1, 3.0))])
    assert (bad.failure, bad.cause) == (failure, cause)
    assert (first.outputs[0][0], last.outputs[0][0]) == (1, 3)


def test_a_host_killed_from_outside_is_not_the_librarys_fault(host_of):
    host = host_of("def run(op, inputs, attrs): return inputs")
    os.kill(host.wait_until_loaded().pid, signal.SIGKILL)
    assert [answer.failure for answer in host.run([call(np.ones(1))] * 2)] == [None, None]


def test_a_dynamic_sequence_uses_one_prepared_function(host_of):
    host = host_of("""
import itertools
made = itertools.count()
def run(op, inputs, attrs): raise AssertionError
def prepare(op, signature, attrs):
    assert signature == [("float32", (None, 2))]
    number = next(made)
    return lambda inputs: [np.array(number)]
""")
    calls = [
        HostCall("relu", [["float32", [None, 2]]], {}, [], fresh) for fresh in (True, False, False, True)
    ]
    assert [int(answer.outputs[0]) for answer in host.run(calls)] == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import no_such_module", "no_such_module"),
        ("x = 1", "no function run"),
        ("os._exit(5)", "exit status 5"),
    ],
)
def test_a_library_that_does_not_load_says_why(host_of, source, said):
    with pytest.raises(LoadError, match=said):
        host_of(source).wait_until_loaded()


def test_the_library_sees_no_secret(host_of, monkeypatch):
    secrets = ["NPU_FARM_BROKER_URL", "PGPASSWORD", "GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "OPENAI_API_KEY"]
    for name in secrets:
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("SOME_INDEX", "https://me:hunter2@example.org/simple")
    monkeypatch.setenv("ASCEND_HOME_PATH", "/toolkit")
    host = host_of("def run(*_): return [np.frombuffer(json.dumps(dict(os.environ)).encode(), np.uint8)]")
    seen = host.run([call()])[0].outputs[0].tobytes()
    assert b"hunter2" not in seen
    assert json.loads(seen)["ASCEND_HOME_PATH"] == "/toolkit"


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(") ")[2][0] != "Z"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_killing_a_run_leaves_no_process_and_a_run_that_resumes(farm, adapter, suite, tmp_path):
    marker = tmp_path / "pids"
    library = adapter(f"""
        if not os.path.exists({str(marker)!r}):
            open({str(marker)!r}, "w").write(f"{{os.getpid()}} {{os.getppid()}}")
            while True: pass
    """)
    command = [sys.executable, "-m", "farm", "run", suite(1, 2, 3), "--lib", library, "--jobs", "1"]
    with subprocess.Popen(command) as process:
        pids = wait_for(lambda: marker.exists() and marker.read_text().split(), "the library to hang")
        process.kill()
    wait_for(lambda: not any(map(is_running, pids)), "the children to end")
    assert farm("report 1 --json").status == 3
    resumed = farm("run --resume 1 --json")
    assert (resumed.status, resumed.json["counts"]) == (0, {"pass": 3})


def test_an_input_reshaped_in_place_is_a_changed_input(host_of):
    host = host_of("""
def run(op, inputs, attrs):
    inputs[0].resize(6, refcheck=False)
    return []
""")
    [answer] = host.run([call(np.zeros((2, 3)))])
    assert list(answer.changed_inputs) == [0]


def test_a_report_may_hold_numpy_values(host_of):
    host = host_of("""
def run(op, inputs, attrs): return []
def last_report(): return {"time_us": np.float32(2.5), "cycles": np.int64(7), "hazards": set()}
""")
    [answer] = host.run([call()])
    assert answer.report.to_json() == {"time_us": 2.5, "cycles": 7, "hazards": []}


def test_after_a_hang_there_is_still_time_to_prepare(host_of):
    source = """
def run(op, inputs, attrs): return []
def prepare(op, signature, attrs):
    time.sleep(attrs["seconds"])
    return lambda inputs: []
"""
    host = host_of(source, timeout=3)
    with host.calling(Manner.HURRY):
        answers = host.run([call(seconds=seconds) for seconds in (0, 0.3, 600, 1.6)])
    assert [answer.failure for answer in answers] == [None, None, "timeout", None]


@pytest.mark.parametrize("place", [-1, 3, 100])
def test_a_write_just_beside_an_input_is_a_changed_input(host_of, place):
    host = host_of("""
import ctypes
def run(op, inputs, attrs):
    ctypes.c_float.from_address(inputs[1].ctypes.data + 4 * attrs["place"]).value = 0
    return []
""")
    [answer] = host.run([call(np.ones(3, np.float32), np.ones(3, np.float32), place=place)])
    assert list(answer.changed_inputs) == [1]


def test_a_librarys_own_clock_replaces_the_farms(host_of):
    host = host_of("def run(*_): return []\ndef last_report(): return {'wall_us': 5_000_000}")
    assert host.run([call()])[0].seconds == 5


def test_the_library_is_told_its_threads(farm, adapter, suite):
    told = "def configure(options): assert (options['threads'], os.environ['OMP_NUM_THREADS']) == (3, '3')"
    assert farm("run", suite(1), "--threads 3 --lib", adapter(extra=told)).status == 0
