from pathlib import Path

from farm.libraries.naming import snapshot_of
from farm.runs import planning
from farm.runs.request import Selection
from farm.store import versions
from tests.farm.workers.farming import outcome

EXAMPLE = Path(__file__).resolve().parents[3] / "examples" / "ascendc" / "softmax_custom"


def test_a_worker_runs_an_operator_project_from_the_store(services, served_store, tmp_path):
    library = versions.register(served_store, snapshot_of(str(EXAMPLE), served_store.settings))
    run = planning.submit(served_store, Selection(cases=8, dtypes=["float32"], max_elements=64), library)
    services.start("serve", "--no-dashboard")
    services.start("worker", NPU_FARM_HOME=str(tmp_path / "its home"))
    assert outcome(served_store, run)["counts"] == {"pass": 8}
