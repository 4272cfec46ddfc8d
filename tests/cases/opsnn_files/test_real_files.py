"""The readers on the sample of ops-nn that may lie beside the checkout."""

import json

import pytest

from cases import Case, load_suite
from cases.opsnn_files.mapping import BAD_ARGUMENTS

pytestmark = pytest.mark.xdist_group("ops-nn-files")


@pytest.fixture(scope="module", params=[("ops-nn-cases", 36_984), ("ops-nn-excerpts", 1_741)], ids=str)
def listed(request, shared):
    folder, count = request.param
    return load_suite(str(shared / "data" / folder)).cases, count


def test_every_case_is_there_once(listed):
    cases, count = listed
    assert len(cases) == len({(case.source, case.name) for case in cases}) == count


def test_no_mapping_fails_on_a_real_case(listed):
    assert {
        case.skip_reason.message
        for case in listed[0]
        if case.skip_reason and BAD_ARGUMENTS in case.skip_reason.message
    } == set()


def test_cases_survive_the_store(listed):
    for case in listed[0][::20]:
        assert Case.from_json(json.loads(json.dumps(case.to_json(), allow_nan=False))).key == case.key
