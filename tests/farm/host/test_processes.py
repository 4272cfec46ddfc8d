import os
from pathlib import Path

import numpy as np
import pytest

from farm.host.calls import HostCall
from farm.host.host import Manner

COUNTING = """
loader, calls = os.getpid(), []
def run(op, inputs, attrs):
    calls.append(op)
    return [np.array([loader, len(calls)])]
"""


def call(op="relu", **attrs):
    return HostCall(op, [], attrs, [])


@pytest.mark.parametrize(
    ("at_load", "is_loaded_again"),
    [
        ("log = open('log', 'w')", False),
        ("import threading; threading.Thread(target=time.sleep, args=[600], daemon=True).start()", True),
        ("device = open('/dev/zero', 'rb')", True),
        ("pipe = os.pipe()", True),
        ("import mmap; shared = mmap.mmap(-1, 4096)", True),
    ],
)
def test_a_clean_process_is_a_copy_unless_a_copy_would_be_unsafe(host_of, at_load, is_loaded_again):
    host = host_of(at_load + COUNTING)
    first_loader, count = host.run([call(), call()])[1].outputs[0]
    host.restart()
    [reply] = host.run([call()])
    assert (count, reply.outputs[0][1], reply.first_in_process) == (2, 1, True)
    assert (reply.outputs[0][0] != first_loader) == is_loaded_again


def test_a_killed_loader_is_replaced(host_of):
    host = host_of(COUNTING)
    os.kill(host.run([call()])[0].outputs[0][0], 9)
    host.restart()
    assert host.run([call()])[0].failure is None


def test_only_the_end_of_what_a_library_prints_is_kept(host_of):
    host = host_of("""
def run(op, inputs, attrs):
    for _ in range(50): os.write(1, bytes(1_000_000))
    if op == "relu": return [np.array(os.fstat(1).st_size)]
    os.write(2, b"last words")
    os._exit(3)
""")
    size, crash = host.run([call(), call("crash")])
    assert size.outputs[0] == 0
    assert crash.message.endswith("last words") and len(crash.message) < 2000


def test_restarts_leave_no_descriptor_open(host_of):
    host = host_of(COUNTING)

    def open_after_a_restart():
        host.run([call()])
        host.restart()
        return len(list(Path("/proc/self/fd").iterdir()))

    assert open_after_a_restart() >= [open_after_a_restart() for _ in range(10)][-1]


def test_a_first_call_may_be_slow_once_in_each_process(host_of):
    source = """
opened = []
def run(op, inputs, attrs):
    if op == "slow" or not opened: time.sleep(0.7)
    opened.append(True)
    return []
"""
    host = host_of(source, timeout=0.25, first_call_seconds=30)
    for op, failure in [("relu", None), ("relu", None), ("slow", "timeout")]:
        host.restart()
        assert host.run([call(op)])[0].failure == failure


def test_memory_that_was_never_written_can_be_filled(host_of):
    host = host_of("def run(op, inputs, attrs): return [np.empty(100_000, np.uint8)]")
    with host.calling(Manner.FILL_MEMORY):
        assert set(np.unique(host.run([call()])[0].outputs[0])) == {0x7B}
