"""Where a report goes: the terminal or JSON, and the files that were asked for."""

import json
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer
from typer import Option

from farm.cli.options import Json
from farm.errors import UsageError

if TYPE_CHECKING:
    from farm.reports.document import Report
    from farm.store.database import Store

PATIENCE_SECONDS = 5


def print_json(document: Any) -> None:
    from cases.strict_json import encode

    print(json.dumps(encode(document), indent=2, allow_nan=False))


def print_table(columns: list[str], rows: list[list[Any]]) -> None:
    from farm.reports.text import console, table

    console().print(table(columns, rows))


def require_writable(paths: list[Path | None]) -> None:
    """Found out now, and not after an hour's run."""
    for path in filter(None, paths):
        existing = next(one for one in (path, *path.absolute().parents) if one.exists())
        if existing == path and path.is_dir():
            raise UsageError(f"cannot write {path}: it is a folder. Name a file in it.")
        if existing != path and not existing.is_dir():
            raise UsageError(f"cannot write {path}: {existing} is not a folder. Name another place.")
        if not os.access(existing, os.W_OK):
            raise UsageError(f"cannot write {path}: you may not write to {existing}. Name another place.")


@contextmanager
def loading() -> Iterator[None]:
    """Around the start of a host, in a command that shows no run's progress: says why it takes long."""
    why = "Loading the library. A first run compiles the simulator, for up to a minute."
    timer = threading.Timer(PATIENCE_SECONDS, print, [why], {"file": sys.stderr})
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def writing(path: Path, advice: str = "Name another place.") -> Iterator[TextIO]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            yield file
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}. {advice}") from None


@contextmanager
def ending_on_broken_files(problems: Sequence[str]) -> Iterator[None]:
    """After the report on a folder's other files, its broken ones end the command as bad input does."""
    try:
        yield
    except typer.Exit:
        if not problems:
            raise
    if problems:
        sys.stdout.flush()
        raise UsageError("\n".join(["these case files could not be read, and were left out:", *problems]))


@dataclass
class ReportOptions:
    json: Json = False
    junit: Annotated[Path | None, Option("--junit", metavar="FILE", help="Write JUnit XML, for CI.")] = None
    csv: Annotated[Path | None, Option("--csv", metavar="FILE", help="Write a row for each case.")] = None
    html: Annotated[Path | None, Option("--html", metavar="FILE", help="Write a self-contained page.")] = None
    markdown: Annotated[
        Path | None, Option("--markdown", metavar="FILE", help="Write a summary for a pull request.")
    ] = None

    def __post_init__(self) -> None:
        require_writable(self.files())

    def files(self) -> list[Path | None]:
        return [self.junit, self.csv, self.html, self.markdown]

    def emit(self, store: "Store", report: "Report", *, as_release: bool = False) -> None:
        """Ends the command with the report's exit status."""
        from farm.reports import terminal, text

        try:
            if self.json:
                print_json(report)
            else:
                terminal.show(report, text.console(), as_release=as_release)
        finally:  # Also if the reader of a pipe has left.
            self._write_files(store, report)
        raise typer.Exit(report["verdict"]["exit_status"])

    def _write_files(self, store: "Store", report: "Report") -> None:
        advice = f"The run is stored: `farm report {report['run']}` writes its reports again."
        if self.junit:
            from farm.reports.junit import junit

            with writing(self.junit, advice) as file:
                file.write(junit(report).decode())
        for page, template in [(self.html, "report.html"), (self.markdown, "report.md")]:
            if page:
                from farm.reports.pages import render

                with writing(page, advice) as file:
                    file.write(render(template, report))
        if self.csv:
            from farm.reports.spreadsheet import write_csv

            with writing(self.csv, advice) as file:
                write_csv(store, report["run"], file)
