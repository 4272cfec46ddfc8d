"""Generated inputs have the same bits on every processor."""

import os
import subprocess
import sys

import numpy as np

from cases.cells import portable

DIGEST = """
import hashlib
from cases import Tensor
from cases.cells.values import FILLS
from cases.generating.inputs import make_array

kinds = [{"fill": name} for name in FILLS] + [{"normal": (0.3, 1.7)}, {"range": (-3, 7)}]
digest = hashlib.sha256()
for dtype in ("float64", "float32", "float16"):
    for kind in kinds:
        for seed in range(4):
            digest.update(make_array(Tensor(dtype, (20_000,), **kind), seed, 0).tobytes())
print(digest.hexdigest())
"""


def digest_without(features):
    environment = os.environ | {"NPY_DISABLE_CPU_FEATURES": " ".join(features)}
    return subprocess.check_output([sys.executable, "-c", DIGEST], env=environment)


def test_inputs_do_not_depend_on_the_processors_vector_instructions():
    present = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    assert digest_without([]) == digest_without(present[1:]) == digest_without(present)


def test_the_portable_exponential_is_accurate():
    x = np.linspace(-744, 709, 100_001)
    np.testing.assert_allclose(portable.exp(x), np.exp(x), rtol=1e-15, atol=1e-323)
