"""The event reader gives what a whole YAML library gives."""

import pytest
from ruamel.yaml import YAML

from cases.errors import SuiteError
from cases.suites.document import Document

TEXTS = [
    "a: [1, -2, 007, 0o17, 0x1f, 1_000, +3, 1e3, 1.5e-3, -.inf, nan, '12', ~, null, true, yes, 2030-06-30]",
    "%YAML 1.1\n---\na: [yes, off, 017, 1:30]",
    "a: {source: a.py:7, b: !!str 5, c: !!float 5, d: !!seq [1], e: , 4: x}",
    "a: &x {b: 1, c: [2]}\nd: &y {b: 3, e: 4}\nf: {<<: [*x, *y], c: 5}\ng: *x\nh: &z 6\ni: *z",
    "a: |\n  two\n  lines\nb: >\n  one\n  line\n...\n",
]


@pytest.mark.parametrize("text", TEXTS)
def test_the_data_is_that_of_the_library(text):
    assert Document(text, "s.yaml").data == YAML(typ="safe", pure=True).load(text)


def test_an_unknown_version_of_yaml_is_refused():
    with pytest.raises(SuiteError, match="not valid YAML: version"):
        Document("%YAML 1.3\n---\na: 1", "s.yaml")


@pytest.mark.parametrize(
    ("last_line", "words"),
    [
        ("a: 2", "duplicate key 'a'"),
        ("b: *none", "undefined alias"),
        ("b: {<<: 3}", "needs a mapping"),
        ("b: [<<]", "only be a key"),
        ("[b]: 1", "a key must be"),
        ("b: !!set {c}", "has no meaning"),
        ("b: !!int c", "not valid YAML"),
        ("b: 2030-13-45", "not valid YAML"),
        ("--- b", "one document"),
    ],
)
def test_a_mistake_has_its_line(last_line, words):
    with pytest.raises(SuiteError, match=words) as raised:
        Document(f"a: 1\n\n{last_line}\n", "s.yaml")
    assert raised.value.line == 3


def test_aliases_cannot_nest_beyond_the_limit():
    chain = "".join(f"k{n + 1}: &k{n + 1} [*k{n}]\n" for n in range(40))
    with pytest.raises(SuiteError, match="levels deep"):
        Document(f"k0: &k0 []\n{chain}", "s.yaml")


def test_a_path_leads_to_the_deepest_line_that_exists():
    document = Document("a: [[1], {b: 2}]\nb:\n- &x\n  c: 1\n- c: 2\n  d:\n    e: 3\n- *x\n", "s.yaml")
    paths = [("b", 1, "d", "e"), ("b", 1, "missing"), ("b", 2, "c"), ("b", 9), ("a", 1, "b", 0)]
    assert [document.line(path) for path in paths] == [7, 5, 8, 2, 1]
