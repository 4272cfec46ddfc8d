import pytest

import npu


def test_a_users_chip_takes_what_it_leaves_out_from_the_910b2():
    chip = npu.load_chip({"vector_cores": 5, "memory": {"ub": 65536}, "timing": {"launch": 0}})
    assert (chip.name, chip.vector_cores, chip.ub, chip.l1) == ("custom", 5, 65536, 524288)
    assert chip.timing == npu.load_chip().timing | {"launch": 0}


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ("910", "choose from 310p3, 910b2"),
        ({"vector_core": 4}, "vector_core"),
        ({"vector_cores": 0}, "vector_cores"),
        ({"vector_cores": 2.5}, "vector_cores"),
        ({"cube_cores": 10**6}, "cube_cores"),
        ({"memory": 4}, "memory"),
        ({"memory": {"ub": "big"}}, "memory.ub"),
        ({"memory": {"ub": 2**40}}, "memory.ub"),
        ({"timing": {"l2_rate": 0}}, "timing.l2_rate"),
        ({"timing": {"vector_queue": 65}}, "timing.vector_queue"),
        ({"timing": {"copy_queue": 0}}, "timing.copy_queue"),
        ({"timing": {"burst": 0.5}}, "timing.burst"),
        ({"timing": {"launch": float("nan")}}, "timing.launch"),
        ({"block_bytes": 64}, "block_bytes"),
        ({"repeat_bytes": 100}, "repeat_bytes"),
        ({"cube_dtypes": ["half"]}, "cube_dtypes"),
    ],
)
def test_a_bad_chip_is_refused_by_its_key(given, named):
    with pytest.raises(ValueError, match=named):
        npu.load_chip(given)
