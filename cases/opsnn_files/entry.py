"""One case as a file lists it, before it is mapped to one of our operators."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import Any, NamedTuple
from unicodedata import normalize
from zlib import crc32

from cases.dtypes import is_float
from cases.errors import NotCoveredError
from cases.opsnn_files.literals import quoted
from cases.opsnn_files.recipes import cast
from cases.rule import Rule
from cases.statuses import SkipReason
from cases.tensor import Number, Shape, Tensor

_PLAIN_FORMAT = re.compile(r"ND|[NCDHWL]+")
MAX_NAME = 200
MAX_DRAWN = 65_536  # elements of a tensor whose values a mapping asks for


class ListedOutput(NamedTuple):
    dtype: str
    shape: Shape | None  # None where the file does not know it
    rule: Rule | None = None
    format: str | None = None


class Label(NamedTuple):
    name: str
    is_tensor: bool  # also if it is absent


@dataclass
class Entry:
    """A mapping that has a parameter named `entry` is given this."""

    api: str
    name: str
    arguments: list[Any] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: list[ListedOutput | None] = field(default_factory=list)  # a list's members stand one by one
    layout: str = "ND"  # of the first tensor that names one, such as NCHW or NHWC
    formats: list[str] = field(default_factory=list)  # of each tensor, absent ones included
    rule: Rule | None = None
    skip_reason: SkipReason | None = None
    is_kernel: bool = False  # a kernel's attribute may give the values of the input of that name
    labels: list[Label] = field(default_factory=list)  # of the arguments, where the file has them
    torch_name: str = ""  # ATK's free text, which is often the name of a PyTorch function
    calls_torch: bool = False  # the file says that this function gives the right result
    chip: str = ""  # as CANN names it, where it is known

    def __post_init__(self) -> None:
        self.api = normalize("NFKC", self.api)  # A Chinese keyboard also types full-width letters.
        if not self.api.isprintable() or len(self.api) > MAX_NAME:
            raise ValueError(f"{quoted(self.api)} is not the name of an operator")

    @property
    def seed(self) -> int:
        return crc32(normalize("NFKC", f"{self.api} {self.name}").lower().encode(errors="replace"))

    @cached_property
    def random(self) -> Random:
        """For what the file leaves open. It gives the same numbers every time the case is read."""
        return Random(self.seed)

    def add(self, name: object, argument: Any, *, is_tensor: bool = False) -> None:
        self.arguments.append(argument)
        self.labels.append(Label(str(name or ""), is_tensor or isinstance(argument, tuple)))

    @property
    def blocked_formats(self) -> list[str]:
        """Those, such as NC1HWC0, in which a tensor has another shape in memory."""
        return [name for name in self.formats if not _PLAIN_FORMAT.fullmatch(name)]

    def refuse(self, reason: str) -> None:
        self.skip_reason = self.skip_reason or SkipReason.unsupported(reason)

    def numbers(self, operand: Any) -> list[Number]:
        """The values of a small tensor, for an operator that takes them as an attribute."""
        if not isinstance(operand, Tensor):
            return list(operand) if isinstance(operand, list) else [operand]
        if operand.size > MAX_DRAWN:
            raise NotCoveredError(f"{self.api} with more than {MAX_DRAWN} values as an attribute")
        if operand.values is not None:
            return [cast(value, operand.dtype) for value in operand.values]
        drawn = [*operand.include, *(self._draw(operand) for _ in range(operand.size))]
        return [cast(value, operand.dtype) for value in drawn[: operand.size]]

    def number(self, operand: Any) -> Number:
        """The value of a one-element tensor, or of a scalar."""
        numbers = self.numbers(operand)
        if len(numbers) != 1:
            raise NotCoveredError(f"{self.api} with a scalar of other than one element")
        return numbers[0]

    def _draw(self, tensor: Tensor) -> Number:
        if tensor.constant is not None:
            return tensor.constant
        if tensor.normal:
            return self.random.gauss(*tensor.normal)
        low, high = tensor.range or (-2, 2)
        if isinstance(low, int) and isinstance(high, int) and not is_float(tensor.dtype):
            return self.random.randint(int(low), int(high))
        share = self.random.random()
        return low * (1 - share) + high * share  # the difference of the ends may overflow
