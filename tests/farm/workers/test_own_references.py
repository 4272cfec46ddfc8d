"""Specs and saved tensors reach a worker through the database, and stay with their own run."""

import shutil

import numpy as np

import cases
from farm.libraries.naming import snapshot_of
from farm.runs import planning
from farm.runs.request import Selection
from farm.store import versions
from tests.farm.workers.farming import outcome

ADAPTER = "import numpy as np\ndef run(op, inputs, attrs): return [np.abs(inputs[0])[...]]"
GOLDEN = "from cases import golden\nfrom formulas import size\n@golden\ndef relu(x): return size(x)"
SUITE = """
generate: [{ops: [relu], dtypes: [float32], shapes: [ragged], values: [ordinary], cases: 8}]
cases: [{op: magnitude, inputs: [{file: x.npy}], expected: [{file: y.npy}]}]
"""


def test_a_worker_needs_no_files_and_forgets_a_runs_goldens(services, served_store, tmp_path):
    (folder := tmp_path / "files").mkdir()
    for name, text in {
        "lib.py": ADAPTER,
        "golden.py": GOLDEN,
        "formulas.py": "size = abs",
        "s.yaml": SUITE,
    }.items():
        (folder / name).write_text(text)
    np.save(folder / "x.npy", x := np.linspace(-1, 1, 999))
    np.save(folder / "y.npy", abs(x))
    library = versions.register(served_store, snapshot_of(str(folder / "lib.py"), served_store.settings))
    submitted = []
    for specs in (cases.specs_on_disk([folder / "golden.py"]), cases.SpecFiles()):
        cases.use_specs(specs)
        selection = Selection([cases.load_suite(folder / "s.yaml")], specs=specs)
        submitted.append(planning.submit(served_store, selection, library))
    shutil.rmtree(folder)

    services.start("serve", "--no-dashboard")
    services.start("worker", NPU_FARM_HOME=str(tmp_path / "its home"))

    with_golden, without = (outcome(served_store, run) for run in submitted)
    assert with_golden["counts"] == {"pass": 9}
    assert without["counts"]["wrong"] >= 1
