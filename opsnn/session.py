"""What lasts between calls: the settings, and the report on the device that the last call used."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any

import npu
from opsnn.context import Context
from opsnn.tiling import Overrides


@dataclass
class Settings:
    chip: npu.Chip = field(default_factory=npu.load_chip)
    tiling: Overrides = field(default_factory=Overrides)
    trace: bool = False
    synchronous: bool = False
    dynamic: bool = False  # take the general path even where shapes are known
    passes: bool | Mapping[str, bool] = True  # over graphs: all, none, or all but those set to false


_settings = Settings()
_last_device: npu.Device | None = None
_additions: dict[str, Any] = {}


def configure(options: Mapping[str, Any]) -> None:
    """Set the fields of `Settings`. What is left out returns to its default."""
    global _settings
    if options.get("device", "npu") != "npu":
        raise ValueError(f"device: opsnn runs only on the simulated npu, not on {options['device']!r}")
    _settings = Settings(
        npu.load_chip(options["chip"]) if options.get("chip") else npu.load_chip(),
        Overrides.of(options.get("tiling") or {}),
        bool(options.get("trace")),
        bool(options.get("synchronous")),
        bool(options.get("dynamic")),
        options.get("passes", True),
    )
    npu.load_engine()  # if it cannot be built, say so now and not at every call


def settings() -> Settings:
    return _settings


class Session:
    """A fresh device as configured, whose report becomes the last one. No hazard leaves it unraised."""

    def __init__(self, dynamic: bool = False, values: bool = True) -> None:
        self._device, self._dynamic = _device(values), dynamic or _settings.dynamic

    def __enter__(self) -> Context:
        global _last_device
        _additions.clear()
        _last_device = self._device.__enter__()
        return Context(_last_device, _settings.tiling, self._dynamic)

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if error is None:
                self._device.raise_hazards()
        finally:
            self._device.__exit__(kind, error, traceback)


session = Session


def _device(values: bool) -> npu.Device:
    trace, synchronous = _settings.trace, _settings.synchronous
    return npu.Device(_settings.chip, values=values, trace=trace, synchronous=synchronous, keep_going=True)


def last_report() -> dict[str, Any]:
    """Hazards, modelled time and traffic of the last call, also if it raised."""
    if _last_device:
        return _last_device.report() | _additions
    with _device(values=False) as idle:
        return idle.report() | _additions


def add_to_report(**entries: Any) -> None:
    """They stay in the report until the next call."""
    _additions.update(entries)


def forget_last_call() -> None:
    global _last_device
    _last_device = None
    _additions.clear()
