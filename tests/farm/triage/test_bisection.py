from tests.farm.compare.test_comparison import modelled

FAULT = "if x.size == 5: y += 1"


def test_bisect_steps_over_commits_that_do_not_load_or_fail_otherwise(farm, adapter, suite, repository):
    history = [
        "",
        "",
        "",
        "return (",
        "if x.size == 5: raise ValueError",
        "pass",
        FAULT,
        "return (",
        FAULT + " ",
        FAULT,
    ]
    commits = [adapter(fault, "repo/opsnn/__init__.py") and repository() for fault in history]
    name = farm("run", suite(5), "--json --lib repo@main").finding["id"]
    ran = farm("bisect --json", name)
    assert (ran.status, ran.json["commit"], ran.json["last_good"]) == (0, commits[6], commits[5])
    assert farm("report 1 --json").finding["since"] == commits[6]
    assert farm("bisect", name, "--good", commits[6]).status == 3


def test_uncommitted_edits_can_be_the_cause(farm, adapter, suite, repository):
    adapter("", "repo/opsnn/__init__.py")
    repository()
    adapter(FAULT, "repo/opsnn/__init__.py")
    name = farm("run", suite(5), "--json --lib repo").finding["id"]
    assert farm("bisect --json", name).json["first_bad"] == "the working tree"


def test_a_slowdown_is_traced_to_its_largest_step(farm, adapter, suite, repository):
    commits = [
        adapter("", "repo/opsnn/__init__.py", modelled(time)) and repository()
        for time in (100, 102, 102, 140, 141)
    ]
    name = farm("run", suite(5), f"--json --lib repo@main --baseline repo@{commits[0]}").finding["id"]
    assert farm("bisect --json", name).json["commit"] == commits[3]


def test_bisect_over_listed_and_over_stored_versions(farm, adapter, suite):
    for label, fault in (("3", FAULT + " "), ("1", ""), ("2", FAULT)):
        ran = farm("run", suite(5), "--json --label", label, "--lib", adapter(fault, f"v{label}/lib.py"))
    name = ran.finding["id"]
    assert farm("bisect --json --run 1", name).json["first_bad"] == "2"
    assert (
        farm("bisect --json", name, "--versions v1/lib.py,v3/lib.py,v1/lib.py").json["first_bad"]
        == "v3/lib.py"
    )
