"""`farm coverage` and `farm locate`: whole models on a library."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from json import dump
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from farm.cli.help import examples
from farm.cli.options import Chip, Device, Json, Lib, Threads, device_options, names_in, with_groups
from farm.cli.output import loading, print_json, require_writable, writing
from farm.errors import UsageError

if TYPE_CHECKING:
    from cases.graph import Graph, Values
    from farm.host.host import Host
    from farm.models.coverage import Coverage
    from farm.models.locating import Examination
    from farm.models.reading import Model
    from farm.store.database import Store
    from farm.store.tables import Version

app = typer.Typer()
_REALS = ("float32", "float16", "bfloat16")


@dataclass
class ModelOptions:
    lib: Lib = "opsnn"
    dim: Annotated[
        list[str] | None,
        Option(
            "--dim",
            metavar="NAME=N",
            help="The size of a symbolic dimension. Default: 1 for a first axis, else 32.",
        ),
    ] = None
    dtype: Annotated[
        str,
        Option("--dtype", metavar="NAME", help="Compute in float16 or bfloat16 where the model has float32."),
    ] = "float32"
    chip: Chip = "910b2"
    device: Device = None
    threads: Threads = 1

    def dims(self) -> dict[str, int]:
        sizes = {}
        for text in (part for given in self.dim or () for part in given.split(",")):
            name, _, size = (side.strip() for side in text.rpartition("="))
            if not (name and size.isdecimal()):
                raise UsageError(f"--dim takes NAME=N, as in batch=8, not {text!r}")
            sizes[name] = int(size)
        return sizes

    def read(
        self,
        path: Path,
        host: "Host",
        feeds: "Values | None" = None,
        seed: int = 0,
        *,
        may_guess: bool = False,
    ) -> "Graph":
        import cases
        from farm.models.reading import read_graph

        if (dtype := cases.dtype_named(self.dtype)) not in _REALS:
            raise UsageError(cases.unknown("dtype for a model", dtype, _REALS))
        return read_graph(path, self.dims(), dtype, feeds, seed=seed, may_guess=may_guess, library=host)

    def require_known_dims(self, symbols: Collection[str]) -> None:
        import cases

        for name in self.dims().keys() - symbols:
            raise UsageError(cases.unknown("dimension", name, symbols))

    @contextmanager
    def library(self) -> Iterator[tuple["Store", "Version", "Host"]]:
        from farm.chips import chip_option
        from farm.hosting import new_host
        from farm.libraries.naming import snapshot_of
        from farm.store import versions
        from farm.store.database import Store
        from farm.store.run_options import RunOptions

        store = Store.open()
        snapshot = snapshot_of(self.lib, store.settings)
        chosen = {"chip": chip_option(self.chip)} | device_options(self.device, self.threads)
        options = RunOptions(configure=chosen | snapshot.project.numerics.declared)
        with new_host(snapshot, options, store.settings) as host:
            with loading():
                host.start()
            yield store, versions.register(store, snapshot), host


@app.command(epilog=examples("farm coverage bert.onnx resnet.onnx --dim sequence_length=128"))
@with_groups
def coverage(
    models: Annotated[list[Path], Argument(metavar="MODEL.onnx", help="ONNX files, or folders of them.")],
    given: ModelOptions,
    suite: Annotated[
        Path | None, Option("--suite", metavar="FILE.json", help="Write the models' calls as a suite.")
    ] = None,
    json: Json = False,
) -> None:
    """Show which of a model's operators a library has. Exit status 1 if it lacks any."""
    from cases import SuiteError
    from farm.models.coverage import coverage_of, mapping_of, totals
    from farm.models.terminal import show_coverage
    from farm.store import model_results

    paths = [file for path in models for file in (sorted(path.rglob("*.onnx")) if path.is_dir() else [path])]
    if not paths:
        raise UsageError(f"{models[0]} holds no .onnx file")
    require_writable([suite])
    found, unreadable = [], []
    with given.library() as (store, version, host):
        for path in paths:
            try:
                found.append(coverage_of(given.read(path, host, may_guess=True), host))
            except (SuiteError, UsageError) as error:
                if len(paths) == 1:
                    raise
                unreadable.append(str(error))
    if not unreadable:
        given.require_known_dims({name for one in found for name in one.dims})
    if suite:
        with writing(suite) as file:
            dump({"cases": [case.to_json() for one in found for case in one.cases]}, file)
    tests = model_results.last_tests(store, version)
    for one in found:
        _record(one, store, version, tests)
    mapping = mapping_of([placed for one in found for placed in one.placed], tests)
    each = [{"model": one.name, "dims": one.dims, **totals([one])} for one in found]
    (print_json if json else show_coverage)(
        totals(found) | {"mapping": mapping, "models": each, "unreadable": unreadable}
    )
    if unreadable:
        raise UsageError(
            "\n".join([f"{len(unreadable)} of {len(paths)} files could not be read:", *unreadable])
        )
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
    seed: Annotated[
        int, Option("--seed", metavar="N", min=0, help="The seed for inputs that --inputs does not give.")
    ] = 0,
    without: Annotated[
        list[str] | None, Option("--without", metavar="A,B", help="Passes to switch off.")
    ] = None,
    mode: Annotated[
        Literal["static", "dynamic"],
        Option("--mode", help="Whether the library is told the sizes of the symbolic dimensions."),
    ] = "static",
    html: Annotated[
        Path | None, Option("--html", metavar="FILE", help="Write the acceptance report.")
    ] = None,
    subgraph: Annotated[
        Path | None,
        Option("--subgraph", metavar="FILE.onnx", help="Write the smallest faulty subgraph, and FILE.npz."),
    ] = None,
    json: Json = False,
) -> None:
    """Name the node or graph pass that makes a model's output wrong."""
    from farm.models.locating import Examination
    from farm.models.memory import require_memory
    from farm.models.reading import read_feeds, with_inputs
    from farm.models.terminal import show_location

    require_writable([html, subgraph])
    feeds = read_feeds(inputs) if inputs else {}
    with given.library() as (store, version, host):
        graph = given.read(model, host, feeds, seed)
        given.require_known_dims(graph.dims)
        require_memory(graph)
        if mode == "dynamic" and not graph.dims:
            raise UsageError(f"{model} has no symbolic dimension: export it with one, or leave out --mode")
        off = names_in("--without", without) or ()
        examined = Examination(
            with_inputs(graph, feeds, seed),
            host,
            off,
            dynamic=mode == "dynamic",
            conventions=version.project.numerics.conventions,
        )
        if html:
            _accept(examined, store, version, html)
    if subgraph and examined.blame.subgraph:
        _save(examined.blame.subgraph, subgraph)
    (print_json if json else show_location)(examined.to_json())
    raise typer.Exit(examined.blame.exit_status)


