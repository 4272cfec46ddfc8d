"""The share of generated cases that are skipped, because a pass would be no evidence.

python -m benchmarks.skipped [CASES_PER_OPERATOR [MAX_ELEMENTS [SEED]]]
"""

import sys

import cases

TARGET = 0.02


def skipped_share(op: str, count: int, max_elements: int, seed: int) -> float:
    generated = cases.Generation(op, seed, count, max_elements=max_elements).cases()
    return sum(bool(cases.expect(case, cases.make_inputs(case)).skip_reason) for case in generated) / count


def main(count: int = 150, max_elements: int = 5000, seed: int = 7) -> None:
    shares = {op: skipped_share(op, count, max_elements, seed) for op in cases.specs()}
    above = sorted((op for op in shares if shares[op] > TARGET), key=lambda op: -shares[op])
    for op in above:
        print(f"{shares[op]:6.1%}  {op}")
    mean = sum(shares.values()) / len(shares)
    print(f"{mean:6.2%}  of all cases; {len(above)} of {len(shares)} operators are above {TARGET:.0%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
