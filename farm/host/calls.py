"""What the farm asks of a host."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from cases.onnx_model import OnnxModel
from farm.host import wire
from farm.host.messages import GRAPH, ArgumentHeader, BatchRequest, CallRequest, JsonObject

if TYPE_CHECKING:
    from cases import Case

Request = tuple[CallRequest, wire.Body]


@dataclass(slots=True)
class HostCall:
    op: str
    signature: list[Any]
    attrs: JsonObject
    # None asks for the library's profile of the call, with no arrays.
    inputs: list[Any] | None
    # False for the next call of a dynamic sequence, which reuses the prepared function.
    fresh: bool = True
    # Laid over the host's own options for this call.
    options: JsonObject | None = None
    # Roughly the elements to be computed; a large call gets more time.
    cost: float = 0
    # The library must refuse it.
    invalid: bool = False
    # What it was made from, for a library whose calls the farm must put in other terms.
    case: "Case | None" = None
    # For a library that has `load_onnx`. Any other call is made into a model when it needs one.
    model: OnnxModel | None = None
    # For a library that has `run_into`: as in CallRequest.
    into: list[wire.Array | int] | None = None
    # Only to learn whether the library declines it. It has no inputs.
    prepare_only: bool = False
    # Made once, however many versions get the call.
    _encoded: tuple[list[ArgumentHeader], wire.Body] | None = None

    def request(self, options: JsonObject, *, as_onnx: bool) -> Request:
        """NotImplementedError if the call cannot be put to this library."""
        if self._encoded is None:
            body = wire.Body()
            self._encoded = list(map(body.add_argument, self.inputs or ())), body
        inputs, body = self._encoded
        header: CallRequest = {
            "op": self.op,
            "signature": self.signature,
            "attrs": self.attrs,
            "inputs": None if self.inputs is None else inputs,
            "fresh": self.fresh,
            "options": options | self.options if self.options else options,
        }
        if self.prepare_only:
            header["prepare_only"] = True
        if self.into:
            body = body.copy()
            header["into"] = [one if isinstance(one, int) else body.add_argument(one) for one in self.into]
        if as_onnx:
            model, body = self._as_onnx(), body.copy()
            header["model"], header["input_names"] = body.add_bytes(model.content), model.inputs
        return header, body

    def _as_onnx(self) -> OnnxModel:
        """It is built here, since a library's own environment may have no `onnx`."""
        if self.invalid:
            raise NotImplementedError("ONNX allows calls that PyTorch forbids")
        arrays = wire.flattened(self.inputs or ())
        if self.model is None and self.op == GRAPH:
            self.model = _onnx().model_of_graph(self.attrs, self.signature, arrays[len(self.signature) :])
        model: OnnxModel = self.model or _onnx().model_for(self.op, self.signature, self.attrs)
        model.require_exact_for(arrays)
        return model


@cache
def _onnx() -> ModuleType:
    return import_module("cases.onnx")


def batch_of(requests: Collection[Request], *, fill_memory: bool = False) -> wire.Parts:
    """One message for them all: JSON costs more by the document than by the byte."""
    header: BatchRequest = {
        "calls": [(call, body.size) for call, body in requests],
        "fill_memory": fill_memory,
    }
    return wire.message(header, *(body for _, body in requests))
