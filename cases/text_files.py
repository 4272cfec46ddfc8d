"""The text of a file that a person saved."""

_ENCODINGS = [
    "utf_8",
    "utf_16",
    "utf_32",
    "gb18030",
    "cp1252",
]  # Chinese and Western Excel write the last two


def decoded(content: bytes) -> str:
    """Empty for what is not text."""
    from charset_normalizer import from_bytes

    # With a sample of one character, valid UTF-8 is always read as that, however odd it looks.
    text = from_bytes(content, 1, 1, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    return str(text or "")
