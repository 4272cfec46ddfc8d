import resource

from farm.runs import local


def test_a_job_that_cannot_write_ends_the_run_with_a_message(farm, adapter, suite, monkeypatch):
    with monkeypatch.context() as patch:
        # This is the first thing that a job does, so the disk is full for the jobs alone.
        patch.setattr(local, "die_with", lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))
        ran = farm("run", suite(1, 2), "--lib", adapter())
    assert ran.status == 3 and "free space" in ran.err and "Traceback" not in ran.err
    assert farm("run --resume 1").status == 0
