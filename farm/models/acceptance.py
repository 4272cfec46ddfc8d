"""The acceptance report: one page on whether a model may move to a library."""

from cases.graph import listed_sizes
from farm.host.report import NodeCost
from farm.models.coverage import Coverage, mapping_of, totals
from farm.models.locating import Examination
from farm.models.picture import picture
from farm.models.running import Ran
from farm.reports.pages import environment_for

COSTLIEST = 10
_MOVING_PIPES = ("MTE1", "MTE2", "MTE3", "FIX")


def acceptance(
    examined: Examination, coverage: Coverage, library: str, last_tests: dict[str, str]
) -> tuple[dict[str, str], str]:
    """The headline figures, and the page."""
    share, accuracy, whole = totals([coverage]), examined.accuracy, examined.whole
    passes = whole.passes if whole else {}
    facts = {
        "Verdict": examined.blame.summary,
        "Run with": _conditions(examined),
        "Coverage": f"{share['coverage']:.1%} of {share['nodes']:,} nodes",
        "Nodes on the CPU": f"{len(examined.stepped.on_cpu):,}",
        "Cosine to the reference": f"{accuracy.cosine:.7f} (accepted from {examined.least_cosine})",
        "Largest error": f"{accuracy.largest_error:.3g}",
    }
    costs = _costs(examined)
    time = whole.time_us if whole else sum(cost.time_us for cost in costs)
    if time:
        facts["Simulated time"] = f"{time:,.1f} µs"
    if whole and time and not whole.failure:
        facts |= _timing_facts(whole, examined.as_a_whole.run(off=passes))
    page = environment_for("acceptance.html").get_template("acceptance.html")
    return facts, page.render(
        graph=examined.model.graph,
        library=library,
        status=examined.blame.exit_status,
        facts=facts,
        mapping=mapping_of(coverage.placed, last_tests),
        costliest=sorted(costs, key=lambda cost: -cost.time_us)[:COSTLIEST] if time else [],
        time=time,
        passes=passes,
        picture=picture(examined),
    )


def _conditions(examined: Examination) -> str:
    graph = examined.model.graph
    told = [
        graph.narrowed or "the file's dtypes",
        listed_sizes(graph.dims),
        "dynamic shapes" * examined.dynamic,
    ]
    return ", ".join(filter(None, [*told, *(f"no {name}" for name in examined.as_a_whole.switches)]))


def _costs(examined: Examination) -> list[NodeCost]:
    if (whole := examined.whole) is None:
        timed = [step for step in examined.stepped.steps if step.time_us]
        return [NodeCost(name=step.layer.name, op=step.op, time_us=step.time_us or 0) for step in timed]
    copies = [
        NodeCost(name=name, op="to the CPU and back", time_us=time) for name, time in whole.transfers.items()
    ]
    return [*(node for report in whole.reports for node in report.nodes), *copies]


def _timing_facts(whole: Ran, plain: Ran) -> dict[str, str]:
    busy = [entry for report in whole.reports for entry in report.pipes.items()]
    moving = sum(cycles for pipe, cycles in busy if pipe.upper() in _MOVING_PIPES)
    facts = {
        "Moving data": f"{moving / max(sum(cycles for _, cycles in busy), 1):.0%} of the pipes' busy time",
        "Transfers to and from the CPU": f"{sum(whole.transfers.values()) / whole.time_us:.0%} of the time",
    }
    traffic, before = (ran.total("bytes_read", "bytes_written") / 1e6 for ran in (whole, plain))
    if before and not plain.failure:
        facts["Time saved by the passes"] = (
            f"{1 - whole.time_us / plain.time_us:.0%} of {plain.time_us:,.1f} µs"
        )
        facts["Memory traffic saved"] = f"{1 - traffic / before:.0%} of {before:,.2f} MB"
    return facts
