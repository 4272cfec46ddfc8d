"""Turns a compiler's output into one sentence, and decides whose fault it is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from ascendc.api_names import documented_kernel_names
from ascendc.project.manifest import COMPILED_ROOT
from ascendc.project.requests import BuildError, UnclearBuildError
from ascendc.project.source_text import OTHER_CHIPS
from ascendc.toolchain import CompileError

_PLACE = re.compile(r"^(?:In file included from |\s+from )?([^\s:][^:\n]*):(\d+)[:,]", re.MULTILINE)
_ERROR = re.compile(r"^([^:\n]+):(\d+):(?:\d+:)? (?:fatal )?error: (.*)", re.MULTILINE)
# Each finds the name that the compiler does not know, as g++ or clang++ words it.
_UNKNOWN_NAME = re.compile(
    r"'(?:\w+::)*(\w+)' (?:was not declared|has not been declared|is not a (?:member|namespace|template)"
    r"|does not name|in namespace)"
    r"|(?:undeclared identifier|unknown type name|no \w+ named|no arguments to|incomplete type)"
    r" '(?:\w+[: ]+)*(\w+)"
)
# The chip's half is a built-in type. Ours is a class, which converts both ways.
_AMBIGUOUS_HALF = re.compile(r"(?:\?:|ambiguous).*Float16<")
_NO_SUCH_FORM = re.compile(r"no matching (?:member )?(?:function|constructor) for [^']*'(?:[^(']*::)?(\w+)")
_MISSING_HEADER = re.compile(r"(\S+): No such file|'(\S+)' file not found")
_TOOLKIT_SCOPE = re.compile(
    r"'(?:class |struct |const )*(?:AscendC|ge|gert|fe|platform_ascendc|Ops::Base|matmul_tiling)\b"
)
# Names that the documentation does not list: host helpers, built-ins, and the insides of the toolkit.
_TOOLKIT_NAME = re.compile(r"OpCheckFuncHelper")
_LIKE_TOOLKIT_NAME = re.compile(r"__\w+|[A-Z]\w+Impl|Get\w+(?:TmpSize|TilingInfo|FactorSize)|\w+TilingFunc")
_OUR_CODE = str(Path(__file__).parents[1])
LONGEST = 400


@contextmanager
def explained() -> Iterator[None]:
    """An API that our headers lack raises NotImplementedError, and a fault of the project BuildError.

    An error that may be either raises UnclearBuildError.
    """
    try:
        yield
    except CompileError as error:
        raise _diagnosed(error.output.replace(f"{COMPILED_ROOT}/", "")) from None


def _diagnosed(output: str) -> Exception:
    first = _ERROR.search(output)
    if first is None:
        return BuildError(f"the compiler failed: {output.strip()[-LONGEST:]}")
    place, problem = _users_line(output, first), first[3][:LONGEST]
    used_at = f" (used at {place})" if place else ""
    if lacking := _lacking(first[1], problem):
        return NotImplementedError(lacking + used_at)
    if lacking := _perhaps_lacking(first[1], problem):
        return UnclearBuildError(lacking + used_at)
    if header := _MISSING_HEADER.search(problem):
        problem = (
            f"{header[1] or header[2]} was not found. Name its folder under [ascendc] include in farm.toml"
        )
    return BuildError(f"{place}: {problem}" if place else problem, [place] if place else [])


def _users_line(output: str, error: re.Match[str]) -> str:
    """The error's own line if it is the project's, or else the project's line that led to it."""
    following = _ERROR.search(output, error.end())
    places = [
        (error[1], error[2]),
        *_PLACE.findall(output, 0, following.start() if following else len(output)),
    ]
    return next((f"{file}:{line}" for file, line in places if not file.startswith(("/", "<"))), "")


def _lacking(file: str, problem: str) -> str:
    if OTHER_CHIPS.search(file) and not file.startswith("/"):
        return f"it includes code for another chip, which the simulator's headers cannot compile: {problem}"
    if name := _unknown_name(problem):
        is_real = name in documented_kernel_names() or _TOOLKIT_NAME.fullmatch(name)
        if is_real and name not in _our_names():
            return f"the simulator's headers lack {name}"
    return ""


def _perhaps_lacking(file: str, problem: str) -> str:
    """A misspelt name or a wrong argument gives the same errors as a gap in our headers."""
    if name := _unknown_name(problem):
        is_in_toolkit = _TOOLKIT_SCOPE.search(problem) and "did you mean" not in problem
        if is_in_toolkit or (_LIKE_TOOLKIT_NAME.fullmatch(name) and name not in _our_names()):
            return f"the simulator's headers lack {name}"
    elif (form := _NO_SUCH_FORM.search(problem)) and form[1] in documented_kernel_names():
        return f"the simulator's headers have no {form[1]} for these arguments"
    elif file.startswith(_OUR_CODE) or _AMBIGUOUS_HALF.search(problem):
        return f"the simulator's headers cannot compile this: {problem}"
    return ""


def _unknown_name(problem: str) -> str:
    unknown = _UNKNOWN_NAME.search(problem)
    return (unknown[1] or unknown[2]) if unknown else ""


@cache
def _our_names() -> frozenset[str]:
    """A name that we have, and that the compiler does not find, lacks its namespace in the project."""
    headers = Path(_OUR_CODE, "include").rglob("*.h")
    code = (re.sub(r"//.*|\".*\"", "", path.read_text()) for path in headers)
    return frozenset(name for text in code for name in re.findall(r"\w+", text))
