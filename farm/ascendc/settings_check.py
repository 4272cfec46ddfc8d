"""Checks an operator's table in `farm.toml` against its definition."""

from ascendc.project.definition import Definition
from cases import unknown
from farm.ascendc.attributes import fits
from farm.ascendc.meanings import Meaning
from farm.errors import UsageError
from farm.project.ascendc import OperatorSettings
from farm.project.expressions import names_in
from farm.project.settings import FILENAME


def check_settings(definition: Definition, settings: OperatorSettings, meaning: Meaning | None) -> None:
    """Every name in the operator's table must be one of its own, or of our operator."""
    inputs, outputs, attrs = (
        [one.name for one in side] for side in (definition.inputs, definition.outputs, definition.attrs)
    )
    used = [name for text in (settings.when, *settings.shapes.values()) for name in sorted(names_in(text))]
    checks = [
        ("input", (*settings.inputs, *settings.transposed), inputs),
        ("attribute", settings.attrs, attrs),
        ("output", (*settings.outputs, *settings.shapes), outputs),
        ("name", settings.values, [*inputs, *outputs, *attrs]),
        ("name", used, [*inputs, *attrs]),
    ]
    if spec := meaning and meaning.spec:
        checks += [
            (
                f"input of {spec.name}",
                settings.inputs.values(),
                [*(one.name for one in spec.inputs), *spec.attrs],
            ),
            (f"attribute of {spec.name}", (*settings.attrs.values(), *settings.fixed), list(spec.attrs)),
        ]
    place = f"{FILENAME}: ascendc.operators.{definition.name}"
    for kind, given, known in checks:
        for name in given:
            if name not in known:
                raise UsageError(f"{place}: {unknown(kind, name, known)}")
    for one in definition.attrs:
        if one.name in settings.values and not fits(settings.values[one.name], one.kind):
            raise UsageError(f"{place}.values: {one.name} must be of type {one.kind}")
