import pytest

from cases import Generation, search

GENERATION = Generation("softmax", dtypes=("float32",), max_elements=300)


def test_the_search_returns_its_scores_and_keeps_to_the_filters(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tried = []

    def score(case):
        tried.append(case)
        return case.elements

    assert search(GENERATION, score, seconds=1) == {case: case.elements for case in tried}
    assert max(case.elements for case in tried) <= 300
    assert {case.cell.dtype for case in tried} == {"float32"}
    assert len(set(tried)) == len(tried)
    assert not list(tmp_path.iterdir())


def test_an_error_of_the_score_is_raised_as_it_is():
    with pytest.raises(ZeroDivisionError):
        search(GENERATION, lambda _: 1 / 0, seconds=5)


def test_nothing_to_search():
    assert search(Generation("softmax", dtypes=("bool",)), lambda _: 0, seconds=5) == {}
