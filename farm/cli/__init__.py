"""The `farm` command. Its modules import the rest of the farm only inside a command, so help is quick."""

import os
import signal
import sys
from typing import NoReturn

from farm.errors import LoadError, StoreError, UsageError, disk_problem
from farm.host.process_setup import collect_seldom, keep_freed_memory


def main() -> None:
    # Each job is one process on one core; this must be set before numpy loads.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    keep_freed_memory()
    collect_seldom()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # Not every locale has µ and ±.
    try:
        try:
            from farm.cli.app import app

            app(prog_name="farm")
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (SystemExit, Exception) as error:
        # Python, typer and rich all end with status 1 in these cases, which CI would read as findings.
        if isinstance(error.__context__ if isinstance(error, SystemExit) else error, BrokenPipeError):
            _drop_unwritten_output()
            sys.exit(128 + signal.SIGPIPE)
        if isinstance(error, SystemExit):
            raise
        _explain(error)


def _drop_unwritten_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _explain(error: Exception) -> NoReturn:
    import traceback

    from cases.errors import SuiteError
    from farm.reports.text import printable
    from farm.secrets import redact

    if isinstance(error, UsageError | SuiteError | LoadError | StoreError):
        said = printable(error)
    elif problem := disk_problem(error):
        _drop_unwritten_output()
        said = printable(problem)
    else:
        print(redact("".join(traceback.format_exception(error))), end="", file=sys.stderr)
        said = "this is a fault of the farm itself. Please report it, with the lines above."
    print(f"farm: {said}", file=sys.stderr)
    sys.exit(2 if isinstance(error, UsageError | SuiteError) else 3)
