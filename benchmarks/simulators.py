"""opsnn on the simulator, with sanitizers and cycles on, against Triton's and Pallas's interpreters.

python -m benchmarks.simulators ../shared/peers/simulators.py [PYTHON]

The first argument is the peers' own benchmark, which gives the work. PYTHON has torch, triton and jax.
"""

import json
import runpy
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import opsnn

KERNELS: dict[str, Callable[[Any], Any]] = {
    "sigmoid": lambda x: opsnn.run("sigmoid", [x], {})[0],
    "softmax": lambda x: opsnn.run("softmax", [x], {"dim": 1})[0],
    "matmul": lambda x: opsnn.run("matmul", [x, x], {})[0],
}


def peer_seconds(python: str, script: str, peer: str) -> dict[str, float]:
    lines = subprocess.run([python, script, peer], capture_output=True, text=True, check=True).stdout
    return {row["work"]: row["s"] for row in map(json.loads, lines.splitlines())}


def own_seconds(peers: dict[str, Any]) -> dict[str, float]:
    """The same inputs, check and timing as the peers get."""
    rng, seconds = np.random.default_rng(0), {}
    for name, (op, shape) in peers["WORK"].items():
        x = rng.uniform(-1, 1, shape).astype(np.float16)
        np.testing.assert_allclose(KERNELS[op](x), peers["numpy_peer"]()[op](x), rtol=2e-2, atol=2e-2)
        seconds[name] = peers["best"](KERNELS[op], [x] * 3)
    fresh = [rng.uniform(-1, 1, 900 + i).astype(np.float16) for i in range(3)]
    return seconds | {"sigmoid 1k, new shape": peers["best"](KERNELS["sigmoid"], fresh)}


def main(script: str, python: str = sys.executable) -> None:
    triton, pallas = (peer_seconds(python, script, peer) for peer in ("triton", "pallas"))
    print(f"{'CPU ms':24}{'opsnn':>10}{'Triton':>10}{'Pallas':>10}{'faster by':>11}")
    for name, ours in own_seconds(runpy.run_path(script)).items():
        times = "".join(f"{1000 * seconds:10.3f}" for seconds in (ours, triton[name], pallas[name]))
        print(f"{name:24}{times}{min(triton[name], pallas[name]) / ours:10.1f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
