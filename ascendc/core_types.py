"""Which cores a kernel runs on: what its source declares, or else what its compiled code uses."""

import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ascendc.project.source_text import kernels_in


class Cores(NamedTuple):
    """How many of each kind one block has."""

    cube: int
    vector: int


VECTOR, CUBE, ONE_TO_ONE, MIXED = Cores(0, 1), Cores(1, 0), Cores(1, 1), Cores(1, 2)
ANY_KEY = "any"
ByKey = dict[str, Cores]  # for tiling keys, and for ANY_KEY

_BY_NAME = {"AIC_ONLY": CUBE, "MIX_AIC_1_0": CUBE, "MIX_AIC_1_1": ONE_TO_ONE, "MIX_AIC_1_2": MIXED}
_BY_TEMPLATE_CODE = {1: CUBE, 5: CUBE, 6: ONE_TO_ONE, 7: MIXED}  # ASCENDC_TPL_AIC_ONLY and the like
_CUBE_API = re.compile(r"\b(?:Matmul\w*\s*<|Mmad\w*\s*[<(]|Fixpipe\s*[<(]|mad\s*\(|REGIST_MATMUL_OBJ)")
_CUBE_TYPE = re.compile(r"\b(?:(?:KERNEL_TYPE|ASCENDC_TPL)_(?:MIX_)?AIC_|__cube__|__mix__)")
_DECLARATION = re.compile(r"\bKERNEL_TASK_TYPE(?:_DEFAULT\s*\(|\s*\(([^,;]+),)[^;,]*?KERNEL_TYPE_(\w+)")
_QUALIFIER = re.compile(r"\b__(?:(cube__)|(vector__)|mix__\s*\(\s*(\d)\s*,\s*(\d))")
_ENTRY = re.compile(r"\bASCENDC_ENTRY\s*\(\s*(\w+)\s*,[^<)]*(?:<(.*)>)?\s*\)")
_TEMPLATE_PART = re.compile(r"ASCENDC_TPL_(\w+?)_(DECL|SEL)\s*\(((?:[^()A]|A(?!SCENDC_TPL)|\([^()]*\))*)")
_INTEGER = re.compile(r"[\s(]*(0[xX][\da-fA-F]+|\d+)[uUlL]*[\s)]*")
# The runtime's functions, as the linker names them, that only a kernel with that kind of core calls.
_CUBE_WORK = re.compile(r"_ZN8npu_farm\d+(?:mmad|fixpipe|\w*[Mm]atmul)")
_VECTOR_WORK = re.compile(
    r"_ZN8npu_farm\d+(?:lanewise|cast|compose|copy_padded|fill_global|\w+cross_core_flag|sync_all|reduce_)"
)


def may_use_cube(code: str) -> bool:
    return bool(_CUBE_API.search(code) or _CUBE_TYPE.search(code))


