"""Workers build a project themselves, and run only the environment that was submitted."""

from tests.farm.libraries.c_project import DROPS_TAIL, CProject
from tests.farm.workers.farming import ended, outcome, submit

ADAPTER = "import kernels\ndef run(op, inputs, attrs): return [inputs[0]]"


def test_a_worker_builds_once_and_refuses_other_packages(services, served_store, tmp_path, monkeypatch):
    project = CProject(tmp_path / "project", counter=tmp_path / "builds.txt")
    project.set_count(DROPS_TAIL)
    built = submit(served_store, 3, project.folder)
    (tmp_path / "lib.py").write_text(ADAPTER)
    submitted = {}
    for folder, source in {"worker": "A = 1", "same": "A = 1", "other": "A = 2"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "kernels.py").write_text(source)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / folder))
        if folder != "worker":
            submitted[folder] = submit(served_store, 1, tmp_path / "lib.py")
    project.folder.rename(tmp_path / "out of the worker's reach")

    services.start("serve", "--no-dashboard")
    services.start("worker", NPU_FARM_HOME=str(tmp_path / "its home"), PYTHONPATH=str(tmp_path / "worker"))

    assert [kind for _, kind, _ in outcome(served_store, built)["findings"]] == ["wrong"]
    assert len(project.builds) == 1
    assert ended(served_store, submitted["same"]).state == "done"
    refused = ended(served_store, submitted["other"])
    assert (refused.state, "cannot be run here" in refused.error) == ("failed", True)
