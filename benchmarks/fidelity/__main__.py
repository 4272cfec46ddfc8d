"""Compares modelled times with those measured on a 910B2.

    python -m benchmarks.fidelity ../shared/data/910b2-timings.csv --rows --op gelu,rms_norm
    python -m benchmarks.fidelity ../shared/data/910b2-timings.csv --fit --lib opsnn --lib path/to/projects

A library of Ascend C projects is timed on the rows that name one of its kernels.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

from benchmarks.fidelity.errors import Timed, show_errors
from benchmarks.fidelity.fitting import show_fit
from benchmarks.fidelity.libraries import Job, jobs_for, total_us
from benchmarks.fidelity.rows import read_rows
from farm import chips
from farm.libraries.naming import snapshot_of
from farm.profiling import diagnosis
from farm.profiling.measuring import timing_host
from farm.settings import load_settings


def _is_timed(job: Job, shown: bool) -> bool:
    if failed := next((one for one in job.own_profiles if one.time_us is None), None):
        print(f"left out {job.row.name}: {failed.status}: {failed.reason}", flush=True)
    elif shown:
        time_us, slowest = total_us(job.own_profiles), max(job.own_profiles, key=lambda one: one.time_us or 0)
        causes = diagnosis.figures(slowest.report, chips.read_chip(chips.DEFAULT_CHIP))["diagnosis"]
        times = f"{job.row.time_us:8.1f} us measured,{time_us:8.1f} modelled,{time_us / job.row.time_us:6.2f}"
        print(f"{job.row.name:30}{times}  {slowest.case.describe()}\n{'':32}{'; '.join(causes)}", flush=True)
    return not failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("timings", type=Path, help="cann-bench's measurements, as a CSV file")
    parser.add_argument("--lib", action="append", help="as the farm names a library; default: opsnn")
    parser.add_argument("--op", help="only these of the file's operators, with commas between them")
    parser.add_argument("--rows", action="store_true", help="show each row, and what holds it back")
    parser.add_argument("--fit", action="store_true", help="fit the chip's costs, with cross-validation")
    given = parser.parse_args()
    rows = [row for row in read_rows(given.timings) if not given.op or row.operator in given.op.split(",")]
    with ExitStack() as stack:
        libraries = (snapshot_of(lib, load_settings()) for lib in given.lib or ["opsnn"])
        hosts = [stack.enter_context(timing_host(library, chips.DEFAULT_CHIP)) for library in libraries]
        jobs = [job for host in hosts for job in jobs_for(host, rows) if _is_timed(job, given.rows)]
        show_errors([Timed(job.row, job.group, total_us(job.own_profiles)) for job in jobs])
        if given.fit:
            show_fit(jobs)


if __name__ == "__main__":
    main()
