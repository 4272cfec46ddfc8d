"""The simplest condition that tells failing cases from passing ones."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from math import comb
from typing import NamedTuple

from cases.case import Case
from cases.sizes import BLOCK_BYTES
from cases.traits import Traits, traits

_MOST_CLAUSES = 3
_COVERED = 0.97  # of the failing cases; a few may fail for another reason
_INDEPENDENCE = 0.7
_CHANCE = 0.02  # a clause that the failing cases would all meet by luck more often than this says nothing
_OF_A_COUNT = 32  # how many more ways there are to fit a clause to a count than to a word
_MULTIPLES = (2, 4, 8, 16, 32, 64, 128, 256, 512)

_traits = lru_cache(maxsize=8192)(traits)


class _Clause(NamedTuple):
    text: str
    holds: Callable[[Traits], bool]
    freedom: int = 1  # among how many like it this one was picked


@dataclass(frozen=True)
class Condition:
    clauses: tuple[_Clause, ...] = ()

    @property
    def text(self) -> str:
        """Empty if nothing tells the failing cases apart."""
        return ", ".join(clause.text for clause in self.clauses)

    def holds(self, case: Case) -> bool:
        return all(clause.holds(_traits(case)) for clause in self.clauses)


def _says(subject: str, phrases: Sequence[str], found: Traits) -> bool:
    return found.words.get(subject) in phrases


def _counts(name: str, test: Callable[[int], bool], found: Traits) -> bool:
    return name in found.counts and test(found.counts[name])


def _count_clauses(name: str, counts: list[int]) -> Iterator[_Clause]:
    def clause(words: str, test: Callable[[int], bool], freedom: int = 1) -> _Clause:
        return _Clause(f"{name} {words}", partial(_counts, name, test), _OF_A_COUNT * freedom)

    least, most = min(counts), max(counts)
    if least == most:
        yield clause(f"= {least:,}", least.__eq__, 4)
    # A small multiple of bytes would only be the dtype in disguise.
    least_unit = BLOCK_BYTES if name.endswith("bytes") else 2
    for unit in [unit for unit in _MULTIPLES if unit >= least_unit and name != "rank"]:
        yield clause(f"not a multiple of {unit}", lambda n, unit=unit: n % unit > 0)  # type: ignore[misc]
        yield clause(f"a multiple of {unit}", lambda n, unit=unit: n % unit == 0)  # type: ignore[misc]
    # Limits in kernels are mostly powers of two, so the round figure is tried before the observed one.
    if least > 1:
        power = 1 << (least - 1).bit_length() - 1
        yield clause(f"above {power:,}", power.__lt__, 2)
    yield clause(f"at least {least:,}", least.__le__, 4)
    power = 1 << most.bit_length()
    yield clause(f"below {power:,}", power.__gt__, 2)
    yield clause(f"at most {most:,}", most.__ge__, 4)


def _clauses(failing: Sequence[Traits]) -> Iterator[_Clause]:
    """All that might hold of the failing cases, plainest first."""
    for subject in failing[0].words:
        seen = [
            phrase for phrase, _ in Counter(one.words.get(subject) for one in failing).most_common() if phrase
        ]
        for count in range(1, min(len(seen), 3) + 1):
            phrases = sorted(seen[:count])
            # Whole sequences pass or fail together, so the mode often looks more telling than it is.
            freedom = 20 if subject == "mode" else 4 ** (count - 1)
            yield _Clause(" or ".join(phrases), partial(_says, subject, phrases), freedom)
    for name in failing[0].counts:
        yield from _count_clauses(name, [one.counts[name] for one in failing if name in one.counts])


def _members(clause: _Clause, found: Sequence[Traits]) -> set[int]:
    return {at for at, one in enumerate(found) if clause.holds(one)}


def condition(failing: Sequence[Case], passing: Sequence[Case]) -> Condition:
    """A few clauses that nearly all failing cases meet, and as few passing ones as may be."""
    if all(case.cell.shape != "empty" for case in failing):
        passing = [case for case in passing if case.cell.shape != "empty"]  # nothing in them could be wrong
    if not failing or not passing:
        return Condition()
    bad, good = list(map(_traits, failing)), list(map(_traits, passing))
    coverage = {clause: len(_members(clause, bad)) / len(bad) for clause in _clauses(bad)}
    common = [
        clause
        for clause, covered in coverage.items()
        if covered >= (_COVERED if clause.freedom < _OF_A_COUNT else 1)
    ]
    admitted = [_members(clause, good) for clause in common]
    everything = set(range(len(good)))
    chosen: list[int] = []

    def left(clauses: Sequence[int]) -> set[int]:
        return everything.intersection(*(admitted[at] for at in clauses))

    def telling(at: int, others: Sequence[int]) -> bool:
        before, after = len(left(others)), len(left([*others, at]))
        luck = comb(after + len(bad), after) / comb(before + len(bad), before)
        # The cases of a sequence share most traits, so the sample holds less evidence than its size says.
        by_chance = luck**_INDEPENDENCE * common[at].freedom > _CHANCE
        worthwhile = before - after >= max(0.3 * before, 0.03 * min(len(bad), len(good)), 1)
        return worthwhile and not by_chance

    while len(chosen) < _MOST_CLAUSES:
        misses = {
            at: len(left([*chosen, at])) / len(left(chosen)) + 3 * (1 - coverage[clause])
            for at, clause in enumerate(common)
            if telling(at, chosen)
        }
        if not misses:
            break
        noise = 0.02 + 2 / len(bad)  # within this of the best, the plainest clause wins
        chosen.append(next(at for at, missed in misses.items() if missed <= min(misses.values()) + noise))
        for at in chosen[:-1]:  # a sharper clause can make an earlier one needless
            if not telling(at, [other for other in chosen if other != at]):
                chosen.remove(at)
    return Condition(tuple(common[at] for at in sorted(chosen)))
