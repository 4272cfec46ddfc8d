"""Lays a model's graph out for drawing: each node one row below the last node that it reads."""

from itertools import count
from typing import Any, NamedTuple

from farm.models.locating import Examination

COLUMN, ROW = 150, 38
WIDEST_INDENT = 4 * COLUMN  # or else a deep model drifts ever further right


class Box(NamedTuple):
    x: int
    y: int
    kind: str
    title: str
    mark: str  # faulty, cpu, fused, or nothing


def picture(examined: Examination) -> dict[str, Any]:
    reports = examined.whole.reports if examined.whole else []
    groups = [node.members for report in reports for node in report.nodes]
    fused = {name for members in groups if len(members) > 1 for name in members}
    writers: dict[str, Box] = {}
    taken: set[tuple[int, int]] = set()
    boxes, edges = [], []
    for step in examined.stepped.steps:
        layer = step.layer
        sources = {writers[name] for name in layer.reads.values() if name in writers}
        y = max((source.y + ROW for source in sources), default=0)
        if step.faulty or step is examined.blame.step:
            mark = "faulty"
        elif step.status == "cpu":
            mark = "cpu"
        else:
            mark = "fused" if any(node.name in fused for node in layer.nodes) else ""
        under = max(sources, key=lambda source: (source.y, -source.x)).x if sources else 0
        x = next(x for x in count(min(under, WIDEST_INDENT), COLUMN) if (x, y) not in taken)
        box = Box(x, y, layer.kind, f"{layer.name}: cosine {step.drift.cosine:.7f}", mark)
        taken.add((x, y))
        boxes.append(box)
        edges += [(source, box) for source in sorted(sources)]
        writers.update(dict.fromkeys(layer.writes.values(), box))
    width = max((box.x for box in boxes), default=0) + COLUMN + ROW
    height = max((box.y for box in boxes), default=0) + ROW
    return {"boxes": boxes, "edges": edges, "width": width, "height": height, "row": ROW}
