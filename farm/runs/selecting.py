"""Which cases a selection stands for, once its filters and limits are applied."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeVar

import cases
from cases import Case, Generation
from cases.conventions import PYTORCH, Feature
from cases.statuses import SkipReason
from cases.tensor import COMPLEX
from farm import chips
from farm.checking.huge_cases import why_too_large
from farm.errors import UsageError
from farm.project.declarations import Declarations
from farm.runs.request import CASES_OF_A_NAMED_OPERATOR, DEFAULT_CASES, Selection
from farm.settings import Settings

MAX_CASES = 50_000_000
# What checking one element of a case's largest tensor may need, in the farm and in the host.

T = TypeVar("T")


def _first(*given: T | None) -> T | None:
    return next((value for value in given if value is not None), None)


def _narrowed(own: Sequence[str] | None, wanted: Sequence[str] | None) -> tuple[str, ...] | None:
    if own is None or wanted is None:
        either = _first(own, wanted)
        return None if either is None else tuple(either)
    return tuple(name for name in own if name in wanted)


def _claimed_among(names: Sequence[str], claimed: Sequence[str] | None) -> tuple[str, ...]:
    """All of them if none is claimed: what the user asks for explicitly is tried, whatever the scope."""
    return _narrowed(names, claimed) or tuple(names)


def _ops_to_generate(block: cases.Generate, selection: Selection, declared: Declarations) -> tuple[str, ...]:
    if selection.ops is None:
        return _claimed_among(block.ops, declared.ops)
    wanted = [
        op for name in selection.ops for op in _claimed_among(selection.select_ops([name]), declared.ops)
    ]
    return _narrowed(block.ops, wanted) or ()


def _dtypes_to_generate(
    block: cases.Generate, selection: Selection, declared: Declarations
) -> tuple[str, ...] | None:
    if selection.dtypes is not None:
        return _narrowed(block.dtypes, selection.dtypes)
    return declared.dtypes if block.dtypes is None else _claimed_among(block.dtypes, declared.dtypes)


def _complex_apart(dtypes: tuple[str, ...] | None) -> list[tuple[str, ...] | None]:
    """Each complex dtype has a generation of its own."""
    groups = [
        tuple(one for one in dtypes or () if one not in COMPLEX),
        *((one,) for one in dtypes or () if one in COMPLEX),
    ]
    return [group for group in groups if group] or [None]


def named_ops(selection: Selection) -> set[str] | None:
    """The operators that the options and the suites name. None if it is left to the library."""
    if selection.ops is not None:
        return set(selection.select_ops(selection.ops))
    generated = (op for suite in selection.suites for block in suite.generate for op in block.ops)
    return {*generated, *(case.op for suite in selection.suites for case in suite.cases)} or None


def _asked_for(selection: Selection) -> list[Generation]:
    ops = None if selection.ops is None else selection.select_ops(selection.ops)
    declared = selection.declarations or Declarations()
    boundaries = chips.boundaries_of(selection.chip)
    blocks = [(block, suite.seed) for suite in selection.suites for block in suite.generate]
    if not selection.suites:
        count = CASES_OF_A_NAMED_OPERATOR if ops else None
        every = ops or _first(declared.ops, tuple(cases.operators())) or ()
        blocks = [(cases.Generate(tuple(every), cases=count), None)]
    found = []
    for block, seed in blocks:
        dtypes, modes = (
            _dtypes_to_generate(block, selection, declared),
            _narrowed(block.modes, selection.modes),
        )
        if dtypes == () or modes == ():
            continue
        limits = [limit for limit in (selection.max_elements, block.max_elements) if limit is not None]
        found += [
            Generation(
                op=op,
                seed=_first(selection.seed, block.seed, seed) or 0,
                count=_first(selection.cases, block.cases, DEFAULT_CASES) or 0,
                dtypes=group,
                modes=modes,
                max_elements=min(limits, default=None),
                rule=selection.rule or block.rule,
                invalid=bool(selection.invalid or block.invalid)
                and Feature.INVALID not in declared.conventions(op).without,
                conventions=declared.conventions(op),
                boundaries=boundaries,
                extra_attrs=selection.extra_attrs,
                **block.filters,
            )
            for op in _ops_to_generate(block, selection, declared)
            for group in _complex_apart(dtypes)
        ]
    return found


def generations(selection: Selection) -> list[Generation]:
    """What the selection generates: one entry for each operator of each `generate` block."""
    found = [generation for generation in _asked_for(selection) if generation.possible]
    total = sum(generation.count for generation in found)
    if total > MAX_CASES:
        raise UsageError(f"{total:,} cases are more than the {MAX_CASES:,} that one run may have: split it")
    return found


def emptied_by_departures(selection: Selection, with_cases: Collection[str]) -> list[str]:
    """The operators that would have cases, but for the calls that the library does not take."""
    empty = (one for one in _asked_for(selection) if one.op not in with_cases)
    return sorted({one.op for one in empty if replace(one, conventions=PYTORCH).possible})


def listed(selection: Selection, settings: Settings | None = None) -> list[Case]:
    """The suites' own cases, filtered and set up as the options say. With settings, limited by memory."""
    ops = None if selection.ops is None else set(selection.select_ops(selection.ops))
    found = []
    for suite in selection.suites:
        for case in suite.cases:
            if (ops is not None and case.op not in ops) or not _has_dtype(case, selection.dtypes):
                continue
            if case.chip and case.chip not in chips.bundled_chips():
                raise UsageError(f"{case.source}: {cases.unknown('chip', case.chip, chips.bundled_chips())}")
            if selection.rule:
                case = replace(case, rule=selection.rule)
            if selection.declarations:
                case = _as_declared(case, selection.declarations)
            case = _within_limits(case, selection.max_elements, settings)
            found += [_in_mode(case, mode) for mode in selection.modes or [case.mode]]
    return found


