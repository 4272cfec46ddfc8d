"""The gate: whether a version may be released, and why. Every report and page shows this answer."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from farm.compare.findings import FindingInVersion, State
from farm.compare.summary import ComparisonSummary
from farm.compare.version_results import VersionResults
from farm.libraries.shared_code import shared_imports
from farm.results import statuses
from farm.results.statuses import OPEN_STATES, RunState
from farm.store import versions
from farm.store.tables import Run
from farm.wording import several, some_names

# Of the cases in the earlier version's largest run: a smoke test does not stand in for the nightly one.
LEAST_SHARE = 0.5
_ERROR_SHOWN = 200


class Answer(IntEnum):
    """Each is the exit status of the command that gives it."""

    PASS = 0
    FAIL = 1
    UNKNOWN = 3


@dataclass(frozen=True)
class Verdict:
    answer: Answer
    # The findings that must be fixed or waived.
    blocking: list[FindingInVersion]
    # What evidence is missing. With any of these the answer is never PASS.
    doubts: list[str]
    # What was left out of the comparison, so that a PASS is not read as more than it is.
    not_compared: list[str]


def decide(
    new: VersionResults,
    old: VersionResults | None,
    findings: Sequence[FindingInVersion],
    comparison: ComparisonSummary | None,
) -> Verdict:
    """`comparison` is None without an old version, and until a run has compared the two."""
    blocking = [one for one in findings if _blocks(one, old)]
    runs = [run for run in new.runs if not _was_redone(run, new)]
    too_few_checked = list(filter(None, map(_too_few_checked, runs)))
    doubts = [*too_few_checked, *_unfinished(runs, alone=len(new.runs) == 1), *_no_evidence(new, runs)]
    if old and comparison and statuses.checked(new.counts):
        doubts += filter(None, [versions.shared_code_problem(new.store, new.version, old.version)])
        doubts += _gaps_in_comparison(new, old, findings, comparison)
    answer = Answer.FAIL if blocking and not too_few_checked else Answer.UNKNOWN if doubts else Answer.PASS
    return Verdict(answer, blocking, doubts, list(_not_compared(new, old, comparison)))


def _blocks(one: FindingInVersion, old: VersionResults | None) -> bool:
    counts = one.state == State.NEW or (old is None and one.state == State.UNCOMPARED)
    return counts and one.run.state == RunState.DONE


def _was_redone(run: Run, tested: VersionResults) -> bool:
    """Whether a later finished run of the same suite stands in its place."""
    by_run = tested.outlines.by_run
    ops = {*run.options.named_ops, *by_run.get(run.id, ())}
    return any(
        one.id > run.id
        and (one.name, one.chip) == (run.name, run.chip)
        and one.cases >= run.cases
        and ops <= by_run[one.id].keys()
        for one in tested.done.values()
    )


def _too_few_checked(run: Run) -> str | None:
    least, total = run.options.min_checked, sum(run.counts.values())
    if run.state != RunState.DONE or least is None or 100 * statuses.checked(run.counts) >= least * total:
        return None
    share = 100 * statuses.checked(run.counts) / total
    return f"{share:.4g}% of the cases were checked, and --min-checked asks for {least:g}%"


def _unfinished(runs: Sequence[Run], *, alone: bool) -> Iterator[str]:
    for run in runs:
        name, failed = f"run {run.serves_id or run.id}", statuses.failed(run.counts)
        if run.state == RunState.DONE:
            continue
        if run.state in OPEN_STATES or alone:
            yield run.error or f"{name} is {run.state}"
        elif failed:
            yield f"{name} was not finished, and has {several(failed, 'failing case')}"
        elif run.state == RunState.FAILED and run.cases and not run.serves_id:
            first_line = run.error.partition("\n")[0]
            yield f"{name} failed ({first_line[:_ERROR_SHOWN]})"


def _no_evidence(tested: VersionResults, runs: Sequence[Run]) -> Iterator[str]:
    done, outlines = [run for run in runs if run.state == RunState.DONE], tested.outlines
    yield from dict.fromkeys(doubt for run in done for doubt in run.doubts.values())
    checked = statuses.checked(tested.counts)
    if not checked:
        if done or len(tested.runs) > 1:
            yield "no case was checked"
        return
    named = {op for run in done for op in run.options.named_ops}
    if missed := [op for op in named if not statuses.checked(outlines.by_op.get(op, {}))]:
        yield f"--op asked for {some_names(missed)}, of which no case was checked"
    # A suite of nothing but invalid calls has no values to show.
    if not outlines.total("compared") and outlines.total("refused") < checked:
        yield "no case with elements passed, so nothing shows that the library works"


def _gaps_in_comparison(
    new: VersionResults,
    old: VersionResults,
    findings: Collection[FindingInVersion],
    comparison: ComparisonSummary,
) -> Iterator[str]:
    advice = "Use `farm run --baseline`, which gives both the same cases"
    if not comparison.paired:
        pruned = old.pruned or new.pruned
        yield f"{'cases were pruned, so ' * pruned}it has no case in common with {old.title}. {advice}"
    elif (old.pruned or new.pruned) and [run.baseline_id for run in new.runs] != [run.id for run in old.runs]:
        yield "cases were pruned, so they cannot all be compared"
    for one in findings:
        if one.state == State.UNCOMPARED and not one.like_known:
            yield f"{old.title} has none of the cases of {one.finding.id}, so it may be new. {advice}"
    if comparison.not_run:
        yield f"{some_names(comparison.not_run)}: not run in every dtype that was checked in {old.title}"
    if comparison.out_of_memory:
        yield (
            f"{some_names(comparison.out_of_memory)} ran out of memory on a case that {old.title} passed. "
            "If it may need more, raise NPU_FARM_MEMORY_GB"
        )
    if (hardware := _hardware_of(old) - _hardware_of(new)) and old.id != new.id:
        yield f"it was not run on {some_names(hardware)}, and {old.title} was"
    most, cases = max((run.cases for run in old.done.values()), default=0), sum(new.counts.values())
    if cases < most * LEAST_SHARE:
        yield f"it has only {several(cases, 'case')}, against {most:,} in one run of {old.title}"
    if untested := sum(one.state == State.NOT_RETESTED for one in findings):
        yield f"{several(untested, 'earlier finding')} not retested"


def _hardware_of(tested: VersionResults) -> set[str]:
    """Chips, and kinds of device: `npu:0` and `npu:1` are one."""
    devices = (str(run.options.configure.get("device", "")).partition(":")[0] for run in tested.done.values())
    return {*(run.chip for run in tested.done.values()), *devices} - {"", "cpu"}


def _not_compared(
    new: VersionResults, old: VersionResults | None, comparison: ComparisonSummary | None
) -> Iterator[str]:
    if old is None:
        yield "time, memory and support, because there is no baseline"
        return
    if comparison is None:
        return
    if shared := shared_imports(*(versions.recipe_of(side.version) for side in (new, old))):
        yield f"the code of {some_names(shared)}, which both sides load from one copy"
    if not comparison.times_comparable:
        yield "simulated time, because the simulator or the chip differs. Use `farm run --baseline`"
    if untimed := set(comparison.unsimulated) - set(comparison.wall_ratio):
        if not any(run.baseline_id in old.done for run in new.runs):
            why = "only a run with `--baseline` can time two versions side by side"
        elif old.version.digest == new.version.digest:
            why = "both sides are the same code"
        else:
            why = "no case could be timed on both versions side by side"
        yield f"the time of {some_names(untimed)}, because {why}"
    if comparison.unpaired or comparison.baseline_unpaired:
        own, theirs = several(comparison.unpaired, "case"), comparison.baseline_unpaired
        yield f"{own} of {new.title} and {theirs:,} of {old.title}, which the other did not run"
    if comparison.compared_by_symptom:
        count = several(comparison.compared_by_symptom, "known failure")
        yield f"the size of {count}, because an earlier npu-farm stored only their symptoms"