def _save(model: "Model", path: Path) -> None:
    """Also writes the subgraph's inputs, in the format that --inputs reads."""
    import numpy as np

    from farm.models.files import as_file

    written = as_file(model.graph)
    arrays = [model.graph.widened(model.inputs[name]) for name in written.inputs]
    named: dict[str, Any] = dict(zip(written.model.inputs, arrays, strict=True))
    path.write_bytes(written.model.content)
    np.savez(path.with_suffix(".npz"), **named)


def _accept(examined: "Examination", store: "Store", version: "Version", path: Path) -> None:
    from farm.models.acceptance import acceptance
    from farm.models.coverage import coverage_of
    from farm.store import model_results

    found, tests = coverage_of(examined.model.graph, examined.host), model_results.last_tests(store, version)
    facts, page = acceptance(examined, found, f"{version.library} {version.title}", tests)
    _record(found, store, version, tests)
    model_results.record_acceptance(store, version, found.name, facts, page)
    with writing(path) as file:
        file.write(page)


def _record(found: "Coverage", store: "Store", version: "Version", tests: dict[str, str]) -> None:
    from farm.models.coverage import mapping_of
    from farm.store import model_results

    mapping = mapping_of(found.placed, tests)
    model_results.record_coverage(store, version, found.name, len(found.placed), found.missing, mapping)
