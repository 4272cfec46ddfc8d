"""The benchmarks take minutes, so only their reach and their arithmetic are tested here."""

import re
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

import cases
from benchmarks import commands, plain_numpy
from benchmarks.measuring import Measure, farm
from farm.cli.app import app


def test_every_operator_family_is_timed():
    timed = {cases.specs()[op].family for op, *_ in plain_numpy.calls(np.random.default_rng(0))}
    assert timed == {spec.family for spec in cases.specs().values()}


def test_every_command_is_timed():
    timed = set(re.findall(r'(?:\.farm\(|service\(scene, )"([\w-]+)"', Path(commands.__file__).read_text()))
    assert timed | {"dashboard"} == set(get_command(app).commands)  # whose pages have a part of their own


def test_a_miss_is_above_one_whichever_way_its_target_points():
    assert Measure("slow", 6, 3, "s").ratio == Measure("few", 2.5, 5, "times", at_least=True).ratio == 2


def test_a_command_that_fails_gives_no_figure(tmp_path):
    with pytest.raises(RuntimeError, match="ended with 2"):
        farm(tmp_path, "report", 1)
