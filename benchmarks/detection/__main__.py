"""The share of generic faults that an operator's generated cases find.

    python -m benchmarks.detection --cases 200 --every 4 --seed 7

The faulty library is the reference with a fault wrapped around it.
A missed fault counts if any other call shows it: one of many more generated ones, or one changed to meet it.
A case of millions of elements is not evaluated: it counts as finding the faults that need only its size.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

import cases
from benchmarks.detection.call_faults import attribute_faults, output_faults, shape_faults
from benchmarks.detection.input_faults import InputFaults
from benchmarks.detection.trial import Fault, Trial
from cases import Case, Generation, Spec

MOST_EVALUATED = 2**22
OTHER_CASES, OTHER_ELEMENTS, FORCED_CALLS = 600, 2000, 40


def faults_of(spec: Spec, examples: list[Case]) -> Iterator[Fault]:
    for position in range(len(spec.inputs)):
        yield from InputFaults(spec, position, examples)
    yield from shape_faults(spec)
    yield from output_faults(spec, examples)
    yield from attribute_faults(spec)


@np.errstate(all="ignore")
def missed_by(calls: Iterable[Case], faults: list[Fault]) -> list[Fault]:
    for case in calls:
        if not faults:
            break
        trial, is_giant = Trial(case), case.elements > MOST_EVALUATED
        faults = [
            fault
            for fault in faults
            if not (fault.applies(case) and (fault.of_size if is_giant else fault.shows(trial)))
        ]
    return faults


def _shows_if_forced(fault: Fault, others: list[Case]) -> bool:
    forced = (call for case in others if case.elements > 1 for call in fault.forced(case))
    legal = (call for call in forced if not call.inferred[1] and fault.applies(call))
    return not missed_by(islice(legal, FORCED_CALLS), [fault])


def found_and_missed(op: str, count: int, seed: int) -> tuple[list[Fault], list[Fault]]:
    generated = sorted(
        Generation(op, seed, count, extra_attrs=True).cases(),
        key=lambda case: (case.elements < 16, case.elements),
    )
    generated.sort(key=lambda case: case.elements > OTHER_ELEMENTS)  # the dear ones are seldom needed
    faults = list(faults_of(cases.specs()[op], generated))
    missed = missed_by(generated, faults)
    others = list(
        Generation(op, seed + 1, OTHER_CASES, max_elements=OTHER_ELEMENTS, extra_attrs=True).cases()
    )
    unseen = missed_by(others, missed)
    possible = [one for one in missed if one.of_size or one not in unseen or _shows_if_forced(one, others)]
    return [one for one in faults if one not in missed], possible


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, help="take every so-manieth operator")
    parser.add_argument("--op", help="take these operators, separated by commas")
    parser.add_argument("--list", type=int, default=8, help="how many misses of each kind to name")
    given = parser.parse_args()
    ops = (
        given.op.split(",")
        if given.op
        else sorted(cases.operators())[given.seed % given.every :: given.every]
    )
    hits, misses = Counter(), defaultdict(list)
    for op in ops:
        found, missed = found_and_missed(op, given.cases, given.seed)
        hits.update(fault.kind for fault in found)
        for fault in missed:
            misses[fault.kind].append(f"{op} {fault.place}".strip())
    possible = {kind: hits[kind] + len(misses[kind]) for kind in {*hits, *misses}}
    for kind in sorted(possible, key=lambda kind: (hits[kind] / possible[kind], kind)):
        named = "; ".join(misses[kind][: given.list])
        print(f"{hits[kind] / possible[kind]:6.1%} of {possible[kind]:5}  {kind}  {named}")
    total = sum(possible.values())
    print(
        f"{hits.total() / total:6.1%} of {total} faults in {len(ops)} operators, at {given.cases} cases each"
    )


if __name__ == "__main__":
    main()
