"""The share of generic faults that an operator's generated cases find.

    python -m benchmarks.detection --cases 200 --every 4 --seed 7

The faulty library is the reference with a fault wrapped around it, so no host is needed.
A missed fault counts if any other call shows it: one of many more generated ones, or one changed to meet it.
A case of millions of elements is not evaluated: it counts as finding a fault that applies to it.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

import cases
from benchmarks.generic_faults import Fault, faults_of
from cases import Case, Expectation, Generation
from cases.dtypes import NUMPY
from cases.statuses import Status

MOST_EVALUATED = 2**22
OTHER_CASES, OTHER_ELEMENTS, FORCED_CASES = 600, 5000, 100


def _results(expectation: Expectation) -> list[np.ndarray]:
    return [one.value.astype(NUMPY[one.dtype]).reshape(one.shape) for one in expectation.expected]


def _with_last_element_wrong(results: list[np.ndarray]) -> list[np.ndarray]:
    flat = results[0].reshape(-1)
    flat[-1:] = flat[-1:] == 0
    return results


def _misread(fault: Fault, inputs: list) -> list:
    def read(item):
        return (
            list(map(read, item)) if isinstance(item, list) else None if item is None else fault.misread(item)
        )

    return [read(item) if fault.position in (None, at) else item for at, item in enumerate(inputs)]


def _shows(fault: Fault, case: Case, inputs: list, expectation: Expectation) -> bool:
    if not (fault.misread or fault.ignored):
        return expectation.judge(_with_last_element_wrong(_results(expectation))).failed
    attrs = {name: value for name, value in case.attrs.items() if name != fault.ignored}
    faulty = cases.expect(replace(case, attrs=attrs), _misread(fault, inputs) if fault.misread else inputs)
    if not faulty.expected:  # such as an index out of range: a library would raise, or read anything
        return faulty.skip_reason.status == Status.UNSUPPORTED
    return expectation.judge(_results(faulty)).failed


@np.errstate(all="ignore")
def missed_by(calls: Iterable[Case], faults: list[Fault]) -> list[Fault]:
    for case in calls:
        if not faults:
            break
        met = [] if case.inferred[1] else [fault for fault in faults if fault.applies(case)]
        if met and case.elements > MOST_EVALUATED:
            met = [fault for fault in met if fault.always_possible]
        elif met:
            inputs = cases.make_inputs(case)
            expectation = cases.expect(case, inputs)
            met = [one for one in met if expectation.expected and _shows(one, case, inputs, expectation)]
        faults = [fault for fault in faults if not any(fault is one for one in met)]
    return faults


def _is_possible(fault: Fault, others: list[Case]) -> bool:
    calls = chain(map(fault.forced, others[:FORCED_CASES]), others)
    return fault.always_possible or not missed_by(calls, [fault])


def found_and_missed(op: str, count: int, seed: int) -> tuple[list[Fault], list[Fault]]:
    generated = sorted(
        Generation(op, seed, count).cases(), key=lambda case: case.elements < 16 or case.elements
    )
    faults = list(faults_of(cases.specs()[op], generated))
    missed = missed_by(generated, faults)
    others = (
        list(Generation(op, seed + 1, OTHER_CASES, max_elements=OTHER_ELEMENTS).cases()) if missed else []
    )
    return [one for one in faults if one not in missed], [one for one in missed if _is_possible(one, others)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, help="take every so-manieth operator")
    given = parser.parse_args()
    ops = sorted(cases.operators())[given.seed % given.every :: given.every]
    hits, misses = Counter(), defaultdict(list)
    for op in ops:
        found, missed = found_and_missed(op, given.cases, given.seed)
        hits.update(fault.kind for fault in found)
        for fault in missed:
            misses[fault.kind].append(f"{op} {fault.place}".strip())
    possible = {kind: hits[kind] + len(misses[kind]) for kind in {*hits, *misses}}
    for kind in sorted(possible, key=lambda kind: (hits[kind] / possible[kind], kind)):
        print(
            f"{hits[kind] / possible[kind]:6.1%} of {possible[kind]:4}  {kind}  {'; '.join(misses[kind][:8])}"
        )
    total = sum(possible.values())
    print(
        f"{hits.total() / total:6.1%} of {total} faults in {len(ops)} operators, at {given.cases} cases each"
    )


if __name__ == "__main__":
    main()
