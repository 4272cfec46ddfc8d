"""Gathers the commands."""

from typing import Annotated

import typer

from farm.cli import (
    catalogue,
    findings,
    models,
    profiling,
    reporting,
    running,
    seeding,
    services,
    triage,
    waivers,
)
from farm.cli.help import ByTopic, examples

app = typer.Typer(
    help="A regression test farm for neural-network operator libraries.",
    cls=ByTopic,
    epilog=examples("farm run smoke", "farm run --lib my_adapter.py --op relu", "farm run --help")
    + "\n\nExit status: 0 nothing to fix, 1 findings, 2 bad input, 3 no verdict.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (
    running,
    services,
    reporting,
    triage,
    findings,
    waivers,
    profiling,
    models,
    catalogue,
    seeding,
):
    app.add_typer(commands.app)


def _print_version(asked: bool) -> None:
    if asked:
        from farm.identity import farm_version

        print(f"npu-farm {farm_version()}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass
