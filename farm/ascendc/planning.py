"""Which cases a run gives to Ascend C operators: those of the operators that it has, and that they accept."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any

import cases
from ascendc.project.names import plain
from ascendc.project.requests import Action
from cases import Case, Generation
from cases.conventions import Feature
from cases.statuses import Status
from farm.ascendc.library import OperatorLibrary
from farm.ascendc.operators import Operator
from farm.host.calls import HostCall
from farm.project.ascendc import Reaching

# A generation is kept as it is if no more than this share of its first cases is refused.
TOLERATED_REFUSALS = 0.05
SAMPLE = 256
# How many cases may be drawn for each one that is wanted.
DRAWS_FOR_A_CASE = 20
_NAMES_SHOWN = 8
_HOW_TO_BIND = "Bind it, or name its golden, in the farm.toml of the folder that --lib names."


def _by_op(libraries: Sequence[OperatorLibrary], ops: Collection[str] | None) -> dict[str, list[Operator]]:
    found = defaultdict(list)
    for operator in (one for library in libraries for one in library.operators):
        for op in operator.ops_to_test(ops):
            found[op].append(operator)
    return found


def _declarations(libraries: Sequence[OperatorLibrary], ops: Collection[str] | None) -> dict[str, Any]:
    """What any of these versions takes, so that a call that only the baseline takes is still tried.

    Only the operators that may stand for `ops` are compiled to find out.
    """
    for library in libraries:
        library.compile_for(ops)
    by_op, departures = _by_op(libraries, ops), []
    for op, operators in by_op.items():
        bindings = [binding for one in operators if (binding := one.binding(op))]
        if len(bindings) == len(operators):
            shared = [name for name in bindings[0].fixed if all(name in one.fixed for one in bindings)]
            values = {name: [one.fixed[name] for one in bindings] for name in shared}
            takes_empty = any(Reaching.EMPTY in one.settings.takes for one in operators)
            departures.append(
                {
                    "ops": [op],
                    "signatures": list(dict.fromkeys(each for one in bindings for each in one.signatures)),
                    "attrs": {
                        name: [v for at, v in enumerate(all_) if v not in all_[:at]]
                        for name, all_ in values.items()
                    },
                    "without": [] if takes_empty else [Feature.EMPTY],
                }
            )
    return {"scope": {"ops": list(by_op), "departures": departures}}


def _notes_on(library: OperatorLibrary, ops: Collection[str] | None) -> Iterator[str]:
    """What a reader must know so as not to take more for tested than was."""
    if folders := library.manifest.undefined:
        yield f"Not tested, because no source in op_host/ has OP_ADD: {', '.join(folders)}."
    wants_all = ops is None or set(cases.operators()).issubset(ops)  # as the nightly suite does
    unbound = [one for one in library.operators if not one.ops and (wants_all or one.definition)]
    # One that the run names has listed cases in its own terms, which need no binding.
    untested = [one for one in unbound if plain(one.name) not in map(plain, ops or ())]
    for operator in untested[:_NAMES_SHOWN]:
        yield f"No cases are generated for {operator.key}: {operator.problem}. {_HOW_TO_BIND}"
    if rest := untested[_NAMES_SHOWN:]:
        yield f"No cases are generated for these either: {', '.join(one.key for one in rest)}."
    for op, operators in _by_op([library], ops).items():
        if len(operators) > 1 and (ops is None or op in ops):
            yield f"The cases of {op} are shared between {', '.join(one.key for one in operators)}."
        for operator in operators:
            if (binding := operator.binding(op)) and binding.unchecked_outputs:
                names = ", ".join(binding.unchecked_outputs)
                yield f"{op} has fewer outputs than {operator.key}, so these are not checked: {names}."


class OperatorPlanner:
    """Asks the operators of a library, and of its baseline, what they take. `ops` are those of the run."""

    def __init__(self, libraries: Sequence[OperatorLibrary], ops: Collection[str] | None) -> None:
        self._libraries = libraries
        self.declarations = _declarations(libraries, ops)
        self._ops = ops
        self._on_refusals: list[str] = []

    @property
    def problem(self) -> str | None:
        """Why nothing can be generated, where no operator is bound."""
        operators = self._libraries[0].operators
        if any(one.ops for one in operators):
            return None
        return f"{operators[0].key} is bound to none of the farm's operators: {operators[0].problem}"

    @property
    def notes(self) -> list[str]:
        return [*_notes_on(self._libraries[0], self._ops), *self._on_refusals]

    def cases_for(self, generation: Generation) -> list[Case] | None:
        """As many cases as the generation has, nearly all of them accepted. None if its own will do."""
        drawn = generation.cases(0, generation.count * DRAWS_FOR_A_CASE)
        accepted: list[Case] = []
        refused: list[Case] = []
        reasons = Counter[str]()
        while len(accepted) < generation.count and (
            some := list(islice(drawn, min(SAMPLE, generation.count)))
        ):
            is_first = not (accepted or refused)
            for case, reason in zip(some, self._refusals(some), strict=True):
                (refused if reason else accepted).append(case)
                reasons.update([reason] if reason else [])
            if is_first and len(refused) <= TOLERATED_REFUSALS * len(some):
                return None
            if not accepted and len(refused) >= 4 * SAMPLE:
                return None
        if not accepted:
            return None
        share = len(refused) / (len(refused) + len(accepted))
        self._on_refusals.append(
            f"{generation.op}: {share:.0%} of the generated calls were unsupported, so more were generated. "
            f"The most common reason: {reasons.most_common(1)[0][0]}."
        )
        # One case shows each dtype that is never accepted.
        dtypes = {case.cell.dtype for case in accepted}
        shown = {case.cell.dtype: case for case in reversed(refused) if case.cell.dtype not in dtypes}
        return list(dict.fromkeys([*shown.values(), *accepted, *refused]))[: generation.count]

    def _refusals(self, some: Sequence[Case]) -> list[str]:
        """The library's reason for each case that no version takes. A tiling that fails has taken it."""
        calls = [HostCall(case.op, [], {}, [], case=case) for case in some]
        sides = [library.run(calls, Action.TILE) for library in self._libraries]
        return [
            replies[0].message if all(reply.failure is Status.UNSUPPORTED for reply in replies) else ""
            for replies in zip(*sides, strict=True)
        ]
