"""What `farm coverage` and `farm locate` print for people, from their JSON."""

from collections.abc import Mapping
from typing import Any

from cases.graph import listed_sizes
from farm.reports.text import console, printable, table

LAYERS_SHOWN = 30
_OTHER_COLUMNS = 34  # of the table of layers, beside a node's name and operator


def _sizes(dims: Mapping[str, int]) -> str:
    return f" ({listed_sizes(dims)})" if dims else ""


def _ending(name: str, room: int) -> str:
    return name if len(name) <= room else f"…{name[1 - room :]}"


def show_coverage(report: dict[str, Any]) -> None:
    out, mapping = console(), report["mapping"]
    columns = ["operator", "nodes", "runs", "as", "last test"]
    if mapping:
        out.print(table(columns, [[row[column] for column in columns] for row in mapping]), "")
    for row in mapping:
        if row["why"]:
            out.print(printable(f"{row['operator']}: {row['why']}"))
    for model in report["models"]:
        share = f"{model['coverage']:.1%} of {model['nodes']:,} nodes run on the library"
        out.print(printable(f"{model['model']}{_sizes(model['dims'])}: {share}."))
    if lacking := ", ".join(f"{op} ({count:,})" for op, count in report["missing"].items()):
        out.print(printable(f"Missing: {lacking}."))


def show_location(report: dict[str, Any]) -> None:
    """Layers at even steps, the first ones at fault, and the one to blame."""
    out, layers = console(), report["layers"]
    marked = {*report["faulty"][:LAYERS_SHOWN], report["node"]}
    stride = -(-len(layers) // LAYERS_SHOWN)
    room = max(out.width - _OTHER_COLUMNS - max((len(one["onnx_op"]) for one in layers), default=0), 20)
    rows = [
        [
            *(
                _ending(one["node"], room),
                one["onnx_op"],
                "FAULTY" if one["node"] in marked else one["status"],
            ),
            *(f"{one['cosine']:.7f}", f"{one['largest_error']:.2g}"),
        ]
        for at, one in enumerate(layers, 1)
        if one["node"] in marked or not (len(layers) - at) % stride
    ]
    out.print(table(["node", "operator", "status", "cosine", "error"], rows))
    if len(rows) < len(layers):
        out.print(f"and {len(layers) - len(rows):,} more: see --json")
    output = f"cosine {report['output']['cosine']:.7f}, largest error {report['output']['largest_error']:.3g}"
    out.print(printable(f"\nOutput{_sizes(report['dims'])}: {output}."))
    if report["time_us"]:
        out.print(f"Simulated time: {report['time_us']:,.1f} µs.")
    out.print(printable(report["summary"]))
    if names := report["subgraph"]:
        listed = ", ".join(names[:LAYERS_SHOWN]) + " and more" * (len(names) > LAYERS_SHOWN)
        out.print(printable(f"The smallest subgraph that shows it has {len(names):,} nodes: {listed}."))
