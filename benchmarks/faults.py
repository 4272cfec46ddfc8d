"""Strikes a compose stack with one fault after another, and compares every run with an undisturbed one.

python -m benchmarks.faults --faults 200 --lease 6
python -m benchmarks.faults --faults 5 --only kill_a_worker     # the takeover time, at the default lease
"""

import argparse
import random
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.compose.faults import FAULTS, Trial
from tests.compose.stack import running_stack

# The next fault strikes while the farm is still getting over the last; runs are compared this often.
FAULTS_PER_CHECK = 10


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--only", choices=[fault.__name__ for fault in FAULTS])
    parser.add_argument("--lease", default="", help="seconds; default: the farm's own")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    kinds = [fault for fault in FAULTS if given.only in (None, fault.__name__)]
    plan = [kinds[index % len(kinds)] for index in range(given.faults)]
    random.Random(given.seed).shuffle(plan)

    takeovers, outcomes = [], {}
    with (
        tempfile.TemporaryDirectory() as home,
        running_stack(Path(home), 3, LEASE_SECONDS=given.lease) as stack,
    ):
        trial = Trial(stack)
        for number, fault in enumerate(plan, 1):
            print(f"{number}: {fault.__name__}", flush=True)
            if (seconds := fault(trial)) is not None:
                takeovers.append(seconds)
            if number % FAULTS_PER_CHECK == 0 or number == len(plan):
                outcomes |= trial.finish()
                same = sum(outcome == trial.expected for outcome in outcomes.values())
                print(f"{same} of {len(outcomes)} runs so far match the undisturbed one", flush=True)

    differing = [run_id for run_id, outcome in outcomes.items() if outcome != trial.expected]
    print(f"{len(plan)} faults: {dict(Counter(fault.__name__ for fault in plan))}")
    print(f"{len(outcomes)} runs of {len(trial.expected['cases'])} cases; differing: {differing or 'none'}")
    if takeovers:
        median, longest = statistics.median(takeovers), max(takeovers)
        print(f"{len(takeovers)} shards taken over: median {median:.1f} s, longest {longest:.1f} s")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
