"""Nothing is made for a call that the library declines, and the library decides about every call."""

from collections import Counter

import pytest

import cases
from cases import Case, Tensor
from farm.checking import checks
from farm.hosting import new_host
from farm.libraries.naming import snapshot_of
from farm.settings import Settings
from farm.store.run_options import RunOptions

LENGTHS = range(5000, 5100)
DECLINES = "if {} not in (5050, 5099): raise NotImplementedError('this length')"
PREPARE = f"""
def prepare(op, signature, attrs):
    {DECLINES.format("signature[0][1][0]")}
    return lambda inputs: run(op, inputs, attrs)
"""


@pytest.fixture
def check(home, monkeypatch):
    """The statuses of each library's results, and for how many cases inputs and references were made."""
    made = Counter()

    def count(name):
        real = getattr(cases, name)
        monkeypatch.setattr(cases, name, lambda *given: made.update([name]) or real(*given))

    count("make_inputs")
    count("expect")

    def run(*libraries):
        settings = Settings()
        hosts = [new_host(snapshot_of(str(one), settings), RunOptions(), settings) for one in libraries]
        try:
            todo = [Case("relu", (Tensor("float32", (n,)),)) for n in LENGTHS]
            statuses = [[one.status for one in results] for _, results in checks.check(todo, hosts)]
        finally:
            for host in hosts:
                host.stop()
        return [Counter(side) for side in zip(*statuses, strict=True)], made["make_inputs"], made["expect"]

    return run


def test_a_call_that_prepare_declines_gets_no_inputs(check, adapter):
    [statuses], inputs, references = check(adapter("y[-1] += x.size == 5099", extra=PREPARE))
    assert statuses == {"unsupported": 98, "pass": 1, "wrong": 1}
    assert references <= inputs < 70


def test_a_call_that_run_declines_gets_no_reference(check, adapter):
    [statuses], inputs, references = check(adapter(DECLINES.format("x.size")))
    assert (statuses, inputs) == ({"unsupported": 98, "pass": 2}, 100)
    assert references < 70


def test_a_call_that_one_version_takes_is_checked(check, adapter):
    statuses, _, _ = check(adapter(extra=PREPARE), adapter(name="old/lib.py"))
    assert statuses == [{"unsupported": 98, "pass": 2}, {"pass": 100}]
