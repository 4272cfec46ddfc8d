"""Makes a PyTorch call again in its `out=` form, or in place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode


class _LastOperator(TorchDispatchMode):  # type: ignore[misc]
    """PyTorch's Python functions mostly have no `out=`, but the ATen operators behind them do."""

    last: tuple[Any, Sequence[Any], dict[str, Any], list[Any]] | None = None

    def __torch_dispatch__(self, operator: Any, _: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        if operator is not torch.ops.aten.detach.default:
            self.last = (
                operator,
                args,
                kwargs or {},
                list(result) if isinstance(result, list | tuple) else [result],
            )
        return result


def _arguments(operator: Any, *, out: bool) -> list[tuple[str, str]]:
    return [(one.name, str(one.type)) for one in operator._schema.arguments if one.is_out == out]


def _sibling(operator: Any, suffix: str, outputs: int) -> Any:
    """The overload that takes the same arguments, and so many outputs."""
    packet = getattr(torch.ops.aten, operator.overloadpacket.__name__ + suffix, None)
    for other in (getattr(packet, name) for name in packet.overloads()) if packet else ():
        takes_the_same = _arguments(other, out=False) == _arguments(operator, out=False)
        if takes_the_same and len(_arguments(other, out=True)) == outputs:
            return other
    raise NotImplementedError(f"PyTorch has no such form of {operator}")


def call_into(call: Callable[[], list[Any]], outputs: list[Any]) -> None:
    """An output that is the operator's first argument asks for the form that works in place."""
    with _LastOperator() as recorder:
        results = call()
    if recorder.last is None:
        raise NotImplementedError("the call returns its input")
    operator, args, kwargs, made = recorder.last
    forms = [[(one.dtype, one.shape) for one in tensors] for tensors in (results, outputs)]
    if operator._schema.is_mutable or list(map(id, made)) != list(map(id, results)) or forms[0] != forms[1]:
        raise NotImplementedError("no single operator makes just these outputs")
    if len(outputs) == 1 and args[0] is outputs[0]:
        _sibling(operator, "_", 0)(*args, **kwargs)
    else:
        writing = _sibling(operator, "", len(outputs))
        names = (name for name, _ in _arguments(writing, out=True))
        if any("List" in kind for _, kind in _arguments(writing, out=True)):
            raise NotImplementedError("the operator takes its outputs as one list")
        try:
            writing(*args, **kwargs, **dict(zip(names, outputs, strict=True)))
        except RuntimeError as error:
            # It may refuse a view. Some losses first grow their output, which numpy's memory cannot do.
            if "contiguous" in str(error) or "not resizable" in str(error):
                raise NotImplementedError(str(error)) from None
            raise
