"""Loads compiled kernels, and runs them on the engine.

A kernel's C++ hands its instructions straight to the engine. It calls back here only to stop, to wait for
another core, or for the instructions of a high-level function.
"""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import npu
from ascendc.abi import Cell, FunctionCall, LaunchSettings, Recording, Reply, Request
from ascendc.arguments import KernelArgument, PackedArguments, TensorList, Workspace
from ascendc.dumps import dump
from ascendc.functions import record
from ascendc.host.library import chip_words
from ascendc.kernel_build import runtime_library
from ascendc.kernel_code import KernelCode, Sides
from ascendc.matmul.abi import MatmulAction
from ascendc.signals import Signals
from ascendc.source_lines import SourceLines
from ascendc.toolchain import find_compiler
from npu import cores, log
from npu.engine.state import State
from npu.isa import CrossCore, Fault, Pipe

if TYPE_CHECKING:
    from ascendc.matmul.calls import MatmulCalls

__all__ = ["KernelAssertionError", "KernelLibrary", "TensorList", "Workspace"]

_Callback = ctypes.CFUNCTYPE(c_int64, *[c_int64] * 6)
_CALL_BYTES = ctypes.sizeof(FunctionCall)


class KernelAssertionError(RuntimeError):
    """A kernel's own `assert` failed, or it called `Trap`."""


