"""Replaying a finding of a compiled kernel under a debugger."""

import os
import shlex
import sys
from collections.abc import Sequence
from functools import cached_property

from ascendc.project.manifest import COMPILED_ROOT
from ascendc.project.requests import DEBUG_VARIABLE
from ascendc.project.source_text import CPP_SUFFIXES, decoded, kernels_in
from farm.ascendc.library import OperatorLibrary
from farm.host.calls import HostCall
from farm.host.in_process import InProcess
from farm.host.messages import JsonObject
from farm.host.replies import HostReply
from farm.libraries.built_in import ASCENDC_ADAPTER
from farm.libraries.installing import Installation
from farm.libraries.snapshot import Snapshot

_HAZARD_HOOK = "npu_farm_hazard"


class _OperatorsInProcess(InProcess):
    @cached_property
    def _library(self) -> OperatorLibrary:
        return OperatorLibrary(self.installation, super().run)

    def run(self, calls: Sequence[HostCall]) -> list[HostReply]:
        return self._library.run(calls)


def in_process(installation: Installation, options: JsonObject) -> InProcess:
    """The library in this process. Any kernel that it compiles keeps its variables for the debugger."""
    os.environ[DEBUG_VARIABLE] = "1"
    return (_OperatorsInProcess if installation.module == ASCENDC_ADAPTER else InProcess)(
        installation, options
    )


def gdb_command(snapshot: Snapshot, installation: Installation, arguments: Sequence[str]) -> str | None:
    """Runs the farm with these arguments, and stops where a kernel starts. None if there is no kernel."""
    sources = (name for name in snapshot.files if name.endswith(CPP_SUFFIXES))
    places = [
        f"-source {shlex.quote(name)} -function {kernel}"
        for name in sources
        for kernel in kernels_in([decoded(snapshot.files[name])])
    ]
    if not places:
        return None
    steps = [
        "set breakpoint pending on",
        f"set substitute-path {COMPILED_ROOT} {shlex.quote(str(installation.folder))}",
    ]
    # Every core starts the kernel, and one stop there is enough.
    steps += [*(f"tbreak {place}" for place in places), f"break {_HAZARD_HOOK}", "run"]
    options = [word for step in steps for word in ("-ex", step)]
    return shlex.join(["gdb", "-q", *options, "--args", sys.executable, "-m", "farm", *arguments])
