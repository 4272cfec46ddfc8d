"""`farm coverage` and `farm locate`: whole models on a library."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from farm.cli.help import examples
from farm.cli.options import Json, Lib, names_in, with_groups
from farm.cli.output import print_json, print_table, require_writable
from farm.errors import UsageError

if TYPE_CHECKING:
    from cases.graph import Graph
    from farm.host.host import Host
    from farm.models.locating import Examination
    from farm.models.reading import Values
    from farm.store.database import Store
    from farm.store.tables import Version

app = typer.Typer()
LAYERS_SHOWN = 40
_REALS = ("float32", "float16", "bfloat16")


@dataclass
class ModelOptions:
    lib: Lib = "opsnn"
    dim: Annotated[
        list[str] | None,
        Option(
            "--dim", metavar="NAME=N", help="Size a symbolic dimension. Default: 1 for a first axis, else 32."
        ),
    ] = None
    dtype: Annotated[
        str,
        Option("--dtype", metavar="NAME", help="Compute in float16 or bfloat16 where the model has float32."),
    ] = "float32"
    chip: Annotated[str, Option("--chip", metavar="NAME", help="The simulated chip, or a chip file.")] = (
        "910b2"
    )

    def dims(self) -> dict[str, int]:
        sizes = {}
        for text in (part for given in self.dim or () for part in given.split(",")):
            name, _, size = (side.strip() for side in text.rpartition("="))
            if not (name and size.isdecimal()):
                raise UsageError(f"--dim takes NAME=N, as in batch=8, not {text!r}")
            sizes[name] = int(size)
        return sizes

    def read(
        self, paths: list[Path], feeds: "Values | None" = None, *, guess: bool = False
    ) -> Iterator["Graph"]:
        import cases
        from farm.models.reading import read_graph

        if (dtype := cases.dtype_named(self.dtype)) not in _REALS:
            raise UsageError(cases.unknown("dtype for a model", dtype, _REALS))
        symbols: set[str] = set()
        for path in paths:
            graph = read_graph(path, self.dims(), dtype, feeds, guess=guess)
            symbols.update(graph.dims)
            yield graph
        for name in self.dims().keys() - symbols:
            raise UsageError(cases.unknown("dimension", name, symbols))

    @contextmanager
    def library(self) -> Iterator[tuple["Store", "Version", "Host"]]:
        from farm.chips import chip_option
        from farm.hosting import new_host
        from farm.libraries.naming import snapshot_of
        from farm.request import RunOptions
        from farm.store import versions
        from farm.store.database import Store

        store, options = Store.open(), RunOptions(configure={"chip": chip_option(self.chip)})
        snapshot = snapshot_of(self.lib, store.settings)
        with new_host(snapshot, options, store.settings) as host:
            host.start()
            yield store, versions.register(store, snapshot), host


@app.command(epilog=examples("farm coverage bert.onnx resnet.onnx --dim sequence_length=128"))
@with_groups
def coverage(
    models: Annotated[list[Path], Argument(metavar="MODEL.onnx", help="ONNX files, or folders of them.")],
    given: ModelOptions,
    json: Json = False,
) -> None:
    """Show which of a model's operators a library has. Exit status 1 if it lacks any."""
    from farm.models.coverage import Coverage, coverage_of, totals
    from farm.reports.text import printable
    from farm.store import model_results

    paths = [file for path in models for file in (sorted(path.rglob("*.onnx")) if path.is_dir() else [path])]
    if not paths:
        raise UsageError(f"{models[0]} holds no .onnx file")
    with given.library() as (store, version, host):
        found = [coverage_of(graph, host) for graph in given.read(paths, guess=True)]
    tests = model_results.last_tests(store, version)
    for one in found:
        model_results.record_coverage(
            store, version, one.name, len(one.placed), one.missing, one.mapping(tests)
        )
    mapping = Coverage("", [placed for one in found for placed in one.placed]).mapping(tests)
    each = [{"model": one.name, **totals([one])} for one in found]
    if json:
        print_json(totals(found) | {"mapping": mapping, "models": each})
    else:
        if mapping:
            print_table(list(mapping[0]), [list(row.values()) for row in mapping])
        for model in each:
            lacks = ", ".join(f"{op} ({count:,})" for op, count in model["missing"].items())
            told = (
                f"{model['model']}: {model['coverage']:.1%} of {model['nodes']:,} nodes run on the library."
            )
            print("\n" + printable(told + (f" Missing: {lacks}." if lacks else "")))
    raise typer.Exit(1 if any(one.missing for one in found) else 0)


@app.command(
    epilog=examples(
        "farm locate model.onnx --lib my_adapter.py",
        "farm locate model.onnx --dtype float16 --html acceptance.html",
        "farm locate model.onnx --inputs sample.npz",
    )
)
@with_groups
def locate(
    model: Annotated[Path, Argument(metavar="MODEL.onnx")],
    given: ModelOptions,
    inputs: Annotated[
        Path | None, Option("--inputs", metavar="FILE.npz", help="Inputs by name. Default: seeded values.")
    ] = None,
    seed: Annotated[int, Option("--seed", metavar="N", min=0, help="For the inputs that are not given.")] = 0,
    without: Annotated[
        list[str] | None, Option("--without", metavar="A,B", help="Passes to switch off.")
    ] = None,
    html: Annotated[
        Path | None, Option("--html", metavar="FILE", help="Write the acceptance report.")
    ] = None,
    json: Json = False,
) -> None:
    """Name the node or graph pass that makes a model's output wrong."""
    from farm.models.locating import Examination
    from farm.models.reading import read_feeds, with_inputs

    require_writable([html])
    feeds = read_feeds(inputs) if inputs else {}
    with given.library() as (store, version, host):
        [graph] = given.read([model], feeds)
        examined = Examination(with_inputs(graph, feeds, seed), host, names_in("--without", without) or ())
        if html:
            _accept(examined, store, version, html)
    (print_json if json else _show)(examined.to_json())
    raise typer.Exit(examined.blame.exit_status)


def _accept(examined: "Examination", store: "Store", version: "Version", path: Path) -> None:
    from farm.models.acceptance import acceptance
    from farm.models.coverage import coverage_of
    from farm.store import model_results

    found, tests = coverage_of(examined.model.graph, examined.host), model_results.last_tests(store, version)
    facts, page = acceptance(examined, found, f"{version.library} {version.title}", tests)
    model_results.record_coverage(
        store, version, found.name, len(found.placed), found.missing, found.mapping(tests)
    )
    model_results.record_acceptance(store, version, found.name, facts, page)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")


def _show(report: dict[str, Any]) -> None:
    from farm.reports.text import printable

    layers = report["layers"]
    stride = -(-len(layers) // LAYERS_SHOWN)
    shown = [
        one for at, one in enumerate(layers, 1) if one["status"] != "pass" or not (len(layers) - at) % stride
    ]
    print_table(
        ["node", "operator", "status", "share of bound", "cosine", "largest error"],
        [
            [
                *(one["node"], one["onnx_op"], one["status"] + " <- faulty" * one["faulty"]),
                *(f"{one['share']:.2g}", f"{one['cosine']:.7f}", f"{one['largest_error']:.3g}"),
            ]
            for one in shown
        ],
    )
    if len(shown) < len(layers):
        print(f"and {len(layers) - len(shown):,} more that pass: see --json")
    output = report["output"]
    print(f"\nOutput: cosine {output['cosine']:.7f}, largest error {output['largest_error']:.3g}.")
    print(printable(report["summary"]))
