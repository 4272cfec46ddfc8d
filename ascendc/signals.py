"""Signals that cores leave for one another in a workspace: IBSet and IBWait, and SyncAll in software."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence

from npu import cores, sync
from npu.isa import Pipe


class Signals:
    def __init__(self) -> None:
        self._boxes: defaultdict[Hashable, deque[sync.Signal]] = defaultdict(deque)

    def post(self, names: Sequence[Hashable]) -> None:
        """A box holds one signal, so this waits until the last ones are taken."""
        boxes = [self._boxes[name] for name in names]
        cores.running().wait_until(lambda: not any(boxes))
        signal = sync.send_signal(Pipe.S, len(boxes))
        for box in boxes:
            box.append(signal)

    def take(self, name: Hashable) -> None:
        box = self._boxes[name]
        cores.running().wait_until(lambda: bool(box))
        sync.receive_signal(box.popleft())

    def meet(self, count: int) -> None:
        """Hold this core until each of the first `count` has come here."""
        own = cores.get_block_idx()
        self.post([("meeting", own, other) for other in range(count)])
        for other in range(count):
            self.take(("meeting", other, own))
