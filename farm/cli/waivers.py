"""`farm waive` and `farm waivers`."""

from datetime import datetime
from typing import Annotated

import typer
from typer import Option

from farm.cli.help import examples
from farm.cli.options import FindingId, Json, OfRun
from farm.cli.output import print_json, print_table
from farm.errors import UsageError

app = typer.Typer()


@app.command(epilog=examples('farm waive softmax-3fa9c1 --reason "fixed in 1.3" --until 2030-01-31'))
def waive(
    finding: FindingId,
    reason: Annotated[str, Option("--reason", metavar="TEXT", help="Why the finding is accepted.")] = "",
    until: Annotated[
        datetime | None,
        Option("--until", metavar="YYYY-MM-DD", formats=["%Y-%m-%d"], help="The waiver's last day."),
    ] = None,
    remove: Annotated[bool, Option("--remove", help="Remove the waiver.")] = False,
    run: OfRun = None,
) -> None:
    """Accept a finding. In later runs of its library, its cases count as waived."""
    from farm.store import waivers
    from farm.store.database import Store
    from farm.triage.waiving import waive as waive_finding

    if remove:
        waivers.unwaive(Store.open(), finding)
        print(f"{finding} is no longer waived.")
    elif not reason:
        raise UsageError('a waiver needs a reason, as in --reason "fixed in 1.3"')
    else:
        waiver = waive_finding(Store.open(), finding, reason, until.date() if until else None, run)
        expiry = f" until {waiver.until}" if until else ""
        print(f"{finding} is waived in later runs of {waiver.library}{expiry}.")


@app.command("waivers", epilog=examples("farm waivers", "farm waivers --json"))
def list_waivers(json: Json = False) -> None:
    """List the stored waivers."""
    from farm.compare.waivers import ALWAYS
    from farm.store import waivers
    from farm.store.database import Store

    columns = ["library", "finding", "when", "until", "reason"]
    found = [
        one.model_dump(include=set(columns)) | {"when": one.scope.get("condition") or ALWAYS}
        for one in waivers.listed(Store.open())
    ]
    if json:
        print_json({"waivers": found})
    elif found:
        print_table(columns, [[one[name] or "" for name in columns] for one in found])
    else:
        print("No waivers are stored. `farm waive FINDING --reason TEXT` adds one.")
