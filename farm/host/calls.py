"""What the farm asks of a host, and what comes back."""

from dataclasses import dataclass, field
from typing import Any

from farm.host import wire

# In place of an operator: `attrs` is a graph, and its constants follow its inputs.
GRAPH = "a graph"


@dataclass(slots=True)
class Call:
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
    _encoded: tuple[list[Any], wire.Body] | None = None

    def encoded_inputs(self) -> tuple[list[Any], wire.Body]:
        """Encoded once, however many versions get the call."""
        if self._encoded is None:
            body = wire.Body()
            self._encoded = [body.add_argument(argument) for argument in self.inputs or ()], body
        return self._encoded


@dataclass(slots=True)
class Answer:
    outputs: list[wire.Array] | None = None
    # Without outputs: unsupported, error, crash or timeout.
    failure: str = ""
    # The exception's type, or how the process ended.
    cause: str = ""
    message: str = ""
    lines: list[str] = field(default_factory=list)
    changed_input: int | None = None
    report: dict[str, Any] | None = None
    # In the call itself; and in all that the host did for it, such as preparing.
    seconds: float = 0.0
    busy_seconds: float = 0.0

    @classmethod
    def from_reply(cls, reply: dict[str, Any], body: bytearray) -> "Answer":
        report = reply.get("report")
        answer = cls(report=report if isinstance(report, dict) else None, busy_seconds=reply.get("busy", 0.0))
        if error := reply.get("error"):
            answer.failure = "unsupported" if error["unsupported"] else "error"
            answer.cause, answer.message, answer.lines = error["type"], error["message"], error["lines"]
        elif "outputs" in reply:
            answer.outputs = [wire.array_over(body, one, one["at"][0]) for one in reply["outputs"]]
            answer.changed_input, answer.seconds = reply.get("changed"), reply["seconds"]
        return answer
