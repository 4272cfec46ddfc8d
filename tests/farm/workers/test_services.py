"""`farm serve` and `farm worker` as real processes."""

import signal
import urllib.request
from contextlib import suppress

from farm.runs import local
from farm.store import runs
from farm.workers.status import farm_status, why_waiting
from tests.farm.workers.farming import ended, eventually, outcome, submit, tasks_of
from tests.farm.workers.processes import events
from tests.services import PASSWORD, free_port

NEEDS_A_DRIVER = """
import os
if "NO_DRIVER" in os.environ:
    raise ImportError("no driver")
def run(op, inputs, attrs):
    raise NotImplementedError
"""


def test_workers_serve_by_priority_and_tag_with_the_results_of_a_local_run(services, served_store):
    store = served_store
    quiet = submit(store, 3, local=True)
    local.work(store, quiet.id, jobs=1)
    nightly, tagged, urgent = submit(store, 3), submit(store, 1, tags=["card"]), submit(store, 1, priority=9)
    server, worker = services.start("serve", "--no-dashboard"), services.start("worker")

    assert outcome(store, nightly) == outcome(store, quiet)
    assert outcome(store, nightly)["findings"]
    assert next(event["run"] for event in events(worker) if event["event"] == "task done") == urgent.id
    assert runs.get(store, tagged.id).state == "queued"

    services.start("worker", "--tag", "card")
    assert ended(store, tagged).state == "done"
    assert PASSWORD not in server.log.read_text() + worker.log.read_text()


def test_sigterm_lets_a_worker_finish_its_shard_and_take_no_other(services, served_store, tmp_path):
    began, gate, library = tmp_path / "began", tmp_path / "gate", tmp_path / "gated.py"
    library.write_text(
        "import os, time\ndef run(op, inputs, attrs):\n"
        f"    open({str(began)!r}, 'w').close()\n"
        f"    while not os.path.exists({str(gate)!r}): time.sleep(0.02)\n"
        "    raise NotImplementedError\n"
    )
    submit(served_store, 3, library)
    services.start("serve", "--no-dashboard")
    worker = services.start("worker")
    eventually(began.exists, "the first shard")

    worker.send_signal(signal.SIGTERM)
    gate.touch()

    assert worker.wait(120) == 0
    assert [task.state for task in tasks_of(served_store)] == ["done", "pending", "pending"]
    assert farm_status(served_store).workers == []


def test_a_library_that_loads_on_one_machine_only_is_run_there(services, served_store, tmp_path):
    library = tmp_path / "needs_a_driver.py"
    library.write_text(NEEDS_A_DRIVER)
    services.start("serve", "--no-dashboard")
    services.start("worker", NO_DRIVER="1")
    hopeless = ended(served_store, submit(served_store, 1, library))
    assert (hopeless.state, hopeless.counts) == ("failed", {})
    assert "no driver" in hopeless.error

    services.start("worker")
    run = ended(served_store, submit(served_store, 4, library))
    assert (run.state, run.counts) == ("done", {"unsupported": run.cases})


def test_a_worker_that_cannot_reach_the_broker_is_named_as_the_reason_for_waiting(services, served_store):
    run = submit(served_store, 1)
    services.start("serve", "--no-dashboard")
    worker = services.start("worker", NPU_FARM_BROKER_URL=f"redis://:{PASSWORD}@127.0.0.1:{free_port()}/0")

    why = eventually(lambda: why_waiting(served_store, run), "a reason")

    assert "cannot use the broker" in why
    assert PASSWORD not in why + worker.log.read_text()


def test_serve_brings_the_dashboard_and_takes_it_down(services):
    port = free_port()
    server = services.start("serve", "--port", port)

    def healthy():
        with suppress(OSError):
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/_stcore/health").status == 200

    eventually(healthy, "the dashboard")
    server.terminate()

    assert server.wait(120) == 0
    assert not healthy()
