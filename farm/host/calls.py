"""What the farm asks of a host, and what comes back."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from farm.host import wire

# In place of an operator: `attrs` is a graph, and its constants follow its inputs.
GRAPH = "a graph"

Request = tuple[dict[str, Any], wire.Body]


@dataclass(slots=True)
class HostCall:
    op: str
    signature: list[Any]
    attrs: dict[str, Any]
    # None asks for the library's profile of the call, with no arrays.
    inputs: list[Any] | None
    # False for the next call of a dynamic sequence, which reuses the prepared function.
    fresh: bool = True
    # Laid over the host's own options for this call.
    options: dict[str, Any] | None = None
    # Roughly the elements to be computed; a large call gets more time.
    cost: float = 0
    # The library must refuse it.
    invalid: bool = False
    # Made once, however many versions get the call.
    _encoded: tuple[list[Any], wire.Body] | None = None

    def request(self, module: str, options: dict[str, Any]) -> Request:
        """NotImplementedError if the call cannot be put to this library."""
        if self._encoded is None:
            body = wire.Body()
            self._encoded = list(map(body.add_argument, self.inputs or ())), body
        inputs, body = self._encoded
        header = {
            "op": self.op,
            "signature": self.signature,
            "attrs": self.attrs,
            "inputs": inputs,
            "fresh": self.fresh,
            "options": options | self.options if self.options else options,
        }
        if self.inputs is None:
            header["profile"] = True
        if module == "farm.adapters.ort":
            if self.invalid:
                raise NotImplementedError("ONNX allows calls that PyTorch forbids")
            # Old versions of onnxruntime run where there is no `onnx`, so the model is built here.
            body = body.copy()
            header["model"] = body.add_bytes(_onnx().model_for(self.op, self.signature, self.attrs))
        return header, body


@cache
def _onnx() -> ModuleType:
    return import_module("cases.onnx")


def batch_of(requests: Collection[Request]) -> list[bytes]:
    """One message for them all: JSON costs more by the document than by the byte."""
    header = {"calls": [[call, body.size] for call, body in requests]}
    return wire.message(header, *(body for _, body in requests))


def requests_in(header: dict[str, Any], bodies: bytearray) -> Iterator[tuple[dict[str, Any], memoryview]]:
    rest = memoryview(bodies)
    for call, size in header["calls"]:
        yield call, rest[:size]
        rest = rest[size:]


@dataclass(slots=True)
class HostReply:
    outputs: list[wire.Array] | None = None
    # Without outputs: unsupported, error, crash or timeout.
    failure: str = ""
    # The exception's type, or how the process ended.
    cause: str = ""
    message: str = ""
    lines: Sequence[str] = ()
    changed_input: int | None = None
    report: dict[str, Any] | None = None
    # In the call itself; and in all that the host did for it, such as preparing.
    seconds: float = 0.0
    busy_seconds: float = 0.0

    @classmethod
    def from_reply(cls, reply: dict[str, Any], body: bytearray) -> "HostReply":
        report = reply.get("report")
        report, busy = report if isinstance(report, dict) else None, reply.get("busy_ns", 0) / 1e9
        answer = cls(report=report, busy_seconds=busy)
        if error := reply.get("error"):
            answer.failure = "unsupported" if error["unsupported"] else "error"
            answer.cause, answer.message, answer.lines = error["type"], error["message"], error["lines"]
        elif "outputs" in reply:
            answer.outputs = [wire.array_over(body, one, one["at"][0]) for one in reply["outputs"]]
            answer.changed_input, answer.seconds = reply.get("changed"), reply["ns"] / 1e9
        return answer
