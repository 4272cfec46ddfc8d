"""Where a report goes: the terminal or JSON, and the files that were asked for."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from farm.cli.options import Json
from farm.errors import UsageError

if TYPE_CHECKING:
    from farm.store.database import Store


def print_json(document: Any) -> None:
    from cases.case import encode

    print(json.dumps(encode(document), indent=2, allow_nan=False))


def print_table(columns: list[str], rows: list[list[Any]]) -> None:
    from farm.reports.text import console, table

    console().print(table(columns, rows))


def require_writable(paths: list[Path | None]) -> None:
    """Found out now, and not after an hour's run."""
    for path in filter(None, paths):
        existing = next(one for one in (path, *path.absolute().parents) if one.exists())
        if existing.is_dir() == (existing == path) or not os.access(existing, os.W_OK):
            raise UsageError(f"cannot write the file {path}")


@dataclass
class Output:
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

    def emit(self, store: "Store", report: dict[str, Any]) -> None:
        """Ends the command with the report's exit status."""
        from farm.reports import document, junit, terminal, text

        if self.json:
            print_json(report)
        else:
            terminal.show(report, text.console())
        try:
            for path in filter(None, self.files()):
                path.parent.mkdir(parents=True, exist_ok=True)
            if self.junit:
                self.junit.write_bytes(junit.junit(report))
            for page, template in [(self.html, "report.html"), (self.markdown, "report.md")]:
                if page:
                    from farm.reports.pages import render

                    page.write_text(render(template, report), encoding="utf-8")
            if self.csv:
                from farm.reports.spreadsheet import write_csv

                with self.csv.open("w", newline="", encoding="utf-8") as file:
                    write_csv(store, report["run"], file)
        except OSError as error:
            raise UsageError(f"{error}. The run is stored: see `farm report {report['run']}`.") from None
        raise typer.Exit(document.exit_status(report))
