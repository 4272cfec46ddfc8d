"""PyTorch as a library under test, with each call or graph compiled by `torch.compile`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch._dynamo
import torch._functorch.config
import torch._inductor.config

from farm.adapters.pytorch import apply, configure, last_report, run_function

__all__ = ["configure", "last_report", "prepare", "prepare_graph", "run"]

Function = Callable[[list[Any]], Any]

# What cannot be traced raises one of these. Users would get eager PyTorch there, which is not under test.
_UNTRACEABLE = ("Unsupported", "UserError", "DataDependent", "DynamicOutputShape")

torch._inductor.config.compile_threads = 1
# This cache would know our functions only by their names. Inductor's own cache knows them by their graphs.
torch._functorch.config.enable_autograd_cache = False


def run(op: str, inputs: list[Any], attrs: dict[str, Any]) -> list[Any]:
    return prepare(op, [], attrs)(inputs)


def prepare(op: str, signature: list[Any], attrs: dict[str, Any]) -> Callable[[list[Any]], list[Any]]:
    return partial(run_function, _compiled(lambda tensors: apply(op, tensors, attrs), signature))


def prepare_graph(graph: dict[str, Any], signature: list[Any]) -> Callable[[list[Any]], list[Any]]:
    def forward(tensors: list[Any]) -> list[Any]:
        values = dict(zip([*graph["inputs"], *graph["constants"]], tensors, strict=True))
        for node in graph["nodes"]:
            arguments = [
                [values[name] for name in item] if isinstance(item, list) else item and values[item]
                for item in node["inputs"]
            ]
            values.update(zip(node["outputs"], apply(node["op"], arguments, node["attrs"]), strict=True))
        return [values[name] for name in graph["outputs"]]

    compiled = _compiled(forward, signature)
    return lambda inputs: run_function(compiled, [*inputs, *graph["constants"].values()])


def _is_dynamic(signature: Any) -> bool:
    if signature and isinstance(signature[0], str):
        return None in signature[1]
    return any(map(_is_dynamic, signature or ()))


def _compiled(eager: Function, signature: list[Any]) -> Function:
    torch._dynamo.reset()  # or after a few calls it would stop compiling, and run eagerly
    # Dynamo cannot follow how we bind arguments by name. The next stage traces the operators behind that.
    traced: Any = torch.compiler.allow_in_graph(lambda tensors: eager(tensors))
    compiled = torch.compile(lambda tensors: traced(tensors), fullgraph=True, dynamic=_is_dynamic(signature))

    def call(tensors: list[Any]) -> Any:
        try:
            return compiled(tensors)
        except Exception as error:
            eager(tensors)  # what eager PyTorch lacks or refuses is reported in its words
            if any(name in type(error).__name__ for name in _UNTRACEABLE):
                why = str(error).strip().partition("\n")[0]
                raise NotImplementedError(f"torch.compile cannot trace it as one graph: {why}") from None
            raise

    return call
