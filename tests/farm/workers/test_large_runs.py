from farm.compare import pairs
from farm.runs import local
from farm.store import results, summaries
from tests.farm.workers.farming import submit


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(member) for key, member in value.items()}
    return round(value, 9) if isinstance(value, float) else value


def test_a_run_read_in_parts_has_the_summaries_of_one_read_whole(store, monkeypatch):
    run = local.work(store, submit(store, 3, library="opsnn", local=True).id, jobs=1)
    whole = [rounded(row) for _, row in summaries.summarise(store, run.id, {})]

    monkeypatch.setattr(results, "PART_CASES", 40)
    monkeypatch.setattr(pairs, "PART_CASES", 40)

    assert [len(part) for part in results.parts_of_op(store, run.id, "relu")] == [64, 32]
    assert [rounded(row) for _, row in summaries.summarise(store, run.id, {})] == whole
