"""Does one fault give one finding, with the right condition and the same id on every seed?

Seeds typical faults, alone and in pairs, into a sound adapter, and runs each in an empty store.

    python -m benchmarks.grouping --cases 100 --seeds 3
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent
from typing import Any, NamedTuple

from benchmarks.measuring import farm

ADAPTER = """
import os, random
import numpy as np

state, report = {{}}, {{}}

def last_report():
    return report

def softmax(x, dim, shift=True):
    if not x.size:
        return x
    powers = np.exp(x - x.max(dim if x.ndim else None, keepdims=True) if shift else x)
    return powers / powers.sum(dim if x.ndim else None, keepdims=True)

def run(op, inputs, attrs):
    report.clear()
    x = inputs[0]
    if any(one.dtype.name not in ("float16", "bfloat16", "float32") for one in inputs):
        raise NotImplementedError
    wide, dtype, row = x.astype(np.float64), x.dtype.name, x.shape[-1] if x.ndim else 1
    with np.errstate(all="ignore"):
        if op == "sigmoid":
            y = 1 / (1 + np.exp(-wide))
        elif op == "softmax":
            y = softmax(wide, attrs["dim"])
        elif op == "leaky_relu":
            y = np.where(wide > 0, wide, wide * attrs.get("negative_slope", 0.01))
        else:
            dim = attrs.get("dim")
            dim = (tuple(dim) or None if isinstance(dim, list) else dim) if x.ndim else None
            y = wide.sum(dim, keepdims=attrs.get("keepdim", False))
        y = np.array(y, order="C")
        flat = y.reshape(-1)
{faults}
        return [np.array(y).astype(x.dtype)]
"""


class Fault(NamedTuple):
    op: str
    code: str
    # What its condition must say, clause by clause. None if no trait says it exactly.
    condition: str | None


FAULTS = {
    "tail": Fault(
        "sigmoid",
        "if dtype == 'float16' and row % 16 and x.ndim: y[..., -(row % 16):] = 0",
        "float16, last dimension not a multiple of 16",
    ),
    "block": Fault(
        "sigmoid",
        "if x.nbytes % 32: flat[-(x.nbytes % 32 // x.itemsize):] = 7",
        "element count in bytes not a multiple of 32",
    ),
    "last tile": Fault("sigmoid", "if x.size > 1000: flat[1000:] = 0", "element count above 1,000"),
    "core": Fault(
        "sigmoid",
        "if x.size > 2048: flat[x.size // 8 * 3 : x.size // 8 * 4] = 0",
        "element count above 2,048",
    ),
    "dtype": Fault("sigmoid", "if dtype == 'bfloat16': y = 1 - y", "bfloat16"),
    "factor": Fault("sigmoid", "if dtype == 'float32': y = y * 1.5", "float32"),
    "lost NaN": Fault("sigmoid", "y = np.where(np.isnan(wide), 0.5, y)", "NaN among the values"),
    "overflow": Fault("sigmoid", "y = np.where(wide > 88, np.nan, y)", None),
    "strides": Fault(
        "sigmoid",
        "if not x.flags.c_contiguous: y = flat[::-1].reshape(y.shape) + 1",
        "a non-contiguous input",
    ),
    "stale": Fault("sigmoid", "flat[state.get('size', x.size):] = 0\nstate['size'] = x.size", None),
    "flaky": Fault("sigmoid", "if random.random() < 0.15: flat[:1] = 9", ""),
    "crash": Fault(
        "sigmoid",
        "if dtype == 'float32' and x.size > 4096: os.abort()",
        "float32, element count above 4,096",
    ),
    "exception": Fault("sigmoid", "if x.ndim > 3: raise ValueError(f'rank {x.ndim}')", "rank above 3"),
    "hazard": Fault(
        "sigmoid",
        "if dtype == 'float16' and x.size % 16:\n"
        "    flat[-(x.size % 16):] = 0\n"
        "    if x.size > 256: report['hazards'] = [{'kind': 'out_of_bounds'}]",
        "float16, element count not a multiple of 16",
    ),
    "slope": Fault(
        "leaky_relu", "y = np.where(wide > 0, wide, wide * 0.01)", "negative_slope other than 0.01"
    ),
    "precision": Fault(
        "softmax",
        "if dtype == 'float32': y = y * (1 + 3e-4 * np.cos(np.arange(y.size))).reshape(y.shape)",
        "float32",
    ),
    "inner axis": Fault(
        "softmax",
        "if x.ndim and attrs['dim'] % x.ndim != x.ndim - 1: y = softmax(wide, -1)",
        "along an inner axis",
    ),
    "no shift": Fault("softmax", "y = softmax(wide.astype(np.float32), attrs['dim'], shift=False)", None),
    "long rows": Fault(
        "softmax",
        "if x.ndim and x.shape[attrs['dim']] > 128: y = y * 2",
        "reduced length above 128",
    ),
    "keepdim": Fault("sum", "if attrs.get('keepdim'): y = y + 1", "keepdim = true"),
    "accumulator": Fault(
        "sum",
        "if dtype == 'float16':\n"
        "    y = np.array(x, order='F').sum(dim, np.float16, keepdims=attrs.get('keepdim', False))",
        None,
    ),
    "empty": Fault("sum", "if not x.size: y = y + 1", "an empty tensor"),
}
PAIRS = [
    ("tail", "lost NaN"),
    ("tail", "factor"),
    ("dtype", "factor"),
    ("tail", "core"),
    ("dtype", "overflow"),
    ("strides", "last tile"),
    ("tail", "crash"),
    ("precision", "inner axis"),
    ("precision", "long rows"),
    ("keepdim", "empty"),
]


def report_of(names: tuple[str, ...], cases: int, seed: int) -> dict[str, Any]:
    code = "\n".join(FAULTS[name].code for name in names)
    with TemporaryDirectory() as folder:
        library = Path(folder, "lib.py")
        library.write_text(ADAPTER.format(faults=indent(code, " " * 8)))
        options = f"--op {FAULTS[names[0]].op} --cases {cases} --seed {seed} --jobs 1 --json"
        done = farm(Path(folder, "home"), "run", "--lib", library, *options.split())
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", help="Run these libraries, such as tail or tail+core.")
    given = parser.parse_args()
    right: Counter[str] = Counter()
    tried: Counter[str] = Counter()

    def score(what: str, holds: bool) -> None:
        right[what] += holds
        tried[what] += 1

    for names in [*((name,) for name in FAULTS), *PAIRS]:
        if given.only and "+".join(names) not in given.only:
            continue
        ids = set()
        for seed in range(given.first_seed, given.first_seed + given.seeds):
            report = report_of(names, given.cases, seed)
            found = report["findings"]
            score("runs with one finding for each fault", len(found) == len(names))
            ids.add(frozenset(one["id"] for one in found))
            for name in names:
                if (expected := FAULTS[name].condition) is not None:
                    score("exact conditions", expected in [one["condition"] for one in found])
            told = "; ".join(f"{one['cases']} {one['symptom']} [{one['condition']}]" for one in found)
            print(f"{' + '.join(names):24} seed {seed} {report['seconds']:5.1f} s  {told}", flush=True)
        score("libraries with the same ids on every seed", len(ids) == 1)
    for what, count in tried.items():
        print(f"{what}: {right[what]} of {count}")


if __name__ == "__main__":
    main()
