"""Writes a finding as a pytest file that holds its tensors and needs nothing of the farm's store."""

import base64
import json
import os
import textwrap
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

import cases
from cases import Case
from cases.generating.destinations import make_destinations
from cases.tensor import COMPLEX
from farm.checking.checks import call_of
from farm.checking.later_calls import CORRUPTS, LEAKS
from farm.errors import UsageError
from farm.host import wire
from farm.host.host import Host
from farm.libraries.built_in import ASCENDC_ADAPTER
from farm.libraries.installing import install, working_folder
from farm.libraries.snapshot import Snapshot
from farm.results.statuses import FindingKind
from farm.results.symptoms import OVERRUN
from farm.triage.stored_finding import StoredFinding


def _packed(header: Any, body: bytes) -> list[str]:
    content = zlib.compress(json.dumps(header).encode() + b"\n" + body, 9)
    return textwrap.wrap(base64.b64encode(content).decode(), 100)


def _call(case: Case, options: dict[str, Any], *, as_onnx: bool) -> list[str]:
    """The call as a host would get it."""
    header, body = call_of(case, cases.make_inputs(case)).request(options, as_onnx=as_onnx)
    return _packed(header, b"".join(body.parts))


def _limits(case: Case) -> list[str]:
    body = wire.Body()
    described = [
        {
            "dtype": one.dtype,
            **{
                name: body.add_dense(np.asarray(getattr(one, name)))
                for name in ("low", "high", "nan", "zero")
            },
        }
        for one in cases.expect(case, cases.make_inputs(case)).limits()
    ]
    return _packed(described, b"".join(body.parts))


def source_of_test(stored: StoredFinding, snapshot: Snapshot) -> str:
    finding, case = stored.finding, Case.from_json(stored.finding.example)
    if finding.kind == FindingKind.SLOWER:
        raise UsageError("a slowdown cannot become a unit test: it needs a second version to compare with")
    if finding.symptoms[0][1] in (CORRUPTS, LEAKS):
        raise UsageError(
            "a fault that corrupts later calls needs clean processes: put the finding's example in a suite"
        )
    if finding.symptoms[0][1] == OVERRUN:
        raise UsageError("a write beside an output needs guard bytes: put the finding's example in a suite")
    if any(output.dtype in COMPLEX for output in case.inferred[0]):
        raise UsageError("complex outputs need the farm to judge them: put the finding's example in a suite")
    if snapshot.module == ASCENDC_ADAPTER:
        raise UsageError("an Ascend C operator needs the farm to run: put the finding's example in a suite")
    # The user's own folder where there is one, so that the test passes once the fault is fixed.
    installation = install(snapshot, stored.store.settings)
    folder = working_folder(snapshot) or installation.folder
    paths = [os.path.relpath(path, installation.folder) for path in installation.paths]
    with Host(installation, {}, stored.store.settings) as host:
        as_onnx = host.offers("load_onnx")
    module, _, adapted = snapshot.module.partition(":")
    template = Environment(loader=PackageLoader("farm.reports"), trim_blocks=True, keep_trailing_newline=True)
    template.filters["repr"] = repr
    return template.get_template("standalone.py.jinja").render(
        about=[
            line
            for text in (finding.id, finding.summary, case.describe())
            for line in textwrap.wrap(text, 96)
        ],
        requirements=" ".join(snapshot.requirements),
        folder=str(folder or ""),
        paths=paths or ["."],
        module=Path(module).stem if module.endswith(".py") else module,
        adapted=adapted,
        calls=[_call(one, stored.options.configure, as_onnx=as_onnx) for one in (*case.earlier(), case)],
        as_onnx=as_onnx,
        is_graph=case.op in cases.specs() and bool(cases.specs()[case.op].graph),
        writes_into=bool(make_destinations(case)),
        limits=None if case.invalid else _limits(case),
    )
