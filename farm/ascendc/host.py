"""The host of a library of Ascend C operators."""

from collections.abc import Sequence
from functools import cached_property

from farm.ascendc.library import OperatorLibrary
from farm.host.calls import HostCall
from farm.host.host import Host
from farm.host.replies import HostReply


class OperatorHost(Host):
    @cached_property
    def library(self) -> OperatorLibrary:
        return OperatorLibrary(self.installation, super().run)

    def run(self, calls: Sequence[HostCall]) -> list[HostReply]:
        return self.library.run(calls)
