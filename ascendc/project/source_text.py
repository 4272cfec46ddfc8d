"""The little that is read from C++ text without a compiler."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import cache
from pathlib import Path

SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")
CPP_SUFFIXES = (*SOURCE_SUFFIXES, ".c", ".h", ".hh", ".hpp", ".inc", ".inl", ".tpp")
# In a path: code for the register-based chips, which needs other parts of the toolkit than the 910B's.
OTHER_CHIPS = re.compile(r"(?<![a-z])(?:arch(?!22|32)\d\d|v35|regbase|apt|(?:ascend)?950|910_95)(?![a-z\d])")
_KERNEL = re.compile(r"\b__global__\b[^;{}]*?\bvoid\b[^;{}(]*?(\w+)\s*\(")
INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)(["<])([^">\n]+)[">]', re.MULTILINE)
_COMMENT_OR_TEXT = re.compile(r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])')|//[^\n]*|/\*.*?\*/""", re.DOTALL)


def decoded(content: bytes) -> str:
    """Comments may be in any encoding. `encoded` gives their bytes back."""
    return content.decode("utf-8-sig", errors="surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def without_comments(text: str) -> str:
    return _COMMENT_OR_TEXT.sub(lambda found: found[1] or " ", text)


def kernels_in(texts: Iterable[str]) -> list[str]:
    """The names of the `__global__` functions."""
    texts = (without_comments(text) for text in texts if "__global__" in text)
    return list(dict.fromkeys(name for text in texts for name in _KERNEL.findall(text)))


def is_toolkit_header(name: str) -> bool:
    """Whether CANN's toolkit has a header of this name, so that ours stand in for it."""
    return bool(_toolkit_headers().match(name))


@cache
def _toolkit_headers() -> re.Pattern[str]:
    lines = Path(__file__).with_name("toolkit_headers.txt").read_text().splitlines()
    return re.compile("|".join(translate(line) for line in lines if line and not line.startswith("#")))
