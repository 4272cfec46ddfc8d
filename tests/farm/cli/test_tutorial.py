"""Follows docs/tutorial.md: each change is made, and the farm must say what the page says that it says."""

import re
from pathlib import Path

import numpy as np

PAGE = (Path(__file__).parents[3] / "docs" / "tutorial.md").read_text()


def patched(source, diff):
    for hunk in diff.split("@@\n"):
        old, new = ("".join(line[1:] for line in hunk.splitlines(True) if line[0] == sign) for sign in "-+")
        assert source.count(old) == 1
        source = source.replace(old, new)
    return source


def time_us(source):
    library = {}
    exec(source, library)
    library["run"]("sigmoid", [np.zeros(4_000_000, np.float16)], {})
    return library["last_report"]()["time_us"]


def test_the_farm_catches_each_trap(farm):
    command, sound = re.search(r"^farm (.*)", PAGE, re.M)[1], []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", PAGE, re.S):
        if language == "python":
            source = block
        elif language == "diff":
            source = patched(source, block)
        else:
            Path("my_sigmoid.py").write_text(source)
            ran, said = farm(command), block.split("# ")[1].strip()
            assert ran.status == (said != "No findings")
            assert all(words in ran.out for words in said.split(": ")), ran.out
            sound += [source] * (ran.status == 0)
    one_core, many_cores = map(time_us, sound)
    assert one_core > 30 * many_cores
