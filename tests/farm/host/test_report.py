import numpy as np
import pytest

from farm.host.calls import HostCall

LIBRARY = """
class Trap(Exception):
    outputs = [np.array([7])]
def endless():
    loop = []
    loop.append(loop)
    return loop
def run(op, inputs, attrs):
    global report
    report = attrs["report"]
    if op == "raise": raise ValueError("bad shape")
    if op == "decline": raise NotImplementedError
    if op == "trap": raise Trap("trapped")
    return []
def last_report(): return eval(report)
"""

MALFORMED = {
    "None": "must be a dict, not None",
    "[{'kind': 'race'}]": "must be a dict",
    "Trap()": "object of type Trap",
    "1 / 0": "raised ZeroDivisionError",
    "{'hazards': [{'kind': 'race', 'lines': 7}]}": "`hazards[0].lines`: 7",
    "{'hazards': [{'kind': 'race', 'lines': 'kernel.py:3'}]}": "`hazards[0].lines`",
    "{'hazards': 'race'}": "`hazards`: 'race'",
    "{'hazards': 0}": "`hazards`",
    "{'hazards': [['race']]}": "`hazards[0]`",
    "{'remarks': [1]}": "`remarks[0]`",
    "{'time_us': '3 us'}": "`time_us`: '3 us'",
    "{'time_us': float('nan')}": "`time_us`",
    "{'cycles': -1}": "`cycles`",
    "{'peak_bytes': 10**400}": "`peak_bytes`",
    "{'pipes': {'vector': 'busy'}}": "`pipes.vector`",
    "{'nodes': [{'name': 'first'}]}": "`nodes[0].op`",
    "{(1, 2): 3}": "no JSON",
    "{'more': endless()}": "no JSON",
}


@pytest.fixture
def replies(host_of):
    host = host_of(LIBRARY)
    return lambda op, *reports: host.run([HostCall(op, [], {"report": one}, []) for one in reports])


def test_a_malformed_report_is_the_error_of_its_own_call(replies):
    *bad, good = replies("return", *MALFORMED, "{}")
    for reply, said in zip(bad, MALFORMED.values(), strict=True):
        assert (reply.failure, reply.refused) == ("error", False)
        assert said in reply.message and "last_report() must return" in reply.message
    assert good.failure is None


def test_a_malformed_report_is_not_hidden_by_an_exception(replies):
    [raised], [declined] = replies("raise", "7"), replies("decline", "7")
    assert raised.malformed_report and declined.malformed_report
    assert "ValueError: bad shape" in raised.message
    assert replies("decline", "None")[0].failure == "unsupported"


def test_a_report_may_leave_things_out_and_add_its_own(replies):
    [reply] = replies(
        "return", "{'hazards': ({'lines': [7]},), 'pipes': None, 'remarks': ['slow path'], 'bytes_read': 64}"
    )
    [hazard] = reply.report.hazards
    assert (hazard.kind, hazard.lines) == ("hazard", ["7"])
    assert (reply.report.remarks, reply.report.count("bytes_read")) == (["slow path"], 64)


def test_an_exception_carries_outputs_only_with_a_hazard(replies):
    with_hazard, without = replies("trap", "{'hazards': [{'kind': 'race'}]}", "{}")
    assert with_hazard.failure is None and with_hazard.report.hazards[0].kind == "race"
    np.testing.assert_array_equal(with_hazard.outputs, [[7]])
    assert (without.failure, without.cause, without.outputs) == ("error", "Trap", None)
