"""Is a golden's measured bound as good as a spec's derived one? Both judge the same outputs of opsnn.

    python -m benchmarks.goldens
    python -m benchmarks.goldens softmax matmul --cases 200 --seed 7

A fault is one way to go wrong in one operator and dtype. It is caught if any of its cases fails.
Exits 1 on a false alarm, or if the goldens catch under 95% of the faults that the specs catch.
"""

import argparse
import sys
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

import cases
import opsnn
from cases.dtypes import CHIP_FLOATS, is_float, limits
from cases.statuses import FAILING, Status

GOLDENS = Path(__file__).with_name("plain_goldens.py")
TARGET = 0.95


def _on_floats(change):
    def changed(x):
        if x is None or not is_float(x.dtype.name):
            return x
        return np.asarray(change(x.astype(np.float64), limits(x.dtype.name).eps)).astype(x.dtype)

    return changed


def _cut(bits):
    def cut(x, _):
        fraction, exponent = np.frexp(x)
        return np.ldexp(np.trunc(fraction * 2 ** (bits + 1)), exponent - bits - 1)

    return _on_floats(cut)


def _last_is_zero(x):
    if x is not None and x.size:
        x = x.copy()
        x.flat[-1] = 0
    return x


OUTPUT_FAULTS = {
    "one ulp too large": _on_floats(lambda y, eps: y * (1 + eps)),
    "4 ulps too large": _on_floats(lambda y, eps: y * (1 + 4 * eps)),
    "32 ulps too large": _on_floats(lambda y, eps: y * (1 + 32 * eps)),
    "1e-4 too small": _on_floats(lambda y, _: y * (1 - 1e-4)),
    "1e-6 is added": _on_floats(lambda y, _: y + 1e-6),
    "cut to 16 bits": _cut(16),
    "cut to 9 bits": _cut(9),
    "under 1e-4 becomes zero": _on_floats(lambda y, _: np.where(abs(y) < 1e-4, 0, y)),
    "saturates at 256": _on_floats(lambda y, _: y.clip(-256, 256)),
    "NaN becomes zero": _on_floats(lambda y, _: np.where(np.isnan(y), 0, y)),
    "the last result is zero": _last_is_zero,
    "results are one place on": lambda y: np.roll(y, 1),
}
INPUT_FAULTS = {
    "input cut to 16 bits": _cut(16),
    "input cut to 10 bits": _cut(10),
    "input cut to 6 bits": _cut(6),
    "the last input element is lost": _last_is_zero,
}


@dataclass
class Tally:
    cases: int = 0
    false_alarms: list[str] = field(default_factory=list)
    # Each by "spec" and "golden".
    passes: Counter = field(default_factory=Counter)
    seconds: Counter = field(default_factory=Counter)
    caught: dict = field(default_factory=lambda: {"spec": Counter(), "golden": Counter()})

    def missed(self):
        return sorted(self.caught["spec"].keys() - self.caught["golden"].keys())

    def share_caught(self):
        return 1 - len(self.missed()) / len(self.caught["spec"])


def _faulty_outputs(case, inputs, outputs):
    for name, fault in OUTPUT_FAULTS.items():
        yield name, [fault(output) for output in outputs]
    for name, fault in INPUT_FAULTS.items():
        yield name, opsnn.run(case.op, [fault(inputs[0]), *inputs[1:]], case.attrs)


@np.errstate(all="ignore")
def _judge(case, references, tally):
    inputs, expectations = cases.make_inputs(case), {}
    try:
        outputs = opsnn.run(case.op, inputs, case.attrs)
    except NotImplementedError:
        return
    tally.cases += 1
    for side, files in references.items():
        cases.use_specs(files)
        start = time.process_time()
        expectations[side] = cases.expect(replace(case), inputs)
        verdict = expectations[side].judge(outputs)
        tally.seconds[side] += time.process_time() - start
        tally.passes[side] += verdict.status == Status.PASS
        skipped = expectations[side].skip_reason
        if side == "golden" and (verdict.status in FAILING or (skipped and skipped.reference_failed)):
            tally.false_alarms.append(f"{case.describe()}: {verdict.message}")
    for name, wrong in _faulty_outputs(case, inputs, outputs):
        for side, expectation in expectations.items():
            if expectation.judge(wrong).status in FAILING:
                tally.caught[side][case.op, case.cell.dtype, name] += 1


def compare(ops=(), count=60, seed=0, max_elements=20_000):
    references = {"spec": cases.SpecFiles(), "golden": cases.specs_on_disk([GOLDENS])}
    cases.use_specs(references["golden"])
    own, tally = cases.own_specs(), Tally()
    for op in ops or [name for name, spec in cases.specs().items() if spec is not own[name]]:
        cases.use_specs(references["golden"])
        for case in list(cases.Generation(op, seed, count, CHIP_FLOATS, ("static",), max_elements).cases()):
            _judge(case, references, tally)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ops", nargs="*")
    parser.add_argument("--cases", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-elements", type=int, default=20_000)
    given = parser.parse_args()
    tally = compare(given.ops, given.cases, given.seed, given.max_elements)
    spec, golden = tally.caught.values()
    print(*tally.false_alarms, sep="\n")
    for name in (*OUTPUT_FAULTS, *INPUT_FAULTS):
        missed = [f"{op} {dtype}" for op, dtype, fault in tally.missed() if fault == name]
        known = sum(fault == name for *_, fault in spec)
        print(f"{name}: {known - len(missed)} of {known}", *missed, sep="; ")
    print(f"{tally.cases} cases, {len(tally.false_alarms)} false alarms; passes: {dict(tally.passes)}")
    print(f"Goldens catch {tally.share_caught():.1%} of the {len(spec)} faults that specs catch.")
    print(f"Failing cases: {golden.total()} by goldens, {spec.total()} by specs.")
    print(f"CPU seconds: {tally.seconds['golden']:.2f} by goldens, {tally.seconds['spec']:.2f} by specs.")
    return int(bool(tally.false_alarms) or tally.share_caught() < TARGET)


if __name__ == "__main__":
    sys.exit(main())