def every_case(selection: Selection, settings: Settings | None = None) -> list[Case]:
    """For a command that stores no run, and so has no shards."""
    return [*(case for one in generations(selection) for case in one.cases()), *listed(selection, settings)]


def why_no_case(selection: Selection) -> str:
    """For a selection that is empty: which filter to change."""
    ops = selection.select_ops(selection.ops or ())
    if selection.suites and not any(suite.generate or suite.cases for suite in selection.suites):
        return f"there are no cases in {', '.join(suite.name for suite in selection.suites)}"
    if selection.declarations and generations(replace(selection, declarations=None)):
        return "the library's scope leaves no case that matches the filters: see [scope] in its farm.toml"
    dtypes = dict.fromkeys(dtype for op in ops if op in cases.specs() for dtype in cases.specs()[op].dtypes)
    if ops and not (dtypes or selection.suites):
        return f"no cases can be generated for {', '.join(ops)}: name its TTK case file as the suite"
    if ops and selection.dtypes and not dtypes.keys() & set(selection.dtypes):
        return (
            f"no case matches --dtype: the farm tests {', '.join(selection.ops or ())} in {', '.join(dtypes)}"
        )
    return "no case matches the suites and the filters: `farm check SUITE` lists what a suite holds"


def _as_declared(case: Case, declared: Declarations) -> Case:
    conventions = declared.conventions(case.op)
    if case.invalid and Feature.INVALID in conventions.without:
        why = "the library declares that it need not refuse what PyTorch refuses"
        case = replace(case, skip_reason=SkipReason.unsupported(why))
    return case if case.conventions == conventions else replace(case, conventions=conventions)


def _has_dtype(case: Case, dtypes: Sequence[str] | None) -> bool:
    return dtypes is None or case.cell.dtype in dtypes


def _in_mode(case: Case, mode: str) -> Case:
    return case if mode == case.mode else replace(case, mode=mode, before=())


def _largest(case: Case) -> int:
    own = max(call.elements for call in (case, *case.earlier()))
    return max(own, _largest(case.then)) if case.then else own


def _within_limits(case: Case, max_elements: int | None, settings: Settings | None) -> Case:
    if max_elements is not None and _largest(case) > max_elements:
        return replace(case, skip_reason=SkipReason.skipped(f"larger than --max-elements {max_elements}"))
    if settings and not case.skip_reason and (reason := why_too_large(case, settings)):
        return replace(case, skip_reason=reason)
    return case


def _dtypes_fit(case: Case, generation: Generation) -> bool:
    """Indices, masks and scales are not data: they may be of any dtype that the generation gives them."""
    if generation.dtypes is None:
        return True
    others = {tensor.dtype for tensor in case.tensors}.difference(generation.dtypes)
    drawn = (tensor.dtype for one in generation.cases(0, DEFAULT_CASES) for tensor in one.tensors)
    return _has_dtype(case, generation.dtypes) and (not others or others.issubset(drawn))


def admitted(example: Case, wanted: Sequence[Generation], settings: Settings) -> Case | None:
    """An earlier finding's example as this run would judge it, on its chip, if the run's filters admit it."""
    for generation in wanted:
        if (
            generation.op == example.op
            and _dtypes_fit(example, generation)
            and (generation.modes is None or example.mode in generation.modes)
            and (generation.max_elements is None or _largest(example) <= generation.max_elements)
            and (generation.invalid or not example.invalid)
        ):
            return _within_limits(
                replace(example, rule=generation.rule, chip=None, conventions=generation.conventions),
                None,
                settings,
            )
    return None