class _Runtime:
    """The C++ runtime, of which a process has one."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL(str(runtime_library(find_compiler())))
        self.library.npu_farm_run.argtypes = (c_void_p, c_int64, ctypes.c_bool, c_void_p, c_void_p)
        self.library.npu_farm_set_constant.argtypes = (c_int64, ctypes.c_char_p, c_size_t)
        self.lines = SourceLines(self.library)
        log.native_line = self.lines.line_of
        self._callback = _Callback(self._call_back)
        self.callback_address = ctypes.cast(self._callback, c_void_p).value
        self.serve: Callable[..., None]  # answers the requests of whatever is running
        self._errors: list[BaseException] = []

    def run(self, settings: LaunchSettings, index: int, is_cube: bool, function: Any, argument: Any) -> None:
        self.library.npu_farm_run(ctypes.addressof(settings), index, is_cube, function, argument)
        if self._errors:
            raise self._errors.pop()

    def _call_back(self, *request: int) -> int:
        """No exception can pass through C++, so the runtime is told to return, and `run` raises it."""
        try:
            self.serve(*request)
        except BaseException as error:
            self._errors.append(error)
            return (
                Reply.STOP_AT_FAULT
                if isinstance(error, npu.HazardError | KernelAssertionError)
                else Reply.STOP
            )
        return Reply.GO_ON


_runtime = cache(_Runtime)


class KernelLibrary:
    """What `build_kernel` made. The lines of its hazards are relative to `root`."""

    def __init__(self, path: Path, root: Path | None = None) -> None:
        runtime = _runtime()
        self._code = KernelCode(path)
        runtime.lines.roots |= dict.fromkeys(map(str, self._code.paths), root or Path.cwd())

    def launch(
        self,
        device: npu.Device,
        entry: str,
        blocks: int,
        arguments: Sequence[KernelArgument],
        *,
        tiling_key: int = 0,
        auto_sync: bool = True,
    ) -> None:
        """Run a kernel, which ASCENDC_ENTRY has named, on so many blocks."""
        _, packed = self._prepare(device, entry, arguments)
        settings = self._settings(auto_sync, tiling_key=tiling_key, workspace=packed.workspace)
        sides = self._code.entry(entry, tiling_key, packed.array)
        _Launch(device, settings, blocks, sides, packed.lacks_system_workspace).run()

    def call(
        self, device: npu.Device, entry: str, arguments: Sequence[KernelArgument], *, auto_sync: bool = True
    ) -> None:
        """Run a host function, which launches kernels with <<<...>>>."""
        runtime = _runtime()
        function, packed = self._prepare(device, entry, arguments)
        if set_chip := getattr(self._code.library, "npu_farm_set_chip", None):
            set_chip(chip_words(device.chip))

        def serve(request: int, _site: int, blocks: int, kernel: int, size: int, data: int) -> None:
            if request != Request.LAUNCH:
                raise NotImplementedError(f"{entry} is host code, and it uses what only a kernel can")
            # Cores take turns on one stack, so the closure must not stay there.
            sides = self._code.closure(kernel, ctypes.string_at(data, size))
            _Launch(device, self._settings(auto_sync), blocks, sides).run()
            runtime.serve = serve

        runtime.serve = serve
        runtime.run(self._settings(auto_sync=True), 0, False, function, packed.array)

    def _prepare(
        self, device: npu.Device, entry: str, arguments: Sequence[KernelArgument]
    ) -> tuple[Any, PackedArguments]:
        function = getattr(self._code.library, entry)
        if (wanted := function(None)) != len(arguments):
            raise TypeError(
                f"the function has {wanted} parameters, and it is given {len(arguments)} arguments"
            )
        return function, PackedArguments(_runtime().library, device, arguments)

    def _settings(self, auto_sync: bool, **fields: int) -> LaunchSettings:
        callback = _runtime().callback_address
        return LaunchSettings(callback=callback, auto_sync=auto_sync, **fields)


class _Launch:
    """One kernel on all its blocks."""

    def __init__(
        self,
        device: npu.Device,
        settings: LaunchSettings,
        blocks: int,
        sides: Sides,
        lacks_system_workspace: bool = False,
    ) -> None:
        self._lacks_system_workspace = lacks_system_workspace
        self._device, self._settings, self._blocks = device, settings, blocks
        self._sides, chip = sides, device.chip
        self._at_a_time = chip.cube_cores if sides.cores.cube else chip.vector_cores
        self._signals = Signals()

    def run(self) -> None:
        """More blocks than cores run in waves, as on the chip."""
        if self._blocks < 1:
            raise ValueError(f"a kernel needs at least one block, not {self._blocks}")
        device, settings, (cubes, vectors) = self._device, self._settings, self._sides.cores
        settings.blocks, settings.has_values = self._blocks, device.values
        settings.vector_ratio, settings.has_both_kinds = vectors, cubes and vectors
        _runtime().serve = self._serve
        for first in range(0, self._blocks, self._at_a_time):
            blocks = min(self._at_a_time, self._blocks - first)
            self._ended: set[int] = set()
            self._matmuls: MatmulCalls | None = None
            if cubes and vectors:
                device.launch_mixed(self._run_core, self._run_core, blocks, first, ratio=vectors)
            else:
                (device.launch_cube if cubes else device.launch)(self._run_core, blocks, first)

    def _run_core(self, first: int) -> None:
        launch, settings = cores.running(), self._settings
        machine = launch.machine
        if not settings.engine:
            settings.engine, settings.state = machine.entry_point, machine.address
            settings.capacities[:] = list(map(max, *machine.capacity))
            settings.fetched = machine.address + State.fetched.offset  # type: ignore[attr-defined]
            settings.notes = machine.address + State.note_count.offset  # type: ignore[attr-defined]
        machine.flush()
        core, sides = launch.core, self._sides
        index = first * (1 if core.is_cube else sides.cores.vector) + core.index
        _runtime().run(settings, index, core.is_cube, *(sides.cube if core.is_cube else sides.vector))
        self._ended.add(core.number)

    def _serve(self, request: int, site: int, a: int, b: int, c: int, data: int) -> None:
        launch = cores.running()
        launch.core.site = site
        match request:
            case Request.RECORD:
                recording = Recording.from_address(a)
                recording.address, recording.bytes = record(ctypes.string_at(data, _CALL_BYTES))
            case Request.ATTEND:
                launch.machine.attend()
            case Request.FAIL:
                launch.fail(Fault(a), _text(data))
            case Request.FAIL_ASSERTION:
                raise KernelAssertionError(f"{log.native_line(site)}: the kernel stopped at {_text(data)}")
            case Request.UNSUPPORTED:
                raise NotImplementedError(f"the simulator's headers lack {_text(data)}")
            case Request.NEED_VALUES:
                raise npu.NeedsValuesError("this kernel reads values, so it cannot be timed without them")
            case Request.DUMP:
                dump(self._device, Cell.from_address(data), a, b, c)
            case Request.MATMUL:
                self._matmul_calls().take(MatmulAction(a), b, data)
            case Request.LAUNCH:
                raise NotImplementedError("a kernel cannot launch another")
            case _:
                self._synchronise(Request(request), a, b, c)
                launch.machine.flush()

    def _matmul_calls(self) -> "MatmulCalls":
        """Those of the running wave. Imported late, since most kernels make none."""
        if self._matmuls is None:
            from ascendc.matmul.calls import MatmulCalls

            self._matmuls = MatmulCalls(self._device, self._ended, self._lacks_system_workspace)
        return self._matmuls

    def _synchronise(self, request: Request, a: int, b: int, c: int) -> None:
        is_within_block = request == Request.WAIT_CROSS_CORE_FLAG or (
            request == Request.SET_CROSS_CORE_FLAG and c != CrossCore.SAME_KIND
        )
        if self._blocks > self._at_a_time and not is_within_block:
            what = f"{self._blocks} blocks wait for one another, and only {self._at_a_time} can run at a time"
            cores.running().fail(Fault.DEADLOCK, what)
        match request:
            case Request.SYNC_ALL:
                npu.sync_all()
            case Request.SYNC_VECTOR_CORES:
                npu.sync_all(vector_only=True)
            case Request.MEET:
                self._signals.meet(a)
            case Request.SET_CROSS_CORE_FLAG:
                npu.cross_core_set_flag(a, Pipe(b), CrossCore(c))
            case Request.WAIT_CROSS_CORE_FLAG:
                npu.cross_core_wait_flag(a)
            case Request.POST:
                self._signals.post([(a, b)])
            case Request.TAKE:
                self._signals.take((a, b))


def _text(address: int) -> str:
    return ctypes.string_at(address).decode(errors="replace")
