"""How work reaches a cube core: straight from its own code, or in messages from its vector cores.

A message leaves after the vector core's earlier copies to global memory, and an answer after the cube core's
last store. Nothing else is ordered, so a kernel's own races stay visible.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from ascendc.matmul.pipeline import Pipeline
from ascendc.matmul.products import Block
from npu import Pipe, cores, log
from npu.isa import NATIVE_CODE, Fault
from npu.sync import Signal, receive_signal, send_signal

Work = Callable[[Pipeline], None]
_MOST_MESSAGES = 16  # that one vector core may have on their way


@dataclass
class Message:
    work: Work | None  # None says that the vector core has left
    block: Block | None  # the largest that it needs room for in L0C
    site: int | None
    sent: Signal
    wants_answer: bool
    answer: Signal | None = None


def settle() -> None:
    """Run the instructions so far, under the kernel's line."""
    launch = cores.running()
    log.attribute_pending((NATIVE_CODE, launch.core.site or 0))
    launch.machine.flush()


def _wait_until(condition: Callable[[], bool]) -> None:
    if not condition():
        settle()
        cores.running().wait_until(condition)
        cores.running().machine.flush()


class CubeCore:
    """One cube core of a launch, with the messages of each of its vector cores."""

    def __init__(self) -> None:
        self._inboxes: defaultdict[int, deque[Message]] = defaultdict(deque)

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline()

    def post(self, work: Work | None, block: Block | None = None, *, wants_answer: bool = False) -> Message:
        """On a vector core."""
        core = cores.running().core
        inbox = self._inboxes[core.number]
        _wait_until(lambda: len(inbox) < _MOST_MESSAGES)
        settle()
        inbox.append(Message(work, block, core.site, send_signal(Pipe.MTE3, 1), wants_answer))
        return inbox[-1]

    def serve(self, clients: range, ended: Collection[int]) -> None:
        """On the cube core, until its vector cores have left. They take turns."""
        launch, waiting = cores.running(), deque(clients)
        own_site, pipeline = launch.core.site, self.pipeline

        def is_due(client: int) -> bool:
            if not (inbox := self._inboxes[client]):
                return client in ended
            return inbox[0].block is None or pipeline.has_room(inbox[0].block)

        while waiting:
            _wait_until(lambda: any(map(is_due, waiting)))
            client = next(filter(is_due, waiting))
            waiting.remove(client)
            if not self._inboxes[client]:
                continue
            message = self._inboxes[client].popleft()
            launch.core.site = message.site
            receive_signal(message.sent)
            if message.work:
                message.work(pipeline)
                waiting.append(client)
            if message.wants_answer:
                message.answer = send_signal(Pipe.FIX, 1)
            settle()
            launch.core.site = own_site


def await_answer(message: Message) -> None:
    _wait_until(lambda: message.answer is not None)
    assert message.answer
    receive_signal(message.answer)


def drop_answer(message: Message) -> None:
    """Nobody will wait for it."""
    message.wants_answer = False
    if message.answer:
        cores.running().unread[message.answer] = 0


def group_of_running_core() -> tuple[int, range]:
    """The number of its cube core, and those of that core's vector cores."""
    launch = cores.running()
    if not launch.cube_cores:
        launch.fail(Fault.DEADLOCK, "a vector core calls a Matmul, and the kernel's type has no cube core")
    ratio, core = launch.vector_cores // launch.cube_cores, launch.core
    group = core.index if core.is_cube else core.index // ratio
    return group, range(group * ratio, (group + 1) * ratio)
