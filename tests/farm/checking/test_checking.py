import pytest

from farm.checking.reply_checks import gist


@pytest.mark.parametrize(
    "messages",
    [
        ["bad launch 3x1x1", "bad launch 3", "bad launch -1.5e-07"],
        ["no tiling for ((2, 3), (4,)) here", "no tiling for ((),) here", "no tiling for [] here"],
        ["failed: float8_e4m3fn, keepdim=True", "failed: bool, keepdim=False"],
    ],
)
def test_one_fault_has_one_gist_whatever_the_case(messages):
    assert len(set(map(gist, messages))) == 1


def test_different_faults_have_different_gists():
    assert gist("rank=9 is too high") != gist("size=9 is too high")
