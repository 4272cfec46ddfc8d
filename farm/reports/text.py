"""Keeps users' text harmless where it is shown."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Control characters could steer a terminal, and XML forbids them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def spreadsheet_text(text: str) -> str:
    """A cell that starts like a formula gets the apostrophe that makes spreadsheets show it as text."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith("\t") else text