class Outline:
    """A source after the preprocessor, with the macros that declare kernels left as they are."""

    def __init__(self, code: str) -> None:
        self._code = code
        self.entries = [name for name, _ in _ENTRY.findall(code)]
        self.declared: dict[str, ByKey] = {}
        starts = [
            max(map(code.rfind, ";{}", [0] * 3, [at.start()] * 3)) + 1
            for at in re.finditer(r"\b__global__\b", code)
        ]
        shared = self._declarations(code[: min(starts, default=0)])
        selected = self._selected_by_template()
        for start, end in zip(starts, [*starts[1:], len(code)], strict=False):
            for name in kernels_in([code[start:end]])[:1]:
                own = _qualified(code[start : code.index(name, start)]) | self._declarations(code[start:end])
                self.declared[name] = selected or shared | self.declared.get(name, {}) | own

    def may_need(self, kind: str) -> bool:
        """Whether any kernel may run on a "cube" core, or on a "vector" core."""
        declared = [cores for by_key in self.declared.values() for cores in by_key.values()]
        is_open = not self.declared or any(ANY_KEY not in by_key for by_key in self.declared.values())
        is_possible = kind == "vector" or bool(_CUBE_API.search(self._code))
        return any(getattr(cores, kind) for cores in declared) or (is_open and is_possible)

    def cores_by_symbol(self, vector_calls: "Calls", cube_calls: "Calls") -> dict[str, ByKey]:
        """For each kernel, and for each entry that starts one."""
        table = {}
        for symbol in cube_calls:
            for name, declared in self.declared.items():
                if symbol == name or re.match(rf"_ZL?(?:N\w*)?{len(name)}{name}", symbol):
                    used = declared.get(ANY_KEY) or self._used_by(symbol, vector_calls, cube_calls)
                    table[symbol] = declared | {ANY_KEY: used}
        for entry in self.entries:
            for kernel in table.keys() & cube_calls.get(entry, ()):
                table[entry] = table[kernel]
        return table

    def _used_by(self, symbol: str, vector_calls: "Calls", cube_calls: "Calls") -> Cores:
        if not any(map(_CUBE_WORK.match, _reached(symbol, cube_calls))):
            return VECTOR
        has_clients = "REGIST_MATMUL_OBJ(ASCENDC_CUBE_ONLY)" in self._code  # so that macro is not defined
        return MIXED if has_clients or any(map(_VECTOR_WORK.match, _reached(symbol, vector_calls))) else CUBE

    def _declarations(self, code: str) -> ByKey:
        found = _DECLARATION.findall(code)
        return {str(self._number(key)) if key else ANY_KEY: _BY_NAME.get(name, VECTOR) for key, name in found}

    def _number(self, text: str) -> int | None:
        """A literal, or a constant that is one."""
        text = {"true": "1", "false": "0"}.get(text.strip(), text)
        if text.strip().isidentifier() and (
            given := re.search(rf"\b{text.strip()}\s*=([^;,=}}]+)", self._code)
        ):
            text = given[1]
        literal = _INTEGER.fullmatch(text)
        return int(literal[1], 16 if "x" in literal[1].lower() else 10) if literal else None

    def _selected_by_template(self) -> ByKey:
        """ASCENDC_TPL_SEL lists combinations of template arguments, and may give each its cores."""
        entry = _ENTRY.search(self._code)
        if not (entry and entry[2]):
            return {}
        names: list[str] = []
        combinations: list[list[tuple[str, list[str]]]] = []
        for kind, step, text in _TEMPLATE_PART.findall(self._code):
            words = [word.strip() for word in text.split(",")]
            if kind == "ARGS":
                combinations += [[]] * (step == "SEL")
            elif step == "DECL":
                names.append(words[0])
            elif combinations:
                combinations[-1].append((kind, words))
        arguments = dict(zip(names, map(self._number, entry[2].split(",")), strict=False))
        for parts in combinations:
            if all(self._allows(kind, words[1:], arguments.get(words[0])) for kind, words in parts):
                codes = [self._number(words[0]) for kind, words in parts if kind == "KERNEL_TYPE"]
                codes += [arguments[words[0]] for kind, words in parts if kind == "SHARED_KERNEL_TYPE"]
                return {ANY_KEY: _BY_TEMPLATE_CODE.get(codes[0] or 0, VECTOR)} if codes else {}
        return {}

    def _allows(self, kind: str, words: list[str], argument: int | None) -> bool:
        """What is no number, such as a type, rules nothing out."""
        values = [value for value in map(self._number, words) if value is not None]
        if argument is None or len(values) < len(words):
            return True
        if kind != "UINT":
            return argument in values
        is_list = values[0] == 1  # else a count of ranges follows, then their ends, and then single values
        ends, singles = (
            ([], values[1:]) if is_list else (values[2 : 2 + 2 * values[1]], values[2 + 2 * values[1] :])
        )
        return argument in singles or any(
            low <= argument <= high for low, high in zip(ends[::2], ends[1::2], strict=False)
        )


def _qualified(head: str) -> ByKey:
    if not (found := _QUALIFIER.search(head)):
        return {}
    return {ANY_KEY: CUBE if found[1] else VECTOR if found[2] else Cores(int(found[3]), int(found[4]))}


Calls = Mapping[str, Iterable[str]]


def calls_in(compiled: Path) -> Calls:
    """What each function refers to, in an object file that has a section for each."""
    listing = subprocess.run(
        ["readelf", "--relocs", "--wide", compiled], capture_output=True, text=True, check=True
    ).stdout
    sections = re.split(r"^.*'\.rela?(\.[^']*)'.*$", listing, flags=re.MULTILINE)[1:]
    return {
        name.removeprefix(".text."): set(re.findall(r"(?:\.text\.)?(\w+) [+-] ", rows))
        for name, rows in zip(sections[::2], sections[1::2], strict=True)
        if name.startswith(".text.")
    }


def _reached(start: str, calls: Calls) -> Iterator[str]:
    waiting, seen = [start], {start}
    for symbol in waiting:
        yield symbol
        fresh = set(calls.get(symbol, ())) - seen
        waiting += fresh
        seen |= fresh
