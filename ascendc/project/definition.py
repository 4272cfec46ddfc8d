"""What an operator's OpDef says, for the 910B."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, Self

from ascendc.project.codes import DATA_TYPES, FORMAT_CODES, FORMATS

# These have the same vector cores. The first that an operator is configured for is used.
SOCS = ("ascend910b", "ascend910_93")
NZ = "FRACTAL_NZ"
# A convolution's blocked formats, with the dimensions that such a tensor has in PyTorch.
IMAGE_FORMATS, FILTER_FORMATS = {"NC1HWC0": 4, "NDC1HWC0": 5}, {"FRACTAL_Z": 4, "FRACTAL_Z_3D": 5}


class AttributeKind(StrEnum):
    BOOL = "bool"
    INT = "int"
    FLOAT = "float"
    STRING = "string"
    LIST_BOOL = "list_bool"
    LIST_INT = "list_int"
    LIST_FLOAT = "list_float"
    LIST_LIST_INT = "list_list_int"


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: AttributeKind
    default: Any  # None if it has none


@dataclass(frozen=True)
class Parameter:
    """An input or an output."""

    name: str
    optional: bool
    is_list: bool
    dtypes: Sequence[int]
    formats: Sequence[int]
    # Whether a list combines freely with the others. Otherwise the lists are the columns of one table.
    any_dtype: bool
    any_format: bool
    dtype_follows: str
    value_is_read: bool
    shape_is_computed: bool
    initial_values: Sequence[float]


class Variant(NamedTuple):
    """A combination that the operator is built for: a dtype and a format for each input, then each output."""

    dtypes: tuple[str, ...]
    formats: tuple[str, ...]


@dataclass(frozen=True)
class Definition:
    name: str
    inputs: Sequence[Parameter]
    outputs: Sequence[Parameter]
    attrs: Sequence[Attribute]
    extended: Mapping[str, str]  # from ExtendCfgInfo
    infers_shapes: bool
    reads_values_of: frozenset[int]  # the inputs whose values the host code needs

    @classmethod
    def of(cls, name: str, described: Mapping[str, Any]) -> Self:
        """From what the compiled host code reports."""
        configs = described["configs"]
        config = next((configs[soc] for soc in SOCS if soc in configs), None)
        config = config or next(iter(configs.values()), described["parameters"])

        def parameters(side: str) -> list[Parameter]:
            merged = {one["name"]: one for one in (*described["parameters"][side], *config[side])}
            return [Parameter(**one) for one in merged.values()]

        inputs = parameters("inputs")
        read = {*described["reads_values_of"], *(at for at, one in enumerate(inputs) if one.value_is_read)}
        attrs = [
            Attribute(one["name"], AttributeKind(one["kind"]), one["default"]) for one in described["attrs"]
        ]
        return cls(
            name,
            inputs,
            parameters("outputs"),
            attrs,
            config["extended"],
            described["infers_shapes"],
            frozenset(read),
        )

    @property
    def parameters(self) -> list[Parameter]:
        return [*self.inputs, *self.outputs]

    @cached_property
    def variants(self) -> list[Variant]:
        parameters = self.parameters
        lengths = [len(p.dtypes) for p in parameters if not p.any_dtype]
        lengths += [len(p.formats) for p in parameters if not p.any_format]
        return list(dict.fromkeys(one for row in range(max([1, *lengths])) for one in self._variants_in(row)))

    def _variants_in(self, row: int) -> Iterator[Variant]:
        def choices(codes: Sequence[int], free: bool) -> Sequence[int | None]:
            return (codes if free else codes[min(row, len(codes) - 1) :][:1]) or [None]

        parameters = self.parameters
        formats = [choices(p.formats or [FORMAT_CODES["ND"]], p.any_format) for p in parameters]
        named = tuple("ND" if FORMAT_CODES["ND"] in codes else FORMATS[codes[0] or 0] for codes in formats)
        for codes in product(*(choices(p.dtypes, p.any_dtype) for p in parameters)):
            by_name = {p.name: code for p, code in zip(parameters, codes, strict=True) if code is not None}
            followed = [by_name.get(p.dtype_follows, code) for p, code in zip(parameters, codes, strict=True)]
            yield Variant(tuple("undefined" if c is None else DATA_TYPES[c].name for c in followed), named)
