import csv
import json
from pathlib import Path

import pytest

from cases import SuiteError, load_suite

OURS = "seed: 7\ngenerate: [{ops: relu}]\n"
TTK = """testcase_name,op_name,input_dtypes,input_shapes,output_dtypes,output_shapes
用例,relu,"('float32',)","((3,),)","('float32',)","((3,),)"
"""
INPUT = {"type": "tensor", "dtype": "fp32", "shape": [2], "range_values": [0, 1]}
ATK = json.dumps([{"aclnn_name": "Relu", "inputs": [INPUT | {"shape": [n]}]} for n in (4, 5)], indent=1)


@pytest.fixture
def folder_with(tmp_path):
    def load(name, content):
        (tmp_path / "deep").mkdir()
        (tmp_path / "deep" / "sound.yml").write_text(OURS)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_suite(tmp_path)

    return load


def test_each_file_keeps_its_own_seed(folder_with):
    suite = folder_with("b.json", '{"generate": [{"ops": "relu"}]}')
    assert [entry.seed for entry in suite.generate] == [None, 7]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", TTK),
        ("chinese.csv", TTK.encode("gbk")),
        ("unicode.TSV", "\n".join(map("\t".join, csv.reader(TTK.splitlines()))).encode("utf-16")),
        ("status.csv", TTK.replace("shapes\n", "shapes,precision_status\n")),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_case_file_is_read_however_it_was_saved(folder_with, name, content):
    suite = folder_with(name, content)
    assert ([case.name for case in suite.cases], suite.passed_over, suite.broken) == (["用例"], [], [])


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("records.json", '{"id": 1}\n{"id": 2}\n', "not one YAML or JSON document"),
        ("twice.json", '{"a": 1, "a": 2}', "no suite"),
        ("deploy.yaml", "kind: a\n---\nkind: b\n", "no suite"),
        ("design.yaml", "name: torch.abs\naclnn_name: Abs\ngenerate: default\n", "no suite"),
        ("other.json", '{"cases": [{"m": 16, "n": 32}]}', "no suite"),
        ("empty.json", "", "empty"),
        ("unit.csv", "case,m,n\n1,2,3\n", "no TTK case file"),
        ("summary.csv", "op_name,testcase_name,status\nrelu,a,PASS\n", "no TTK case file"),
        ("result.csv", TTK.replace("shapes\n", "shapes,dyn_precision,precision_status\n"), "TTK's results"),
        ("cases.xlsx", b"PK\x03\x04", "save each sheet of cases as CSV"),
        (".hidden.yaml", OURS, "hidden"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_another_file_is_passed_over_and_named(folder_with, name, content, why):
    suite = folder_with(name, content)
    [passed] = suite.passed_over
    assert (Path(passed.file).name, len(suite.generate), suite.cases, suite.broken) == (name, 1, [], [])
    assert why in passed.problem


@pytest.mark.parametrize(
    ("name", "content", "line", "why"),
    [
        ("a.yaml", "genrate: []", 1, "did you mean 'generate'"),
        ("a.yaml", "cases:\n  - op: relu\n   inputs: []\n", 3, "not valid YAML"),
        ("a.csv", TTK.replace("name,op", "nmae,op"), 1, "did you mean 'testcase_name'"),
        ("a.csv", TTK.replace("((3,),)", "((3,),"), 2, "column 'input_shapes'"),
        ("a.json", ATK[: ATK.index("shape") - 1], 8, "not valid JSON"),
        ("a.json", ATK.replace("5", "-5"), 18, "case 2"),
        ("atk_aclnnAbs.json", "", None, "empty"),
        ("atk_aclnnAbs.json", "version https://git-lfs.github.com/spec/v1\n", None, "git lfs pull"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_broken_case_file_is_named_and_the_others_are_read(folder_with, name, content, line, why):
    suite = folder_with(name, content)
    [broken] = suite.broken
    assert (Path(broken.file).name, broken.line, len(suite.generate)) == (name, line, 1)
    assert why in broken.problem


def test_a_folder_without_a_suite_says_what_it_holds(tmp_path):
    (tmp_path / "cases.xlsx").write_bytes(b"PK\x03\x04")
    with pytest.raises(SuiteError, match=r"no suite.*\n.*cases.xlsx: a spreadsheet"):
        load_suite(tmp_path)
