"""What the kernel must know of the host code: its tiling structs, and what a template tiling key means."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ascendc.project.codes import DATA_TYPES
from ascendc.project.requests import BuildError
from ascendc.project.source_text import OTHER_CHIPS


class TilingLayout:
    def __init__(self, op: str, described: Mapping[str, Any]) -> None:
        self._op = op
        self._structs: Mapping[str, list[Mapping[str, Any]]] = described["structs"]
        self._uses: Mapping[str, str] = described["struct_uses"]
        templates = described["templates"]
        self._template = templates.get(op, next(iter(templates.values()), None))

    def declarations(
        self, tiling_key: int, kernel_files: Mapping[str, str], preprocessed: Callable[[], str]
    ) -> Iterator[str]:
        """The structs of BEGIN_TILING_DATA_DEF that the kernel uses, and does not define itself."""
        text = "\n".join(text for path, text in kernel_files.items() if not OTHER_CHIPS.search(path))
        own = self._defined_in(text)
        if own:  # perhaps only under an #if, as for unit tests
            own &= self._defined_in(preprocessed())
        chosen = self._uses.get(f"{self._op}_{tiling_key}", self._uses.get(self._op))
        mentioned = [name for name in self._structs if name not in own and re.search(rf"\b{name}\b", text)]
        written: set[str] = set()
        for name in [*mentioned, *filter(None, [chosen])]:
            yield from self._declared(name, own, written)
        if chosen:
            yield f"using AscendcTilingData = {_name_beside(chosen, own)};"

    def _defined_in(self, code: str) -> set[str]:
        return self._structs.keys() & re.findall(
            r"\b(?:struct|class)\s+(?:alignas\s*\(\w+\)\s*)?(\w+)\s*\{", code
        )

    def _declared(self, name: str, own: set[str], written: set[str]) -> Iterator[str]:
        if name in written or name not in self._structs:
            return
        written.add(name)
        fields = []
        for field in self._structs[name]:
            yield from self._declared(field["type"], own, written)
            extent = f"[{field['count']}]" if field["count"] else ""
            fields.append(f"{_name_beside(field['type'], own)} {field['name']}{extent};")
        yield f"struct alignas(8) {_name_beside(name, own)} {{ {' '.join(fields)} }};"

    def template_arguments(self, tiling_key: int) -> str:
        if self._template is None:
            raise BuildError(
                "the kernel is a template, and ASCENDC_TPL_ARGS_DECL declares no arguments for it"
            )
        arguments, rest = [], tiling_key
        for parameter in self._template:
            rest, field = divmod(rest, 1 << parameter["bits"])
            try:
                value = parameter["listed"][field] if parameter["listed"] else field
                arguments.append(DATA_TYPES[value].kernel_type if parameter["is_type"] else str(value))
            except LookupError:
                raise ValueError(
                    f"the tiling key {tiling_key} fits no kernel of ASCENDC_TPL_ARGS_DECL"
                ) from None
        return ", ".join(arguments)


def _name_beside(name: str, taken: set[str]) -> str:
    return f"{name}FromHost" if name in taken else name
