"""Every place in a library's source where a fault can be seeded."""

import ast
import random
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, zip_longest

from farm.errors import UsageError
from farm.mutation.faults import FAULTS, Scope, nodes_of


@dataclass(frozen=True)
class Mutant:
    """Bytes `start:stop` of a file, replaced."""

    fault: str
    category: str
    path: str
    scope: str
    line: int
    start: int
    stop: int
    was: str
    text: str
    # A case meets the fault only if it enters a function that starts in these lines.
    lines: range = field(compare=False)

    def applied_to(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        source = files[self.path]
        return {**files, self.path: source[: self.start] + self.text.encode() + source[self.stop :]}


def _scopes(tree: ast.Module | ast.ClassDef) -> Iterator[tuple[Scope, str, range]]:
    """Each with its name, and the lines in which a case may use it."""
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            yield from _scopes(node)
        elif isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(one.lineno for one in node.decorator_list)])
            yield node, node.name, range(first, (node.end_lineno or first) + 1)
        elif isinstance(node, ast.Assign):
            yield node, ast.unparse(node.targets[0]), range(sys.maxsize)


def mutants_of(files: Mapping[str, bytes]) -> Iterator[Mutant]:
    for path, source in sorted(files.items()):
        if not path.endswith(".py"):
            continue
        line_starts = [0, 0, *accumulate(map(len, source.splitlines(keepends=True)))]
        for scope, name, lines in _scopes(ast.parse(source, path)):
            for node in nodes_of(scope):
                if not isinstance(node, ast.expr | ast.stmt):
                    continue
                start = line_starts[node.lineno] + node.col_offset
                stop = line_starts[node.end_lineno or 0] + (node.end_col_offset or 0)
                for one in FAULTS:
                    if text := one.rewrite(node, scope):
                        was = " ".join(source[start:stop].decode().split())
                        yield Mutant(
                            one.name,
                            one.category,
                            path,
                            name,
                            node.lineno,
                            start,
                            stop,
                            was,
                            text,
                            lines,
                        )


def balanced_sample(mutants: Iterable[Mutant], count: int, seed: int) -> list[Mutant]:
    """The categories take turns, so that the one with the most places does not decide the score."""
    by_category: dict[str, list[Mutant]] = {}
    for mutant in mutants:
        by_category.setdefault(mutant.category, []).append(mutant)
    for members in by_category.values():
        random.Random(seed).shuffle(members)
    return [mutant for turn in zip_longest(*by_category.values()) for mutant in turn if mutant][:count]


def seeded(files: Mapping[str, bytes], fault: str, place: str) -> dict[str, bytes]:
    """The files with this fault wherever it fits in `place`, which is FILE:FUNCTION."""
    path, _, scope = place.partition(":")
    found = [one for one in mutants_of({path: files[path]}) if (one.fault, one.scope) == (fault, scope)]
    if not found:
        raise UsageError(f"the installed opsnn has no place for the fault {fault!r} in {place}")
    for mutant in sorted(found, key=lambda one: -one.start):
        files = mutant.applied_to(files)
    return dict(files)
