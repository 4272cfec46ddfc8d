import numpy as np
import pytest

import cases
from cases import Case, Tensor
from farm.checking.later_calls import leak
from farm.checking.reply_checks import check_reply
from farm.compare.sameness import new_failures
from farm.host.replies import HostReply
from farm.host.report import read_report
from farm.results.statuses import Status

X = np.linspace(1, 2, 2000, dtype=np.float32)
EXPECTATION = cases.expect(Case("relu", (Tensor("float32", X.shape),)), [X])


def values(where=slice(0), value=0, dtype=np.float32, shape=X.shape):
    y = X.copy()
    y[where] = value
    return [one for one in EXPECTATION.check([y.astype(dtype).reshape(shape)]) if one.failed]


def raises(message, kind="RuntimeError"):
    return check_reply(HostReply(failure=Status.ERROR, cause=kind, message=message))


def dies(signal):
    return check_reply(HostReply(failure=Status.CRASH, cause=signal))


def hazards(*found):
    listed = [{"kind": kind, "message": message, "lines": [line]} for kind, message, line in found]
    return check_reply(HostReply(outputs=[], report=read_report({"hazards": listed})))


def writes_to(position, elements=1):
    return check_reply(HostReply(outputs=[], changed_inputs={position: elements}))


LAST = values(-1, 7)
RACE = ("race", "the vector pipe reads 64 bytes of a tile", "k.cpp:30")
PAIRS = {
    "a new NaN": (values(-1, np.nan), LAST),
    "a new Inf": (values(-1, np.inf), LAST),
    "many more elements": (values(slice(-9, None), 7), LAST),
    "a much larger error": (values(-1, 700), LAST),
    "another place": (values(0, 7), LAST),
    "one more place": (values([0, -1], 7), LAST),
    "garbage for zeros": (values(-1, 4), values(-1, 0)),
    "wrong for imprecise": (LAST, values(-1, 2.00001)),
    "values behind a dtype": (values(-1, 7, np.float64), values(dtype=np.float64)),
    "values behind a shape": (values(-1, 7, shape=(2, 1000)), values(shape=(2, 1000))),
    "another dtype": (values(dtype=np.complex64), values(dtype=np.float64)),
    "another output": ([one._replace(position=1) for one in LAST], LAST),
    "values behind a hazard": (hazards(RACE) + LAST, hazards(RACE)),
    "values behind a changed input": (writes_to(0) + LAST, writes_to(0)),
    "another input": (writes_to(1), writes_to(0)),
    "much more of an input": (writes_to(0, 100), writes_to(0)),
    "a much larger leak": ([leak(9_000_000)], [leak(100_000)]),
    "another error code": (raises("aclError 161002"), raises("aclError 507015")),
    "another code of CANN's": (raises("EZ1001: failed"), raises("EZ9999: failed")),
    "another key": (raises("'alpha'", "KeyError"), raises("'dim'", "KeyError")),
    "another hazard": (hazards(("overrun", *RACE[1:])), hazards(RACE)),
    "another race": (hazards(("race", "two cores store the result", "k.cpp:30")), hazards(RACE)),
    "one more race": (hazards(RACE, (*RACE[:2], "k.cpp:77")), hazards(RACE)),
    "another exception": (raises("no", "KeyError"), raises("no")),
    "another message": (raises("a b c d e f g tiling"), raises("a b c d e f g memory")),
    "an exception for a crash": (raises("no"), dies("SIGSEGV")),
    "another death": (dies("SIGFPE"), dies("SIGSEGV")),
}
STAYS = {
    "a little larger": (values(-1, 8), LAST),
    "one more beside it": (values(slice(-2, None), 7), LAST),
    "fewer": (LAST, values(slice(-9, None), 7)),
    "imprecise for wrong": (values(-1, 2.00001), LAST),
    "one check fewer": (LAST, hazards(RACE) + LAST),
    "other garbage": (values(-1, np.nan), [one._replace(unsteady=True) for one in LAST]),
    "a moved line": (hazards(("race", RACE[1].replace("64", "32"), "k.cpp:31")), hazards(RACE)),
    "another address": (raises("bad 0x7f01 in pid 5"), raises("bad 0x7e02 in pid 77")),
    "another time": (raises("ERROR 2027-01-05, error 0.25"), raises("ERROR 2026-12-31, error 1.5")),
    "a leak measured again": ([leak(120_000)], [leak(100_000)]),
    "bad memory": (dies("SIGABRT"), dies("SIGSEGV")),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_worse_or_another_failure_is_new(name):
    now, before = PAIRS[name]
    assert before and new_failures(now, before)
    assert new_failures(now, now) == new_failures(before, before) == []


@pytest.mark.parametrize("name", STAYS)
def test_a_fault_that_only_stays_is_not(name):
    now, before = STAYS[name]
    assert now and new_failures(now, before) == []


def test_only_the_new_check_is_returned():
    assert new_failures(hazards(RACE) + LAST, hazards(RACE)) == LAST


def test_garbage_that_spreads_is_new():
    assert new_failures(values(slice(None), np.nan), [one._replace(unsteady=True) for one in LAST])


@pytest.mark.parametrize(
    ("op", "right", "wrong"),
    [("relu", [0.0, 3.0], [0.0, 3.75]), ("relu", [0.0, 3.0], [np.nan, 3.0]), ("logical_not", [1, 0], [2, 0])],
)
def test_a_wrong_dtype_hides_no_value_that_the_right_one_cannot_hold(op, right, wrong):
    expectation = cases.expect(Case(op, (Tensor("int32", (2,)),)), [np.int32([0, 3])])
    now, before = ([one for one in expectation.check([np.array(y)]) if one.failed] for y in (wrong, right))
    assert len(before) == 1 and "values that do not fit" in new_failures(now, before)[0].message
