"""The `farm` command. Its modules import the rest of the farm only inside a command, so help is quick."""

import os
import sys

from farm.errors import LoadError, StoreError, UsageError
from farm.host.allocator import keep_freed_memory


def main() -> None:
    # Each job is one process on one core; this must be set before numpy loads.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    keep_freed_memory()
    from cases.errors import SuiteError
    from farm.cli.app import app

    try:
        app(prog_name="farm")
    except (UsageError, SuiteError, LoadError, StoreError) as error:
        from farm.reports.text import printable

        print(f"farm: {printable(error)}", file=sys.stderr)
        sys.exit(3 if isinstance(error, LoadError | StoreError) else 2)
    except Exception:
        # Python's own status for a crash is 1, which CI would read as findings.
        import traceback

        from farm.secrets import redact

        print(
            redact(traceback.format_exc()),
            "farm: this is a fault of the farm itself",
            file=sys.stderr,
            sep="",
        )
        sys.exit(3)
