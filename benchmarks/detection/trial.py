"""A fault, and one call of a library that has it. The library is the reference, so no host is needed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

import cases
from cases import Case, Expectation
from cases.dtypes import NUMPY
from cases.statuses import Status
from farm.host import wire
from farm.host.lending import Loan

Misreading = Callable[[np.ndarray], np.ndarray]


def _results(expectation: Expectation) -> list[np.ndarray]:
    return [np.asarray(one.value).astype(NUMPY[one.dtype]).reshape(one.shape) for one in expectation.expected]


class Trial:
    """Each method is something that a faulty library does, and says whether the farm then fails the case."""

    def __init__(self, case: Case) -> None:
        self.case = case

    @cached_property
    def _inputs(self) -> list[Any]:
        return cases.make_inputs(self.case)

    @cached_property
    def _expectation(self) -> Expectation:
        return cases.expect(self.case, self._inputs)

    def raises(self) -> bool:
        return bool(self._expectation.expected)

    def _returns(self, change: Callable[[list[np.ndarray]], list[np.ndarray]]) -> bool:
        return self.raises() and self._expectation.judge(change(_results(self._expectation))).failed

    def _computes(self, case: Case, inputs: list[Any]) -> bool:
        if not self.raises():
            return False
        faulty = cases.expect(case, inputs)
        if not faulty.expected:  # such as an index out of range: a library would raise, or read anything
            return faulty.skip_reason.status == Status.UNSUPPORTED
        return self._returns(lambda _: _results(faulty))

    def spoils_last_element(self, output: int = 0) -> bool:
        def spoiled(results: list[np.ndarray]) -> list[np.ndarray]:
            for flat in (result.reshape(-1) for result in results[output:][:1]):
                flat[-1:] = flat[-1:] == 0
            return results

        return self._returns(spoiled)

    def reverses_indices(self) -> bool:
        """Along the operator's axis, so that each output may be right by itself."""
        dim = self.case.attrs.get("dim", -1)
        axis = dim if isinstance(dim, int) else -1

        def reversed_indices(results: list[np.ndarray]) -> list[np.ndarray]:
            ndim = results[-1].ndim
            return [*results[:-1], np.flip(results[-1], axis)] if -ndim <= axis < ndim else results

        return self._returns(reversed_indices)

    def misreads(self, position: int, misread: Misreading) -> bool:
        inputs, item = list(self._inputs), self._inputs[position]
        inputs[position] = list(map(misread, item)) if isinstance(item, list) else misread(item)
        pairs = zip(wire.flattened([item]), wire.flattened([inputs[position]]), strict=True)
        return any(a.tobytes() != b.tobytes() for a, b in pairs) and self._computes(self.case, inputs)

    def misreads_attributes(self, misread: Callable[[dict[str, Any]], dict[str, Any]]) -> bool:
        return self._computes(replace(self.case, attrs=misread(self.case.attrs)), self._inputs)

    def writes_beside(self, position: int, step: int) -> bool:
        """Zeroes the element after the input's last one, or with a step of -1 that before its first."""
        body = wire.Body()
        headers = [body.add_argument(item) for item in self._inputs]
        loan = Loan(headers, memoryview(b"".join(body.parts)))
        for x in (x for x in wire.flattened([loan.inputs[position]]) if x.size):
            end = x[(*[slice(-1, None) if step > 0 else slice(1)] * x.ndim, None)]
            np.lib.stride_tricks.as_strided(end.view(f"u{x.itemsize}"), (2,), (step * x.itemsize,))[1] = 0
        return bool(loan.changed_inputs())


@dataclass(frozen=True, eq=False)
class Fault:
    kind: str
    place: str
    applies: Callable[[Case], bool]
    shows: Callable[[Trial], bool] = Trial.spoils_last_element
    # Makes calls that could show it out of any other, without the generator's help.
    forced: Callable[[Case], Iterable[Case]] = lambda _: ()
    of_size: bool = False  # it needs only a large call, which is always legal

    def in_dtypes(self, dtypes: Iterable[str], kind: str = "") -> Iterator["Fault"]:
        """The same fault in the kernel of each dtype alone."""
        for dtype in dtypes:
            yield replace(
                self,
                kind=f"{kind or self.kind}, in one dtype",
                place=f"{self.place} {dtype}".strip(),
                applies=lambda case, dtype=dtype: case.cell.dtype == dtype and self.applies(case),
            )
