"""`farm check` on a YAML suite of 100,000 listed cases, in each of YAML's two styles."""

import json
import random
from collections.abc import Iterator

from benchmarks.measuring import Bench, Measure, farm

CASES = 100_000
STYLES = {
    "a line for each case": "  - {{op: {op}, inputs: [{{dtype: {dtype}, shape: {shape}}}]}}\n",
    "a line for each key": "  - op: {op}\n    inputs:\n      - dtype: {dtype}\n        shape: {shape}\n",
}


def measure(bench: Bench) -> Iterator[Measure]:
    rng, path = random.Random(bench.seed), bench.folder / "long.yaml"
    for style, entry in STYLES.items():
        listed = (
            entry.format(
                op=rng.choice(["relu", "sigmoid", "gelu", "exp", "tanh"]),
                dtype=rng.choice(["float16", "bfloat16", "float32"]),
                shape=json.dumps([rng.randrange(1, 300) for _ in range(rng.randint(1, 3))]),
            )
            for _ in range(CASES)
        )
        path.write_text("cases:\n" + "".join(listed))
        spent = farm(bench.new_folder(), "check", path)
        if f"{CASES:,} runnable" not in spent.stdout:
            raise RuntimeError(spent.stdout)
        yield Measure(f"{CASES:,} cases in YAML, {style}: time", bench.waited(spent), 10, "s")
        yield Measure(f"{CASES:,} cases in YAML, {style}: memory", spent.peak_mb, 400, "MB")
