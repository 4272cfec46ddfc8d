"""numpy follows the standard. Stand-ins that wrap it play libraries with other defaults, gaps and faults."""

import textwrap

import pytest

SMALL = "--cases 24 --max-elements 300 --json"
WRAPPER = """
import numpy as np

def __getattr__(name):
    if name in LACKS or name in ("__path__", "__file__"):
        raise AttributeError(name)
    return getattr(np, name)

LACKS = ()
"""
NARROW = """
class __array_namespace_info__(np.__array_namespace_info__):
    def default_dtypes(self):
        return {"integral": np.dtype("int32"), "indexing": np.dtype("int32")}

    def dtypes(self):
        return {name: dtype for name, dtype in super().dtypes().items() if "64" not in name}

def sum(x, **options):
    return np.sum(x, dtype={"i": np.int32, "u": np.uint32}.get(x.dtype.kind), **options)

def argmax(x, **options):
    return np.argmax(x, **options).astype(np.int32)

def take(x, indices, axis):
    assert indices.dtype == np.int32
    return np.take(x, indices, axis)
"""


@pytest.fixture
def library(tmp_path):
    def write(source):
        (tmp_path / "arrays").mkdir(exist_ok=True)
        (tmp_path / "arrays/my_arrays.py").write_text(WRAPPER + textwrap.dedent(source))
        (tmp_path / "arrays/farm.toml").write_text('adapter = "array-api:my_arrays"')
        return tmp_path / "arrays"

    return write


def test_numpy_passes_with_no_adapter(farm):
    ran = farm("run --lib array-api:numpy --invalid", SMALL)
    assert (ran.status, ran.json["findings"]) == (0, [])
    assert len([counts for counts in ran.json["operators"].values() if counts.get("pass")]) >= 85
    assert ran.json["counts"]["unsupported"] < 0.04 * ran.json["counts"]["pass"]


def test_dtypes_come_from_the_inspection_api(farm, library):
    ran = farm("run --op sum,argmax,index_select,cast --lib", library(NARROW), SMALL)
    assert ran.status == 0 and "unsupported" not in ran.json["counts"]
    # It says that its sums are int32, but this one is numpy's.
    assert "expected dtype" in farm("run --op prod --lib", library(NARROW), SMALL).finding["summary"]


def test_a_function_that_the_library_lacks_is_outside_its_scope(farm, library):
    ran = farm("run --op rounding --lib", library('LACKS = ("trunc",)'), SMALL)
    assert list(ran.json["operators"]) == ["ceil", "floor", "round"]


@pytest.mark.parametrize(
    ("op", "fault"),
    [
        ("round", "round = lambda x: np.floor(x + 0.5).astype(x.dtype) if x.dtype.kind == 'f' else x"),
        ("mul", "multiply = lambda x, y: np.multiply(x, y).astype(x.dtype)"),
        ("maximum", "maximum = np.fmax"),
    ],
)
def test_a_departure_from_the_standard_is_found(farm, library, op, fault):
    ran = farm(f"run --op {op} --cases 200 --max-elements 300 --json --lib", library(fault))
    assert ran.status == 1 and {finding["kind"] for finding in ran.json["findings"]} <= {"wrong", "imprecise"}


def test_float16_is_tested_on_request(farm):
    assert farm("run --lib array-api:numpy --op mul --dtype float16", SMALL).json["counts"]["pass"] > 18


def test_a_module_that_does_not_follow_the_standard_is_refused(farm, library):
    ran = farm("run --lib", library('LACKS = ("__array_namespace_info__",)'))
    assert ran.status == 3 and "does not follow the array API standard" in ran.err
