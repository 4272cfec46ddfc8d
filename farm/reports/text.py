"""Keeps users' text harmless where it is shown."""

import re
from collections.abc import Iterable, Sequence
from typing import cast

from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

UNWRAPPED = 10_000
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Control characters could steer a terminal, and XML forbids them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def is_web_address(text: str) -> bool:
    """Only such a text may become a link. It holds nothing that would end one in HTML or Markdown."""
    return re.fullmatch(r"""https?://[^\s<>"`\\]+""", text, re.IGNORECASE) is not None and text.isprintable()


def spreadsheet_text(text: str) -> str:
    """A cell that starts like a formula gets the apostrophe that makes spreadsheets show it as text."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith("\t") else text


def console(*, stderr: bool = False) -> Console:
    """With markup off, so that brackets in shapes and messages are only brackets."""
    out = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not out.is_terminal:
        out.width = UNWRAPPED  # In a log or a pipe, a line that was wrapped cannot be searched for.
    return out


class _TrimmedTable(Table):
    """Padding after the last column would wrap in a pager or a log."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        drawn = cast("Iterable[Segment]", super().__rich_console__(console, options))
        for line in Segment.split_lines(drawn):
            text = Text.assemble(*((part.text, part.style or "") for part in line))
            text.rstrip()
            yield text


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Columns of numbers are set to the right."""
    rows = list(rows)
    grid = _TrimmedTable(box=None, pad_edge=False, header_style="bold")
    for index, name in enumerate(columns):
        numeric = any(isinstance(row[index], int | float) for row in rows)
        grid.add_column(name, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(f"{cell:,}" if isinstance(cell, int) else printable(cell)) for cell in row))
    return grid
