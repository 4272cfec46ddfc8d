"""A project whose farm.toml builds its C kernels: the wait for a verdict, and how often it is built."""

import random
from collections.abc import Iterator

from benchmarks.measuring import Bench, Measure, farm

SOURCES = 300
FILES = {
    "farm.toml": """
adapter = "adapter.py"
build = "echo built >> {log} && cc -O1 -shared -fPIC relu.c -o librelu.so"
[scope]
ops = ["relu"]
dtypes = ["float32"]
""",
    "relu.c": "void relu(float *x, long n) {{ while (n--) x[n] = x[n] < 0 ? 0 : x[n]; }}\n",
    "adapter.py": """
import ctypes, pathlib
import numpy as np
kernels = ctypes.CDLL(str(pathlib.Path(__file__).with_name("librelu.so")))
def run(op, inputs, attrs):
    y = np.array(inputs[0], order="C")
    kernels.relu(ctypes.c_void_p(y.ctypes.data), ctypes.c_long(y.size))
    return [y]
""",
}


def measure(bench: Bench) -> Iterator[Measure]:
    rng, home, project, log = (
        random.Random(bench.seed),
        bench.new_folder(),
        bench.new_folder(),
        bench.folder / "log",
    )
    for name, text in FILES.items():
        (project / name).write_text(text.format(log=log))
    for number in range(SOURCES):
        (project / f"other_{number}.c").write_text(f"// {rng.randbytes(rng.randrange(20_000)).hex()}\n")

    def verdict(when: str, seconds: float) -> Measure:
        spent = farm(home, "run", "--lib", project, "--seed", bench.seed)
        return Measure(f"a verdict on a built project, {when}", bench.waited(spent), seconds, "s")

    yield verdict("from cold", 5)
    yield verdict("unchanged", 3)
    with (project / "relu.c").open("a") as source:
        source.write("// An edit.\n")
    yield verdict("after an edit", 3)
    yield Measure("builds for two versions in three runs", len(log.read_text().split()), 2, "builds")
